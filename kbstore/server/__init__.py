"""HTTP and MCP: each route and tool parses, calls the library and presents."""
