"""Datasets and their versions, and which cases are sealed."""
