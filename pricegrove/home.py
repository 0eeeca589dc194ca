"""Where the workspace is."""

import os
from pathlib import Path


def chosen_home() -> Path:
    return Path(os.environ.get("PRICEGROVE_HOME") or ".").expanduser().resolve()
