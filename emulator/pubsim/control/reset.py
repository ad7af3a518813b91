"""A reset from start to end, with pauses for other clients."""

from pubsim.api.awaiting import settled
from pubsim.control.pacing import paced
from pubsim.control.services import Services
from pubsim.core.runtime import Reset


async def start_over(services: Services, project: str | None, keep_resources: bool) -> None:
    """The caller holds `Services.lock`."""
    cloud, seeder = services.cloud, services.seeder
    reset = Reset(project, keep_resources, lambda resource: bool(seeder and seeder.can_restore(resource)))
    with cloud.iam.suspended(reset), services.connectors.pausing_ingestion():
        await paced(cloud.resetting(reset))
        if seeder is not None:
            await seeder.restore(reset)
    await settled(services.connectors.tables_written())
