"""Keep a file up to date: `sync` from a project's list of sources, and `refresh` from what the file records."""
