"""The choices that a search makes, as pure functions that are handed their randomness."""
