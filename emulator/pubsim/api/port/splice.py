"""Linux's way to pass bytes from one socket to another without copying them."""

import os
import sys
from contextlib import suppress
from functools import cache

CAN_SPLICE = hasattr(os, "splice")
HEAD_BYTES = 4096
"""Any empty pipe takes this much at once."""

_PIPE_BYTES = 1 << 20
# A Python that was built for old systems, as conda's are, lacks the name.
_F_SETPIPE_SZ = 1031


def splice(head: memoryview, source: int, target: int) -> bytes:
    """Sends `head` and what waits behind it, and returns what the target did not take. Nothing blocks."""
    assert sys.platform == "linux"
    size = taken = 0
    # A socket that has failed will say so to its transport too.
    with suppress(OSError):
        pipe_out, pipe_in = _pipe()
        size = taken = os.write(pipe_in, head)
        with suppress(BlockingIOError):
            size += os.splice(source, pipe_in, _PIPE_BYTES, flags=os.SPLICE_F_NONBLOCK)
        size -= os.splice(pipe_out, target, size, flags=os.SPLICE_F_NONBLOCK)
    return (os.read(pipe_out, size) if size else b"") + head[taken:]


@cache
def _pipe() -> tuple[int, int]:
    """It is always left empty, so one serves every connection."""
    assert sys.platform == "linux"
    import fcntl

    ends = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(ends[0], _F_SETPIPE_SZ, _PIPE_BYTES)
    return ends
