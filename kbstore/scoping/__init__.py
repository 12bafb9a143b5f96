"""Which addresses belong to a site, its language and its version."""
