"""While the journal cannot be written, a control call is refused before it changes anything."""

import asyncio

import pytest

from pubsim.control.routes import buckets, clock_and_reset, iam, tables
from pubsim.core.errors import ResourceExhausted
from pubsim.outbound.buckets.notifications import NotificationConfig
from tests.manual_disk import ManualDisk
from tests.outbound_support import Exporting
from tests.support import endpoints

TOPIC = "projects/shop/topics/orders"
FIELDS = [{"name": "data", "type": "BYTES"}]
CHANGES = [
    (buckets, "create_notification", ("files", buckets.NewNotification(topic=TOPIC))),
    (buckets, "delete_notification", ("files", "1")),
    (buckets, "delete_bucket", ("files",)),
    (tables, "declare_table", ("shop.sales.new", tables.TableDeclaration(fields=FIELDS))),
    (tables, "drop_table", ("shop.sales.old",)),
    (iam, "set_group", ("team@example.com", iam.Group(members=["allUsers"]))),
    (clock_and_reset, "freeze_clock", ()),
]


def state_of(api):
    outbound = api.outbound
    return (
        outbound.buckets.names(),
        outbound.notifications.configs(),
        list(outbound.tables.schemas),
        api.cloud.iam.grants.groups(),
        api.clock.frozen,
    )


@pytest.mark.parametrize(("routes", "name", "arguments"), CHANGES, ids=[name for _, name, _ in CHANGES])
def test_a_change_is_refused_whole(tmp_path, routes, name, arguments):
    disk = ManualDisk()
    api = Exporting(tmp_path, disk.open_journal())
    api.outbound.buckets.create("files")
    api.call("CreateTopic", name=TOPIC)
    api.outbound.notifications.create(NotificationConfig("files", TOPIC))
    api.outbound.tables.declare("shop.sales.old", FIELDS)
    api.wait(1)
    disk.full = True
    disk.settle()
    before = state_of(api)

    async def scenario():
        change = getattr(endpoints(routes, cloud=api.cloud, outbound=api.outbound), name)
        call = asyncio.create_task(change(*arguments))
        while not call.done():
            await asyncio.sleep(0)
            api.wait(0.1)
            disk.settle()
        call.result()

    with pytest.raises(ResourceExhausted, match="--data-dir"):
        asyncio.run(scenario())
    assert state_of(api) == before
