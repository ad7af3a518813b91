"""Times pubsim beside Google's emulator. `make bench` runs it; docs/performance.md has the method."""
