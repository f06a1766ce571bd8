"""Where a model is, and how to ask it."""

import re
from dataclasses import dataclass, field
from typing import Any

OPENAI = "https://api.openai.com/v1"
# A model's options that pass straight through.
SHAPING = ("temperature", "reasoning_effort", "extra_body", "dialect", "output_limit")
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class EndpointSettings:
    base_url: str
    model: str
    api_key: str = field(default="", repr=False)
    dialect: str = "chat"  # chat or responses
    azure_api_version: str = ""  # when set: Azure's deployment addressing and api-key header
    temperature: float | None = None
    reasoning_effort: str = ""
    max_tokens: int = 4096
    extra_body: dict[str, Any] = field(default_factory=dict)
    timeout: float = 180
    output_limit: int = 0  # sent in place of `max_tokens`, which is part of the keys of stored replies

    @property
    def limit(self) -> int:
        return self.output_limit or self.max_tokens

    @property
    def address(self) -> str:
        """Return the base URL without a password or query, which may be secret."""
        return re.sub(r"(?<=//)[^/]*@|[?#].*", "", self.base_url.strip()).rstrip("/")

    @property
    def host(self) -> str:
        return self.address.split("//")[-1].partition("/")[0].lower()
