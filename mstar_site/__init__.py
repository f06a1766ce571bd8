"""The application: settings, commands, the API and operations."""

import mstar_runtime  # noqa: F401 - it keeps the released names of moved modules importable
