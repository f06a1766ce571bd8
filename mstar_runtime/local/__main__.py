"""Downloads both built-in models ahead of their first use: python -m mstar_runtime.local"""

from .convert import convert
from .downloads import EMBEDDER, READER, fetch

if __name__ == "__main__":
    fetch(EMBEDDER)
    fetch(READER, convert)
