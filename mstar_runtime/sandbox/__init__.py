"""Runs a memory program in a child process that has no files, network, keys or answers."""

from .host import Sandbox
from .launcher import may_run, sandbox_problem, unconfined, warm_up

__all__ = ["Sandbox", "may_run", "sandbox_problem", "unconfined", "warm_up"]
