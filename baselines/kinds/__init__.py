"""Lists the kinds of outside memory: ours, and those of plugins."""

from baselines.kinds.base import MemoryKind
from formats.plugins import Registry

SERVICE = "http"
KINDS = Registry[MemoryKind](
    "outside memory",
    {
        SERVICE: "baselines.kinds.service:Service",
        "mem0ai": "baselines.kinds.mem0ai:Mem0",
        "lora": "baselines.kinds.lora.kind:Lora",
    },
    group="mstar.memories",
)
