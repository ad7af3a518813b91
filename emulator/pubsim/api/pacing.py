"""Decides when a stream should hold back for a moment, so that several messages share one response.

Writing a response and reading its ack cost grpcio more than the publish did. But holding back only
delays a client that waits for each message before it publishes the next, and its responses come just
as fast. So after a run of quick, small responses we try it once, and go on only while it gathers more.
"""

GATHER_SECONDS = 0.002

_SMALL_RESPONSE_BYTES = 16 << 10
_RUN_BEFORE_TRYING = 32


class Pacer:
    def __init__(self) -> None:
        self._run = 0
        self._last_sent_at = 0.0
        self._lone_bytes = 0
        self._gathered = False

    def should_gather(self, response_bytes: int, now_seconds: float) -> bool:
        """Asked as each response is sent, except during a hold."""
        quick = now_seconds - self._last_sent_at <= GATHER_SECONDS
        self._last_sent_at = now_seconds
        if response_bytes >= _SMALL_RESPONSE_BYTES:
            self._run, self._gathered = 0, False
        elif self._gathered:
            self._run, self._gathered = 0, response_bytes > 1.5 * self._lone_bytes
        else:
            self._run = self._run + 1 if quick else max(0, self._run - 1)
            self._lone_bytes = response_bytes
            self._gathered = self._run >= _RUN_BEFORE_TRYING
        return self._gathered
