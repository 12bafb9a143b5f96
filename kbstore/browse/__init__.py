"""Move around in what is stored: read on, list, and compare."""
