"""The models that run on this machine, with no key: embedders, a reranker and a small reader."""
