"""The state machine that takes a run from its seeds to its verdict."""
