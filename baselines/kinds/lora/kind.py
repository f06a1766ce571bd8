"""Defines the memory kind `lora`: its options, and what it needs."""

import re
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from django.conf import settings

from baselines.kinds.base import MemoryKind, Option, Place
from baselines.kinds.lora.memory import JoinedMemory, LoraMemory, network
from mstar_runtime.memory import MemorySystem, Models, ProgramMemory
from programs import needs
from programs.catalogue import builtin_sources
from programs.stages import constant

PACKAGES = ("torch", "transformers", "peft")
METHOD = "1"  # another one trains afresh. Change it with the lessons, the prompt or the adapter's shape.
WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class Lora(MemoryKind):
    title = "A LoRA adapter for each scope"
    metered = True
    computes = True

    def __init__(self) -> None:
        self._installed = all(map(find_spec, PACKAGES))
        self.options = {"model": settings.MSTAR_LORA_MODEL, "steps": 100, "seed": 1, "with": "", "version": ""}
        self.version = "+".join([METHOD, *map(metadata.version, PACKAGES)]) if self._installed else ""
        self.variants = ("", "with=hybrid-search") if self._installed else ()

    def open(self, place: Place, models: Models) -> MemorySystem:
        memory, source = LoraMemory(place, self.version), self.source(place.options)
        return JoinedMemory(memory, ProgramMemory(source, models)) if source else memory

    def delete(self, place: Place) -> None:
        """Do nothing: the adapters are kept with the dataset, and go with it."""

    def source(self, options: Mapping[str, Option]) -> str:
        return builtin_sources().get(str(options["with"]), "")

    def unmet_need(self, options: Mapping[str, Option], *, builtin_reader: bool) -> str:
        if not self._installed:
            return "lora is an extra. Install it with `./run install-lora`, or pip install torch transformers peft."
        if options["model"] != settings.MSTAR_LORA_MODEL and not HUB_NAME.fullmatch(str(options["model"])):
            return (
                f"model must be a name on Hugging Face, as OWNER/NAME, not {options['model']!r}. "
                "For a folder, set MSTAR_LORA_MODEL."
            )
        if options["with"] and not self.source(options):
            return f"with must be one of {', '.join(builtin_sources())}, not {options['with']!r}."
        if constant(self.source(options), "STATEFUL_READ"):  # a stored recall would never reach it
            return f"{options['with']} changes as it is read, so it cannot be joined. Choose another program for with."
        return needs.unmet_need(self.source(options), builtin_reader=builtin_reader)

    def download(self, options: Mapping[str, Option]) -> str:
        from huggingface_hub import try_to_load_from_cache

        model = str(options["model"])
        if model == settings.MSTAR_LORA_MODEL and Path(model).is_dir():
            return ""
        with suppress(ValueError):  # not a name on the hub
            if any(isinstance(try_to_load_from_cache(model, name), str) for name in WEIGHTS):
                return ""
        return f"the base model {model}"

    def check(self, options: Mapping[str, Option]) -> None:
        network().check(str(options["model"]))
