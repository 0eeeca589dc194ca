"""Price changes, removals and returns of dwellings on offer, each recorded once with its date."""

import hashlib
import json
from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import Connection

from common.markets.declaration import SCRAPED_MARKET
from db.engine import execute
from ingest.scrape.values import Row

Offers = Sequence[tuple[str, Row]]  # (posting, row)

SEEN = """jsonb_to_recordset(cast(:seen as jsonb) -> 'offers')
          as s (source_id text, posting text, rent float8, digest text)"""


def _document(offers: Offers) -> dict[str, object]:
    latest = {
        row["id"]: {
            "source_id": row["id"],
            "posting": posting,
            "rent": row["rent"] if isinstance(row.get("rent"), float) else None,
            "digest": hashlib.sha256(json.dumps(row, sort_keys=True).encode()).hexdigest()[:16],
        }
        for posting, row in offers
    }
    return {"offers": list(latest.values())}


def unfamiliar(connection: Connection, source: str, offers: Offers) -> set[str]:
    """The ids that are no listing yet, and were not quarantined with these very values."""
    found = execute(
        connection,
        f"""select source_id from {SEEN}
            where not exists (
                  select from core.listings l
                  where (market, source, l.source_id) = ('{SCRAPED_MARKET}', :source, s.source_id)
              )
              and not exists (
                  select from core.offers o
                  where (source, o.source_id, o.digest) = (:source, s.source_id, s.digest)
              )""",
        source=source,
        seen=_document(offers),
    )
    return set(found.scalars())


def observe(connection: Connection, source: str, offers: Offers) -> int:
    """Note that each row is on offer now; returns the number of price changes."""
    changes = execute(
        connection,
        f"""with changes as (
                insert into core.offer_changes (source, source_id, change, old_rent, new_rent)
                select source, source_id, case when is_removed then 'relisted' else 'price' end,
                       o.rent, s.rent
                from {SEEN} join core.offers o using (source_id)
                where source = :source and (is_removed or o.rent <> s.rent)
                returning *
            ), offers as (
                insert into core.offers as o (source, source_id, posting, rent, digest)
                select :source, s.* from {SEEN}
                on conflict (source, source_id) do update
                set posting = excluded.posting, rent = coalesce(excluded.rent, o.rent),
                    digest = excluded.digest, seen_at = now(), is_removed = false
            )
            select count(*) from changes where change = 'price'""",
        source=source,
        seen=_document(offers),
    )
    return changes.scalar_one()


def remove_unseen(
    connection: Connection, source: str, postings: Collection[str], since: datetime | None
) -> int:
    """Record as removed today what these postings offered and has not been observed since `since`."""
    return execute(
        connection,
        """with removed as (
               update core.offers set is_removed = true
               where source = :source and posting = any (:postings) and seen_at < :since and not is_removed
               returning *
           )
           insert into core.offer_changes (source, source_id, change, old_rent)
           select source, source_id, 'removed', rent from removed""",
        source=source,
        postings=list(postings),
        since=since,
    ).rowcount
