"""A memory in production."""
