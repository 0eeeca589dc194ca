"""Hash a module's source together with the source of all that it imports from this program."""

import ast
import hashlib
import site
import sys
import sysconfig
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

_OWN_PACKAGES = ("common", "db", "features", "modeling")
_LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def source_digest(module: str) -> str:
    """Imports are followed to any depth, but only those at a file's top level, which are loaded by now."""
    digests, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imported = _read(name)
            waiting += filter(_is_own, imported)
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()


@cache
def _read(name: str) -> tuple[str, list[str]]:
    """Return the hash of the module's file, and every name in its imports that may be a module."""
    module = sys.modules[name]
    source, imported = Path(str(module.__file__)).read_bytes(), []
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            imported += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom):
            parent = resolve_name("." * statement.level + (statement.module or ""), module.__package__)
            imported += [parent, *(f"{parent}.{alias.name}" for alias in statement.names)]
    return hashlib.sha256(source).hexdigest(), imported


def _is_own(name: str) -> bool:
    """Tell this program's modules from libraries. It is done by name too, as both may share a folder."""
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    is_library = file.startswith(_LIBRARY_FOLDERS) and name.partition(".")[0] not in _OWN_PACKAGES
    return file.endswith(".py") and not is_library
