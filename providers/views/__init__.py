"""The pages of connections, outside sources and spend."""
