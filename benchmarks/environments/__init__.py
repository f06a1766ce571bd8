"""Tasks in which the agent acts, step by step, in place of answering."""

from benchmarks.environments.base import Environment
from formats.plugins import Registry

ENVIRONMENTS = Registry[Environment]("environment", {"alfworld": "benchmarks.environments.alfworld:Alfworld"})
