"""`ask`, `read`, `outline` and `changes`."""
