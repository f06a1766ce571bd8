"""A memory kept in weights: a LoRA adapter for each scope. Only `network` imports torch."""
