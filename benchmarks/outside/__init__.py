"""Memories that are not Mstar's programs: finding them, and scoring them in scopes of Mstar's own."""
