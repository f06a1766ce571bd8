"""The search for a better memory, and people's control of it."""

import mstar_runtime  # noqa: F401 - it keeps the released names of moved modules importable
