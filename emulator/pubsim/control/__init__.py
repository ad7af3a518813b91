"""The control API, seed files, metrics and the console."""
