"""The providers that a new connection can start from."""

from dataclasses import dataclass

from mstar_runtime.endpoint import OPENAI


@dataclass(frozen=True)
class Preset:
    title: str
    base_url: str
    note: str = ""
    azure_api_version: str = ""


PRESETS = {
    "openai": Preset("OpenAI", OPENAI),
    "azure": Preset(
        "Azure OpenAI", "https://RESOURCE.openai.azure.com", "Name a model by its deployment.", "2025-04-01-preview"
    ),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1"),
    "anthropic": Preset(
        "Anthropic", "https://api.anthropic.com/v1", "It ignores JSON schemas, so they are put in the prompt."
    ),
    "gemini": Preset("Gemini", "https://generativelanguage.googleapis.com/v1beta/openai"),
    "vllm": Preset("vLLM", "http://localhost:8000/v1", "Mstar also starts on port 8000, so move one of the two."),
    "lmstudio": Preset("LM Studio", "http://localhost:1234/v1"),
    "ollama": Preset(
        "Ollama", "http://localhost:11434/v1", "Raise OLLAMA_CONTEXT_LENGTH: a longer prompt is cut silently."
    ),
    "other": Preset("Another compatible endpoint", ""),
}
