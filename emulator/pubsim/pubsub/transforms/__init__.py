"""Single message transforms. They all run off the event loop, and JavaScript in worker processes."""
