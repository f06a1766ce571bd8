"""Fetches each built-in model once. A model's folder appears only when it is complete."""

import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ..errors import Unavailable


@dataclass(frozen=True)
class Model:
    name: str  # on the Hugging Face hub
    files: tuple[str, ...]
    megabytes: int
    variant: str = ""  # where one name on the hub holds several

    @property
    def folder(self) -> Path:
        return models_dir() / "--".join([*self.name.split("/"), *filter(None, [self.variant])])

    @property
    def staging(self) -> Path:
        return Path(f"{self.folder}.partial")

    @property
    def lock(self) -> FileLock:
        return FileLock(f"{self.folder}.lock")


@dataclass(frozen=True)
class ModelState:
    name: str
    ready: bool
    downloading: bool
    fraction: float | None  # None unless it is downloading


_CHECKPOINT = ("config.json", "tokenizer.json", "model.safetensors")
EMBEDDER = Model("Xenova/all-MiniLM-L6-v2", ("tokenizer.json", "onnx/model.onnx"), 91)
INT8_EMBEDDER = Model(EMBEDDER.name, ("tokenizer.json", "onnx/model_quantized.onnx"), 24, "int8")
MULTILINGUAL_EMBEDDER = Model("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", _CHECKPOINT, 480)
RERANKER = Model("cross-encoder/ms-marco-MiniLM-L6-v2", _CHECKPOINT, 92)
READER = Model("google/flan-t5-base", _CHECKPOINT, 993)
MAX_PARALLEL = 4


def parallel_calls() -> int:
    """Return how many calls to one built-in model run at once."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_PARALLEL)


def models_dir() -> Path:
    if chosen := os.environ.get("MSTAR_MODELS"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mstar" / "models"


def fetch(model: Model, prepare: Callable[[Path], None] | None = None) -> Path:
    """Return the model's folder, downloaded if need be. `prepare` may rework the files before others see them."""
    if model.folder.is_dir():
        return model.folder
    try:
        models_dir().mkdir(parents=True, exist_ok=True)
        with model.lock:
            if not model.folder.is_dir():
                _install(model, prepare)
    except OSError as error:
        raise Unavailable(
            f"The model {model.name} ({model.megabytes} MB) could not be saved in {models_dir()}: "
            f"{error.strerror or error}. Make room there, or set MSTAR_MODELS to a folder that can be written."
        ) from error
    return model.folder


def damaged(model: Model, error: Exception) -> Unavailable:
    return Unavailable(
        f"The model {model.name} could not be loaded ({error}). Delete {model.folder} to download it again."
    )


def model_states() -> list[ModelState]:
    """Return each built-in model's state from the disk, which also shows the downloads of other processes."""
    rare = (state for model in (EMBEDDER, MULTILINGUAL_EMBEDDER) if (state := _state(model)).ready or state.downloading)
    return [*map(_state, (INT8_EMBEDDER, RERANKER, READER)), *rare]


def _install(model: Model, prepare: Callable[[Path], None] | None) -> None:
    shutil.rmtree(model.staging, ignore_errors=True)  # left by a process that was killed
    model.staging.mkdir()
    try:
        _download(model)
        if prepare:
            prepare(model.staging)
        model.staging.rename(model.folder)
    finally:
        shutil.rmtree(model.staging, ignore_errors=True)


def _download(model: Model) -> None:
    import huggingface_hub as hub

    endpoint = os.environ.get("HF_ENDPOINT")
    try:
        # A download retries for half a minute before it admits that there is no network; this asks once.
        hub.get_hf_file_metadata(hub.hf_hub_url(model.name, model.files[0], endpoint=endpoint), endpoint=endpoint)
        print(f"Downloading {model.name} ({model.megabytes} MB, once only) to {models_dir()}", file=sys.stderr)
        for file in model.files:
            hub.hf_hub_download(model.name, file, local_dir=model.staging, endpoint=endpoint)
    except Exception as error:  # the hub passes on the errors of whichever transport it uses
        raise Unavailable(
            f"The model {model.name} ({model.megabytes} MB) is not on this machine, and could not be downloaded: "
            f"{_first_line(error)}. Connect to huggingface.co and try again, or copy the folder "
            f"{model.folder.name} from another machine into {models_dir()}."
        ) from error
    shutil.rmtree(model.staging / ".cache", ignore_errors=True)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _state(model: Model) -> ModelState:
    ready = model.folder.is_dir()
    downloading = not ready and model.staging.is_dir() and _is_held(model.lock)
    fraction = min(_bytes_in(model.staging) / (model.megabytes * 1e6), 1.0) if downloading else None
    return ModelState(f"{model.name} {model.variant}".strip(), ready, downloading, fraction)


def _is_held(lock: FileLock) -> bool:
    try:
        with lock.acquire(blocking=False):
            return False
    except OSError as error:
        return isinstance(error, TimeoutError)


def _bytes_in(folder: Path) -> int:
    total = 0
    with suppress(FileNotFoundError):  # files are renamed as they complete
        for path in folder.rglob("*"):
            total += path.stat().st_size
    return total
