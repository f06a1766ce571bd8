"""A program as a package that can be installed: its source, the runtime that scored it, and nothing of the server."""

import io
import json
import keyword
import re
import sys
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import mstar_runtime
from mstar_runtime.analysis import sources_asked, uses_item, uses_vectors, vector_stores, writes_queries
from mstar_runtime.chat import BUILTIN, BUILTIN_INT8, BUILTIN_MULTILINGUAL
from mstar_runtime.sandbox.trust import OWN_FILE, sha256_of
from mstar_runtime.serving.extras import EXTRAS
from mstar_runtime.serving.scored import ScoredWith
from mstar_runtime.templates import template_in
from programs.models import Program
from programs.snippets import snippets
from teams.errors import Refused

DEFAULT_NAME = "evolved_memory"
CHROMA = "chromadb>=1.5.9,<1.6"  # as in the project's own dependencies
MASKING = "redact-secret==0.1.0b15"  # likewise
_BASE = ["httpx2>=2.18,<3", "json-repair", MASKING]
_STORES = {"index": "numpy", "chroma": CHROMA}
_LOCAL = ["filelock", "huggingface-hub", "numpy", "tokenizers<1"]
_READER = [*_LOCAL, "ctranslate2>=4.6", "safetensors"]
_template = partial(template_in, Path(__file__).parent / "package")


def package(
    program: Program,
    scored: ScoredWith,
    name: str = "",
    number: int | None = None,
    *,
    scores: Sequence[str] = (),
    own: bool = False,
) -> dict[str, bytes]:
    """Return the files, by path. `number` is its version in the library. An `own` program needs no sandbox."""
    name = _checked(name or DEFAULT_NAME)
    extras = {"reader": _READER} | {extra: list(needs.values()) for extra, needs in EXTRAS.items()}
    extras["langgraph"].append("openai>=3,<4")  # for its example
    fields = {
        "name": name,
        "sha256": sha256_of(program.source),
        "version": _version(program.source, number),
        "program": f"`{program.name.replace('`', '')}`",
        "dependencies": json.dumps(dependencies(program.source, scored)),
        "extras": "\n".join(f"{extra} = {json.dumps(needs)}" for extra, needs in extras.items()),
        "model_argument": f", model={json.dumps(scored.agent)}" if scored.agent else "",
        "own_agent": "".join(f"\n\n{note}" for note in (*_own_agent(scored), *_lookups(program.source))),
        "scores": "\n".join(f"- {line}" for line in scores) or "It had not been scored when it was exported.",
    }
    texts = {
        "pyproject.toml": _template("pyproject").substitute(fields),
        "README.md": _template("readme").substitute(fields),
        f"{name}/__init__.py": _template("init").substitute(fields),
        f"{name}/__main__.py": _template("main").template,
        f"{name}/agents.py": _template("agents").template,
        f"{name}/langgraph.py": _template("langgraph").template,
        f"{name}/program.py": program.source,
        f"{name}/scored.json": json.dumps(vars(scored), indent=2),
        f"{name}/py.typed": "",
        f"{name}/_runtime/sandbox/{OWN_FILE.name}": sha256_of(program.source) if own else "",
        **{
            f"examples/{each.file}": each.text.replace(DEFAULT_NAME, name).replace("./evolved", ".")
            for each in snippets()
        },
    }
    runtime = Path(mstar_runtime.__file__).parent
    copies = (path for path in sorted(runtime.rglob("*")) if path.suffix in (".py", ".txt"))
    return {path: text.encode() for path, text in texts.items()} | {
        f"{name}/_runtime/{p.relative_to(runtime).as_posix()}": p.read_bytes() for p in copies
    }


def _own_agent(scored: ScoredWith) -> Iterator[str]:
    if scored.system_prompt:
        yield (
            "It was scored with your own system prompt, which is in `scored.json`. `recall.prompt` is that whole "
            "prompt, with the memory in its place, so send it as it is."
        )
    if scored.answerer:
        yield (
            f"The scored answers were written by `{scored.answerer.replace('`', '')}`, so give `recall.prompt` to "
            "that model. `memory.answer` asks the model that keeps the memory, whose answers were not scored."
        )


def _lookups(source: str) -> Iterator[str]:
    if asked := sources_asked(source):
        names = "" if "" in asked else f" It asks for {', '.join(json.dumps(name) for name in sorted(asked))}."
        yield (
            f"It looks things up in outside sources, and its queries can hold what users wrote.{names} Set "
            '`MSTAR_SOURCES` to JSON like `{"wiki": "https://example.com/search?q={query}"}`. A recall uses a stored '
            "result for an hour at most, or for `MSTAR_LOOKUP_SECONDS`. It asks only the sources that it was scored "
            "with, or those that you name: `Memory(..., sources=[...])`, or `--source` for `serve`."
        )


def dependencies(source: str, scored: ScoredWith) -> list[str]:
    """Return what the program needs to write and recall. The built-in reader's answers need the `reader` extra."""
    asks_model = uses_item(source) or writes_queries(source) or "llm_completion" in source
    embedder = (scored.embedder or BUILTIN) if uses_vectors(source) else ""
    converts = (asks_model and not scored.agent) or embedder == BUILTIN_MULTILINGUAL or ".rerank" in source
    onnx = [*_LOCAL, "onnxruntime"] if embedder in (BUILTIN, BUILTIN_INT8) else []
    stores = [_STORES[store] for store in vector_stores(source)]
    return sorted({*_BASE, *onnx, *stores, *_READER * converts})


def write_to(folder: Path, files: Mapping[str, bytes]) -> None:
    """Only into a new or empty folder, or over an earlier export of the same package."""
    marker = next(path for path in files if path.endswith("scored.json"))
    try:
        if folder.exists() and any(folder.iterdir()) and not (folder / marker).exists():
            raise Refused(f"{folder} is not empty. Export into a new folder.")
        for path, data in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
    except OSError as error:
        raise Refused(f"Cannot write to {folder}: {error.strerror}.") from None


def zipped(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return buffer.getvalue()


def _version(source: str, number: int | None) -> str:
    """The source's hash tells apart programs that share a number, or have none."""
    return f"{f'{number}.0.0' if number else '0.1.0'}+p{sha256_of(source)[:12]}"


def _checked(name: str) -> str:
    name = name.replace("-", "_")
    taken = keyword.iskeyword(name) or name in {*sys.stdlib_module_names, "openai", "chromadb", "numpy", "program"}
    if taken or not re.fullmatch(r"[A-Za-z](\w{0,58}[A-Za-z0-9])?", name, re.ASCII):
        raise Refused(
            f"{name!r} cannot name a package. Use letters, digits and underscores, and no name that Python has."
        )
    return name
