"""Memories that are not programs: a service, the real Mem0, LoRA. `kinds` calls them; the rest finds and tests them."""
