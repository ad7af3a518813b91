"""Alerts on metrics: policies, the watch on each, and incidents."""
