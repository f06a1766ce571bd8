"""Connections to models and to outside sources, and what calling a model costs."""
