"""The port, its two protocols, and the method table that both are derived from."""
