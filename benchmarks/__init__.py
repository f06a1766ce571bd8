"""Datasets, and the evaluation of a memory on them."""

import mstar_runtime  # noqa: F401 - it keeps the released names of moved modules importable
