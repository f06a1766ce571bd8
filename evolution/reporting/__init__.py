"""A run in words and in JSON."""
