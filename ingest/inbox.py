"""The watched folder. A file that has been dealt with moves to `done` or `failed`; none is ever deleted."""

import os
import time
from collections.abc import Collection
from pathlib import Path

from ingest.imports import is_delivered
from ingest.settings import InboxSettings


def waiting_files(settings: InboxSettings, name: str) -> list[Path]:
    """Oldest first. A file that changed a moment ago may still be arriving, and waits for the next run."""
    folder = settings.folder / name
    folder.mkdir(parents=True, exist_ok=True)
    # Some copying tools keep the old modification time while they write; the change time gives them away.
    settled = time.time() - settings.settle_seconds
    files = [(path.stat(), path) for path in files_in_folder(folder)]
    files.sort(key=lambda entry: (entry[0].st_mtime, entry[1]))
    # Renaming a file sets its change time, so that comes last.
    return [_with_storable_name(path) for status, path in files if status.st_ctime <= settled]


def put_away(path: Path, outcome: str) -> None:
    folder = path.parent / outcome
    folder.mkdir(exist_ok=True)
    target, copy = folder / path.name, 1
    while target.exists():
        copy += 1
        target = folder / f"{copy}-{path.name}"
    path.rename(target)


def misplaced(settings: InboxSettings, names: Collection[str]) -> list[Path]:
    """Files and folders dropped outside the named folders, where nothing reads them."""
    read_from = {settings.folder / name for name in names}
    known = read_from | {folder / outcome for folder in read_from for outcome in ("done", "failed")}
    entries = (path for folder in (settings.folder, *read_from) for path in folder.glob("*"))
    strays = [
        path for path in entries if path.is_dir() and path not in known and is_delivered(Path(path.name))
    ]
    return [*files_in_folder(settings.folder), *sorted(strays)]


def _with_storable_name(path: Path) -> Path:
    """A name that is not UTF-8, as from an old zip, fits in neither the database nor Prefect."""
    name = os.fsencode(path.name).decode(errors="backslashreplace").replace("\\", "%")
    return path if path.name.isprintable() else path.rename(path.with_name(name))


def files_in_folder(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.is_file() and is_delivered(Path(path.name)))
