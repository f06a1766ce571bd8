"""Speaks to anything that offers OpenAI's API."""

from .backend import Endpoint, list_models
from .settings import EndpointSettings

__all__ = ["Endpoint", "EndpointSettings", "list_models"]
