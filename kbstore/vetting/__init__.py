"""Judge the changes to a site as a whole, before they reach what is searched."""
