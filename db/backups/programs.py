"""Find PostgreSQL's programs on the machine, or install conda-forge's build into a cache.

`python -m db.backups.programs 15 18` installs ahead of need those major versions that the machine lacks.
"""

import asyncio
import logging
import os
import re
import shutil
import stat
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import site_cache_path, user_cache_path

from common.errors import PricegroveError

log = logging.getLogger(__name__)

OLDEST_MAJOR = 15
_INSTALLED_MAJOR = 17
_PROGRAMS = ("postgres", "initdb", "pg_dump", "pg_restore")
_USUAL_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)


def server_programs(major: int | None = None, folder: Path | None = None, oldest: int = OLDEST_MAJOR) -> Path:
    """The folder with the programs of one major version, or else of any from `oldest` on.

    A `folder` that the operator has named is used even if it is older than that.
    """
    for candidate in [folder] if folder else _machine_folders():
        if _suits(candidate, major, OLDEST_MAJOR if folder else oldest):
            return candidate
    if folder:
        raise PricegroveError(
            f"services.postgres_programs: {folder} does not hold a complete PostgreSQL "
            f"{major or f'{OLDEST_MAJOR} or later'} that the server's account may run."
        )
    return install_from_conda_forge(major or max(oldest, _INSTALLED_MAJOR))


def client_program(name: str, major: int, folder: Path | None = None, up_to: int = 0) -> Path:
    """pg_dump or pg_restore of this major version, or of a later one `up_to` that.

    What a version writes is only promised to load into that version or a later one. So a program that is
    newer still is used only where none of these is on the machine or can be installed.
    """
    folders = [*([folder] if folder else []), *_machine_folders(), *_installed_folders()]
    versions = {place / name: major_of(place / name) for place in folders if (place / name).exists()}
    usable = [program for program, version in versions.items() if version >= major]
    nearest, newest = min(usable, key=versions.__getitem__, default=None), max(major, up_to)
    if nearest and versions[nearest] <= newest:
        return nearest
    try:
        return install_from_conda_forge(newest) / name
    except PricegroveError as error:
        if nearest is None:
            raise
        log.warning("Using %s of PostgreSQL %d. %s", name, versions[nearest], error)
        return nearest


def install_from_conda_forge(major: int) -> Path:
    # Root's own cache is closed to the account that runs the server.
    cache = (site_cache_path if os.geteuid() == 0 else user_cache_path)("pricegrove")
    prefix = cache / f"postgresql-{major}"
    complete = prefix / "installed"
    umask = os.umask(0o022)
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "install.lock"):
            if not complete.exists():
                log.info("Installing PostgreSQL %d from conda-forge into %s", major, prefix)
                asyncio.run(_install(major, prefix, cache / "packages"))
                complete.touch()
    except Exception as error:  # rattler's errors share no base class
        raise PricegroveError(
            f"PostgreSQL {major} is not on this machine and could not be installed from "
            f"conda-forge ({str(error).partition(os.linesep)[0]}). Install it with the system's "
            "package manager. For a workspace's own server, PRICEGROVE_DATABASE_URL can name another."
        ) from error
    finally:
        os.umask(umask)
    return prefix / "bin"


async def _install(major: int, prefix: Path, downloads: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    records = await solve(
        ["conda-forge"],
        [f"postgresql {major}.*"],
        gateway=Gateway(cache_dir=downloads),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=downloads, show_progress=False)


def _machine_folders() -> Iterator[Path]:
    for name in ("postgres", "pg_dump"):
        # Debian's pg_dump on PATH is a link to a wrapper, whose folder holds nothing of use.
        if on_path := shutil.which(name):
            yield Path(on_path).resolve().parent
    for pattern in _USUAL_FOLDERS:
        yield from sorted(Path("/").glob(pattern), reverse=True)


def _installed_folders() -> Iterator[Path]:
    """Root's installs serve every user, as in the Docker image."""
    for cache in (user_cache_path("pricegrove"), site_cache_path("pricegrove")):
        with suppress(OSError):
            yield from (complete.with_name("bin") for complete in cache.glob("postgresql-*/installed"))


def _suits(folder: Path, major: int | None, oldest: int) -> bool:
    if not all((folder / name).exists() for name in _PROGRAMS):
        return False
    if os.geteuid() == 0 and not _is_open_to_others(folder):
        return False
    found = major_of(folder / "postgres")
    return found == major if major else found >= oldest and _has_trigrams(folder)


def _is_open_to_others(folder: Path) -> bool:
    return all(part.stat().st_mode & stat.S_IXOTH for part in (folder, *folder.parents))


def _has_trigrams(folder: Path) -> bool:
    """Prefect needs the pg_trgm extension, which some systems package apart from the server."""
    prefix = folder.parent
    places = ("share", "share/p*sql*", f"../../../share/postgresql/{prefix.name}")
    return any(any(prefix.glob(f"{place}/extension/pg_trgm.control")) for place in places)


def major_of(program: Path) -> int:
    reply = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    version = re.search(r"\(PostgreSQL\) (\d+)", reply.stdout)
    return int(version[1]) if version else 0


if __name__ == "__main__":
    for wanted in sys.argv[1:]:
        print(server_programs(int(wanted)))
