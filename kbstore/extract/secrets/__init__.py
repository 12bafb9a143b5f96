"""What must not reach a shared file: secrets within text, and files of credentials. Pure functions."""

# Raise this when a rule changes. Files are then masked again when they are opened, and read again by a refresh.
VERSION = 2
