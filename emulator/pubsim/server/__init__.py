"""Puts the parts together and runs them on an event loop."""
