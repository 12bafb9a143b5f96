"""The network, and no SQL."""
