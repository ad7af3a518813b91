"""Seeds: resources declared in a file, a request or a wrapper image's variables.

`document` reads the text, `shape` checks it against `format`, `planner` turns it into steps, and
`seeder` applies those. This module is on the start-up path, so it imports them only for a seed.
"""

import os
import re
from pathlib import Path

from pubsim.control.site import Site


async def seed_at_start(site: Site, config: Path | None) -> None:
    """Applies the start-up seed, if there is one, and has resets go back to it. Raises StartupError."""
    if config or any(re.fullmatch(r"PUBSUB_PROJECT\d+|PUBSUBC_CONFIG", name) for name in os.environ):
        from pubsim.control.seed.startup import start

        await start(site, config, os.environ)
