"""Keeps every released name working: a module that has moved is still imported under the name that it had."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

# From one package to another. `old>new` took another name as it moved.
_TABLE = {
    ("evolution", "evolution.views"): "forms consumers",
    ("evolution", "evolution.reporting"): "reports standing>status",
    ("evolution", "evolution.control"): ("runs steering reviews forks editing deletion comments comparisons"),
    ("evolution", "evolution.library"): "bundles sharing shipping>packages scores playground",
    ("evolution", "evolution.search"): "cases timeline estimates verdicts",
    ("evolution.reflectors", "evolution.reflectors"): "rendering>brief_text",
    ("benchmarks", "benchmarks.evaluation"): (
        "evaluations benches blocks stream attempts tracing>results diagnosis inspections summary"
    ),
    ("benchmarks", "benchmarks.data"): ("datasets splits sampling curation uploads drafting health digest catalogue"),
    ("mstar_site", "mstar_site.management"): "command comparing>scoring working>progress",
    ("mstar_site", "mstar_site.web"): "display frame highlighting middleware reloads views",
    ("mstar_site", "mstar_site.operations"): "backups pruning diagnostics startup allocator",
    ("mstar_runtime", "mstar_runtime.serving"): "shipped>memory shipped_models>models journal",
    ("mstar_runtime", "mstar_runtime.calls"): "backoff call_store throttle structured",
    ("programs.library", "programs.library"): "mem0>mem0_style",
    ("providers", "providers.billing"): "caps ledger prices spending store clerk>db_thread",
    ("providers", "providers.views"): "forms",
}
MODULES = {
    f"{was}.{entry.split('>')[0]}": f"{now}.{entry.split('>')[-1]}"
    for (was, now), entries in _TABLE.items()
    for entry in entries.split()
}
# What was renamed inside them: classes, functions, constants and arguments.
NAMES = {
    "evolution.steering": {"Hand": "Actor", "hand": "actor"},
    "evolution.runs": {"Plan": "RunPlan"},
    "evolution.comparisons": {"Plan": "ComparisonPlan"},
    "evolution.scores": {"Score": "ReportedScore"},
    "evolution.reflectors.rendering": {"Room": "BriefSize", "ROOMS": "SIZES", "room": "size"},
    "mstar_site.working": {"Sight": "WorkStatus"},
    "providers.clerk": {"through_clerk": "on_db_thread"},
}
# Names that left a module which is still there, by where they are now.
SPLIT = {
    "benchmarks.data.uploads": {"benchmarks.data.preview": "preview Preview TablePreview"},
    "evolution.views.runs": {"evolution.views.verdict": "verdict verdict_details", "evolution.views.spend": "spend"},
}


class Finder(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        if fullname in SPLIT and (spec := PathFinder.find_spec(fullname, path)):
            spec.loader = _SplitLoader(fullname, str(spec.origin))
            return spec
        return ModuleSpec(fullname, self) if fullname in MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        """Both names lead to one module, so that its classes and its state are not doubled."""
        moved = sys.modules[module.__name__] = import_module(MODULES[module.__name__])
        names = vars(moved)
        for old, new in NAMES.get(module.__name__, {}).items():
            for name, value in list(names.items()):
                if name == new:
                    names[old] = value
                elif inspect.isfunction(value) and new in inspect.signature(value).parameters:
                    names[name] = _also_taking(value, old, new)


class _SplitLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        homes = {name: home for home, names in SPLIT[self.name].items() for name in names.split()}

        def find(name: str) -> Any:
            if name not in homes:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            return getattr(import_module(homes[name]), name)

        vars(module)["__getattr__"] = find
        super().exec_module(module)


def _also_taking(function: Callable[..., Any], old: str, new: str) -> Callable[..., Any]:
    @wraps(function)
    def translated(*arguments: Any, **named: Any) -> Any:
        return function(*arguments, **{new if name == old else name: value for name, value in named.items()})

    return translated
