"""Bucket notifications."""

import json
import shutil
import sys

import pytest

from pubsim.connectors.buckets.notifications import storage_agent
from pubsim.core.errors import InvalidArgument, NotFound, PermissionDenied
from pubsim.core.runtime import Reset
from tests.support.connectors import TOPIC, Exporting, events, messages, notify
from tests.support.schemas import Rows


@pytest.fixture
def api(tmp_path):
    api = Exporting(tmp_path, Rows())
    api.put("old.txt", b"old")
    api.subscription(api.topic())
    return api


def test_new_file_publishes_productions_event(api):
    notify(api, custom_attributes={"team": "a"})
    api.put("in/a b.json", b"{}")
    api.notice("in")
    (message,) = messages(api)
    resource = json.loads(message.data)
    assert dict(message.attributes) == {
        "notificationConfig": "projects/_/buckets/files/notificationConfigs/1",
        "eventType": "OBJECT_FINALIZE",
        "payloadFormat": "JSON_API_V1",
        "bucketId": "files",
        "objectId": "in/a b.json",
        "objectGeneration": resource["generation"],
        # Only Linux tells that a file is closed, so elsewhere it must be quiet for longer.
        "eventTime": "2027-01-15T08:00:00.201Z" if sys.platform == "linux" else "2027-01-15T08:00:02.001Z",
        "team": "a",
    }
    assert [resource[key] for key in ("name", "size", "contentType", "md5Hash", "crc32c")] == [
        "in/a b.json",
        "2",
        "application/json",
        "mZFLkyvTelC5g8XnyQrpOw==",
        "KXvQqg==",
    ]


def test_replacing_names_both_generations(api):
    notify(api)
    api.put("old.txt", b"newer")
    api.notice("old.txt")
    made, gone = messages(api)
    assert made.attributes["overwroteGeneration"] == gone.attributes["objectGeneration"]
    assert gone.attributes["overwrittenByGeneration"] == made.attributes["objectGeneration"]
    assert "timeDeleted" in json.loads(gone.data)


def test_removed_folder_deletes_only_its_own_objects(api):
    for name in ("in/a", "in/deep/b", "in.txt", "inner/c"):
        api.put(name, b"x")
    notify(api)
    shutil.rmtree(api.bucket / "in")
    api.notice("in")
    assert events(api) == [("DELETE", "in/a"), ("DELETE", "in/deep/b")]


def test_config_chooses_types_prefix_and_payload(api):
    notify(api, event_types=["OBJECT_DELETE"], object_name_prefix="old", payload_format="NONE")
    api.put("older", b"x")
    other = api.put("other", b"x")
    api.notice()
    other.unlink()
    (api.bucket / "old.txt").unlink()
    api.notice()
    assert [(message.attributes["objectId"], message.data) for message in messages(api)] == [("old.txt", b"")]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open")
def test_file_is_announced_only_once_its_writer_closes_it(api):
    notify(api)
    with (api.bucket / "slow").open("wb", buffering=0) as file:
        file.write(b"half")
        api.notice("slow")
        assert events(api) == []
        file.write(b" and half")
    api.wait(1)
    assert [json.loads(message.data)["size"] for message in messages(api)] == ["13"]
    assert api.cloud.runtime.wall_clock.timer_count == 0


def test_links_are_not_objects(api, tmp_path):
    notify(api)
    (tmp_path / "secret").write_text("x")
    (api.bucket / "file").symlink_to(tmp_path / "secret")
    (api.bucket / "folder").symlink_to(tmp_path)
    api.notice("file", "folder", "folder/secret")
    assert events(api) == []


def test_many_files_give_one_event_each(api):
    notify(api, payload_format="NONE")
    for number in range(700):
        api.put(f"many/{number}", b"")
    api.notice("many")
    assert sorted(events(api)) == sorted(("FINALIZE", f"many/{number}") for number in range(700))


def test_changes_while_the_server_was_down_are_announced(api, tmp_path):
    api.put("same", b"x")
    notify(api)
    api.put("new", b"x")
    (api.bucket / "old.txt").unlink()
    restarted = Exporting(tmp_path, api.cloud.journal)
    restarted.wait(3)
    assert events(restarted) == [("DELETE", "old.txt"), ("FINALIZE", "new")]


def test_events_that_wait_for_their_publish_outlast_a_restart(api, tmp_path):
    notify(api)
    api.cloud.store.used_bytes = api.cloud.runtime.settings.max_storage_bytes
    for name in "ab":
        api.put(name, b"x")
        api.notice(name)
    assert events(api) == []
    for expected in ([("FINALIZE", "a"), ("FINALIZE", "b")], []):
        restarted = Exporting(tmp_path, api.cloud.journal)
        restarted.wait(3)
        assert events(restarted) == expected


def test_reset_drops_configs_and_keeps_files(api):
    notify(api)
    api.cloud.reset("other")
    assert len(api.connectors.notifications.configs()) == 1
    api.cloud.reset()
    assert (api.connectors.notifications.configs(), api.on_paths, list(api.objects())) == (
        [],
        None,
        ["old.txt"],
    )
    assert not any(rows for table, rows in api.cloud.journal.tables.items() if table.startswith("bucket"))


def test_a_file_that_settles_during_a_reset_is_not_announced_after_it(api):
    notify(api)
    api.put("late", b"")
    steps = api.cloud.resetting(Reset(keep_resources=True))
    # Past the topic.
    for _ in range(4):
        next(steps)
    api.notice("late")
    list(steps)
    api.put("next", b"")
    api.notice("next")
    assert events(api) == [("FINALIZE", "next")]


def test_storage_agent_needs_to_be_a_publisher(tmp_path):
    api = Exporting.enforcing(tmp_path)
    api.connectors.buckets.create("files")
    api.topic()
    with pytest.raises(PermissionDenied, match="gs-project-accounts"):
        notify(api)
    api.grant("roles/pubsub.publisher", storage_agent("shop"), TOPIC)
    assert notify(api).id == "1"


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"bucket": "missing"}, NotFound),
        ({"bucket": ".."}, NotFound),
        ({"topic": "orders"}, InvalidArgument),
        ({"topic": TOPIC + "2"}, PermissionDenied),
        ({"payload_format": "XML"}, InvalidArgument),
        ({"event_types": ["FINALIZE"]}, InvalidArgument),
        ({"custom_attributes": dict.fromkeys("abcdefghijk", "")}, InvalidArgument),
        ({"custom_attributes": {"google": "x"}}, InvalidArgument),
    ],
)
def test_bad_config_is_refused(api, fields, error):
    with pytest.raises(error):
        notify(api, **fields)
