"""The archive of fetched pages. They may hold personal details, so they expire."""

from sqlalchemy import Connection

from db.archive import load_bytes, store_bytes
from db.engine import execute

PAYLOAD_KIND = "page"


def keep_page(connection: Connection, source: str, url: str, body: bytes) -> str:
    sha256 = store_bytes(connection, body, PAYLOAD_KIND)
    execute(
        connection,
        """insert into core.scrape_pages values (:source, :url, :sha256)
           on conflict (source, url) do update set payload_sha256 = excluded.payload_sha256""",
        source=source,
        url=url,
        sha256=sha256,
    )
    return sha256


def kept_page(connection: Connection, source: str, url: str) -> bytes | None:
    """The page last fetched from `url`, unless it has expired."""
    sql = "select payload_sha256 from core.scrape_pages where (source, url) = (:source, :url)"
    sha256 = execute(connection, sql, source=source, url=url).scalar()
    return load_bytes(connection, sha256) if sha256 else None


def expire_pages(connection: Connection, keep_days: float) -> int:
    sql = "delete from core.payloads where kind = :kind and stored_at < now() - :days * interval '1 day'"
    return execute(connection, sql, kind=PAYLOAD_KIND, days=keep_days).rowcount
