"""Peers get environments of their own: pandana and assesspy are AGPL, and AutoGluon pins other versions."""

import os
import subprocess
import venv
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_cache_path

PACKAGES = ["pandana==0.8", "numpy<2", "pandas<3", "pyarrow<21"]


def peer_python(name: str = "pandana", packages: Sequence[str] = PACKAGES) -> Path:
    """The interpreter named by NAME_PYTHON, or one that is set up in the user's cache on first use."""
    if given := os.environ.get(f"{name.upper()}_PYTHON"):
        return Path(given)
    folder = user_cache_path("pricegrove") / name
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python
