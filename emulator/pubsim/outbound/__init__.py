from pubsim.cloud import Cloud


class Outbound:
    """Made inside the running event loop, at start-up: it must be cheap to import and to build."""

    def __init__(self, cloud: Cloud) -> None: ...

    async def close(self) -> None: ...
