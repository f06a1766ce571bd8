"""Downloads the built-in models ahead of their first use: python -m mstar_runtime.local [--all]"""

import sys

from . import bert, convert
from .downloads import EMBEDDER, INT8_EMBEDDER, MULTILINGUAL_EMBEDDER, READER, RERANKER, fetch

if __name__ == "__main__":
    fetch(INT8_EMBEDDER)
    fetch(RERANKER, bert.convert)
    fetch(READER, convert.convert)
    fetch(EMBEDDER)  # for stored runs, and for the `paper` preset's choice of cases
    if "--all" in sys.argv:
        fetch(MULTILINGUAL_EMBEDDER, bert.convert)
