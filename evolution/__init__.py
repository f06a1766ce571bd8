"""The search for a better memory, and people's control of it."""
