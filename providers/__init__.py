"""Connections to models and to outside sources, and what calling a model costs."""

import mstar_runtime  # noqa: F401 - it keeps the released names of moved modules importable
