"""Runs a memory program in a child process that has no files, network, keys or answers."""

from .host import Sandbox
from .launcher import sandbox_problem, unconfined, warm_up

__all__ = ["Sandbox", "sandbox_problem", "unconfined", "warm_up"]
