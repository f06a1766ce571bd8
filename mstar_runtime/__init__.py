"""Runs a memory program with its task agent. Free of Django, so an exported package can carry a copy."""

import os
import sys

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it as it is imported

if __name__ == "mstar_runtime":  # an exported package's copy has another name, and no released ones to keep
    from .moved import Finder

    sys.meta_path.insert(0, Finder())
