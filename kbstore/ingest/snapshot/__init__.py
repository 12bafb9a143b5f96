"""Store versions of trees: folders, files, archives, packages and git repositories."""
