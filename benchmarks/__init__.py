"""Datasets, and the evaluation of a memory on them."""
