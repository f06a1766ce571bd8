"""Connections to models, and what calling them costs."""

import mstar_runtime  # noqa: F401 - it keeps the released names of moved modules importable
