"""Feeds odd input to all that pubsim parses. Any answer will do but a crash, a hang or INTERNAL.

Input starts out sound and is then spoilt in a few places, so that it gets past the first checks.
`test_fuzz.py` runs a little of each target, and `python -m tests.fuzz` runs on.
"""
