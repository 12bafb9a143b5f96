"""Word each report once, for the terminal, MCP and the web page."""
