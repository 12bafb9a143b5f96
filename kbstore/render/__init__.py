"""Reports in words, the same for the terminal, Python and agents."""
