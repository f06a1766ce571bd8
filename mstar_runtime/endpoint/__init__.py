"""Speaks to anything that offers OpenAI's API."""

from .backend import Endpoint, list_models
from .settings import OPENAI, SHAPING, EndpointSettings

__all__ = ["OPENAI", "SHAPING", "Endpoint", "EndpointSettings", "list_models"]
