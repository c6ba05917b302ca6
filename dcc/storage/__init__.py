"""Paths, versioned Zarr stores and the pickle-free encoding of what goes in them."""
