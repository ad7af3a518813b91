"""The client side: the Python handle, the pytest plugin, and what the command line shares with them."""
