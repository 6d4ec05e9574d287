"""Runs the command line as `python -m cayley_pallas`."""

import sys

from cayley_pallas.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
