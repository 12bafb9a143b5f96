"""Read a project's direct dependencies from its lock file or manifest. Nothing here fetches or runs anything."""
