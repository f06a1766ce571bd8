"""Caring for an installation: starting, checking, backing up and pruning."""
