"""Make a file match a list of sources."""
