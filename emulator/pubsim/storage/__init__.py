"""Logs of messages, the zones that hold them, and the journal that makes them last."""
