"""Runs a memory program with its task agent. Free of Django, so an exported package can carry a copy."""
