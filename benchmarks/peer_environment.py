"""The environment of the paper's stack. pandana is AGPL, so it is never installed beside pricegrove."""

import os
import subprocess
import venv
from pathlib import Path

from platformdirs import user_cache_path

PACKAGES = [
    "pandana==0.8",
    "numpy<2",
    "pandas<3",
    "pyarrow<21",
    "scikit-learn",
    "sqlalchemy",
    "psycopg2-binary",
]


def peer_python() -> Path:
    """The interpreter named by PANDANA_PYTHON, or one that is set up in the user's cache on first use."""
    if given := os.environ.get("PANDANA_PYTHON"):
        return Path(given)
    folder = user_cache_path("pricegrove") / "pandana"
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES], check=True)
    return python
