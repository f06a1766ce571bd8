from tests.runtime.serving.stores import answering, applied, opened, store  # noqa: F401
