"""Source code, outlined by its definitions."""
