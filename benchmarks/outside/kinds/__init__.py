"""The kinds of outside memory: ours, and those of plugins."""

from benchmarks.outside.kinds.base import MemoryKind
from benchmarks.plugins import Registry

SERVICE = "http"
KINDS = Registry[MemoryKind](
    "outside memory",
    {
        SERVICE: "benchmarks.outside.kinds.service:Service",
        "mem0ai": "benchmarks.outside.kinds.mem0ai:Mem0",
        "lora": "benchmarks.outside.kinds.lora.kind:Lora",
    },
    group="mstar.memories",
)
