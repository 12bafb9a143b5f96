"""Web pages and HTML files."""
