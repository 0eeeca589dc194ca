"""`python -m pricegrove`."""

import sys
from pathlib import Path

# Python has put the current folder first on the path, where a user's own db.py would hide this program's.
if not sys.flags.safe_path and Path(sys.path[0]).resolve() != Path(__file__).resolve().parents[1]:
    del sys.path[0]

from pricegrove.cli import main

main()
