"""Types, settings, URLs and the process pool, which every other folder may use."""
