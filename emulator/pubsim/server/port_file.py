"""Where the server in the image leaves its address for the health check."""

import os
from pathlib import Path


def port_file() -> Path:
    # Docker keeps /dev/shm writable on a read-only file system, and empties it at each start.
    return Path(os.environ.get("TMPDIR") or "/dev/shm", "pubsim.address")
