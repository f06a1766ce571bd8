"""Speaks to anything that offers OpenAI's API."""

from .backend import Endpoint, list_models
from .embedder import EndpointEmbedder
from .settings import EndpointSettings

__all__ = ["Endpoint", "EndpointEmbedder", "EndpointSettings", "list_models"]
