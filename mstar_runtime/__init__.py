"""Runs a memory program with its task agent. Free of Django, so an exported package can carry a copy."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it as it is imported
