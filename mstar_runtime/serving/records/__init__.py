"""What a journal keeps beside its events, and how all of it is forgotten."""
