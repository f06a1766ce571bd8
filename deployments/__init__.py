"""Memories in production, as a team sees them."""
