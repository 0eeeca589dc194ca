"""Remove old model files, raw payloads, checks and run records. Data rows and the ledger always stay."""

from collections.abc import Sequence

from sqlalchemy import Connection

from db.engine import execute, lock

# Rolling back makes the one before it the next target, so a few are kept.
ROLLBACK_DEPTH = 3
BATCHES_WITH_ALL_CHECKS = 30
_MODEL_FILES = "array[metadata_sha256, model_sha256, reference_sha256, feature_check_sha256]"
_PROTECTED_MODELS = """
    with recursive line as (
        select championship_id, model_id, restores_to, 0 as usable
        from core.championships where ended_at is null
        union all
        select r.championship_id, r.model_id, r.restores_to, line.usable + (not m.tainted)::int
        from line
        join core.championships r on r.championship_id = line.restores_to
        join analytics.models m on m.model_id = r.model_id
        where line.usable < :depth
    )
    select model_id from line
    union select model_id from core.snapshot_markets
    union select model_id from core.championships where ended_at > now() - :days * interval '1 day'
    union select model_id from core.models where created_at > now() - :days * interval '1 day'
"""


def expire_payloads(
    connection: Connection, markets: Sequence[str], model_days: int, payload_days: int
) -> tuple[int, int]:
    """Returns how many files were removed, and their size before compression.

    Whatever their age, these stay: champions, their rollback targets, snapshots,
    held batches, and any payload that a foreign key insists on. Pages and networks expire elsewhere.
    """
    for market in markets:
        lock(connection, f"refresh {market}")  # no champion changes meanwhile
    kept = execute(connection, _PROTECTED_MODELS, depth=ROLLBACK_DEPTH, days=model_days).scalars().all()
    required = "".join(
        f" and not exists (select from {table} where {column} = p.sha256)"
        for table, column in _requirers(connection)
    )
    sizes = (
        execute(
            connection,
            f"""with model_files as (
                select unnest({_MODEL_FILES}) as sha256, model_id = any (:kept) as kept from core.models
            ), pulled as (  -- the next pull builds on these replies instead of fetching them again
                select payload_sha256 from core.batches
                where batch_id in (select batch_id from core.indicator_fetches)
                   or batch_id in (select max(batch_id) from core.batches
                                   where kind = 'indicators' and status = 'loaded' group by source)
            )
            delete from core.payloads p
            where kind not in ('page', 'geography')
              and stored_at < now() - interval '1 day' *
                  case when sha256 in (select sha256 from model_files) then :model_days else :payload_days end
              and not exists (select from model_files f where f.kept and f.sha256 = p.sha256)
              and not exists (select from core.market_state where strpos(state::text, p.sha256) > 0)
              and not exists (select from core.batches where status = 'held' and payload_sha256 = p.sha256)
              and not exists (select from pulled where payload_sha256 = p.sha256)
              {required}
            returning size_bytes""",
            kept=list(kept),
            model_days=model_days,
            payload_days=payload_days,
        )
        .scalars()
        .all()
    )
    return len(sizes), sum(sizes)


def expire_run_records(connection: Connection, days: int) -> None:
    for table, column in (("runs", "ended_at"), ("notifications", "created_at")):
        execute(
            connection,
            f"delete from core.{table} where {column} < now() - :days * interval '1 day'",
            days=days,
        )


def expire_checks(connection: Connection, days: int) -> None:
    """Remove the expectations that old batches met. Failures stay, and so do each source's latest batches."""
    execute(
        connection,
        """delete from core.checks where finding is null and batch_id in (
               select batch_id
               from (select *, rank() over (partition by kind, market, source order by batch_id desc)
                     from core.batches) b
               where rank > :kept and created_at < now() - :days * interval '1 day')""",
        days=days,
        kept=BATCHES_WITH_ALL_CHECKS,
    )


def _requirers(connection: Connection) -> list[tuple[str, str]]:
    """The columns whose foreign key forbids removing a payload."""
    rows = execute(
        connection,
        """select conrelid::regclass::text, quote_ident(attname)
           from pg_constraint join pg_attribute on attrelid = conrelid and attnum = conkey[1]
           where confrelid = 'core.payloads'::regclass and confdeltype in ('a', 'r')""",
    )
    return [(table, column) for table, column in rows]
