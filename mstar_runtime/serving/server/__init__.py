"""A memory over HTTP and MCP."""
