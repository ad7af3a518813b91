"""A month's bill, estimated from observed traffic and provisioned capacity."""
