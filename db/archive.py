"""Raw payloads and model files: compressed, and stored once by hash."""

import hashlib
import io
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import zstandard
from sqlalchemy import Connection

from common.errors import PricegroveError
from db.binary_copy import copy_bytes, read_bytes
from db.engine import execute

CHUNK_BYTES = 8 << 20


def store_bytes(connection: Connection, data: bytes, kind: str) -> str:
    return _store(connection, io.BytesIO(data), kind)


def store_file(connection: Connection, path: Path, kind: str) -> str:
    with path.open("rb") as stream:
        return _store(connection, stream, kind)


def load_bytes(connection: Connection, sha256: str) -> bytes:
    return b"".join(_chunks(connection, sha256))


def restore_file(connection: Connection, sha256: str, name: str, folder: Path) -> Path:
    """Write the payload into the folder under its file's name, whose ending tells its format."""
    path = folder / sha256 / Path(name).name
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as stream:
        stream.writelines(_chunks(connection, sha256))
    return path


def bundle(files: Mapping[str, bytes]) -> bytes:
    """Several files as one payload. The same files give the same bytes."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return packed.getvalue()


def unbundle(payload: bytes | None) -> dict[str, bytes]:
    if payload is None:
        return {}
    with zipfile.ZipFile(io.BytesIO(payload)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _store(connection: Connection, stream: io.BufferedIOBase, kind: str) -> str:
    sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
    is_new = execute(
        connection,
        """insert into core.payloads (sha256, kind, size_bytes) values (:sha256, :kind, :size)
           on conflict (sha256) do update set stored_at = now() returning xmax = 0""",
        sha256=sha256,
        kind=kind,
        size=stream.seek(0, io.SEEK_END),
    ).scalar_one()
    if is_new:
        stream.seek(0)
        for position, chunk in enumerate(iter(lambda: stream.read(CHUNK_BYTES), b"")):
            copy_bytes(connection, "core.payload_chunks", [sha256, position, zstandard.compress(chunk)])
    return sha256


def _chunks(connection: Connection, sha256: str) -> Iterator[bytes]:
    digest = hashlib.sha256()
    where = "from core.payload_chunks where sha256 = :sha256"
    positions = execute(connection, f"select position {where} order by 1", sha256=sha256).scalars().all()
    try:
        for position in positions:
            stored = read_bytes(
                connection, f"select data {where} and position = :p", sha256=sha256, p=position
            )
            chunk = zstandard.decompress(stored or b"")
            digest.update(chunk)
            yield chunk
    except zstandard.ZstdError as error:
        raise PricegroveError(f"archived payload {sha256[:12]} is damaged") from error
    if digest.hexdigest() != sha256:
        raise PricegroveError(f"archived payload {sha256[:12]} has expired or is damaged")
