"""Reads what comes back from a served memory: its episodes, its feedback, and what it was told to forget."""
