"""A memory in the shapes that agent frameworks expect."""
