"""What leaves the process: pushes, objects in buckets and rows in tables."""
