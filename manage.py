#!/usr/bin/env python
from mstar_site.cli import main

if __name__ == "__main__":
    main()
