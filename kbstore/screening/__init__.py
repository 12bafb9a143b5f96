"""What must not reach a shared file: secrets within text, and files of credentials. Pure functions."""
