from pubsim.cloud import Cloud


class Alerts:
    def __init__(self, cloud: Cloud) -> None: ...
