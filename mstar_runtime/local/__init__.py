"""The models that run on this machine, with no key: an embedder and a small reader."""
