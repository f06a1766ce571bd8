"""The pages of memory services."""
