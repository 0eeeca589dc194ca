"""Quarantined rows lose the columns that were never read, and analysts see only what an import would keep."""

import re

from sqlalchemy import Connection

from common.shown_cells import SURPLUS, ShownCells, without_private_cells
from db.engine import execute, run_script, to_json

ROWS_AT_A_TIME = 10_000
# Earlier releases quoted the beginning of an attribute's first unreadable cell, whatever it held.
EXAMPLE = re.compile(r", such as .*,(?= are not usable, and count as missing)")


def upgrade(connection: Connection) -> None:
    run_script(connection, "alter table core.quarantine add shown jsonb not null default '{}'")
    sql = """select batch_id, case when kind in ('listings', 'trades') then layout end from core.batches
             where batch_id in (select batch_id from core.quarantine)"""
    for batch_id, layout in execute(connection, sql).all():
        _hide_cells(connection, batch_id, layout)
    sql = "select format('%I.batches', schema_name) from core.snapshots"
    for table in ("core.batches", "core.incidents", *execute(connection, sql).scalars()):
        _hide_quotes(connection, table)


def _hide_cells(connection: Connection, batch_id: int, layout: dict | None) -> None:
    rule = ShownCells() if layout is None else ShownCells.of(layout)
    last = 0
    while rows := execute(
        connection,
        """select quarantine_id, raw, reason from core.quarantine
           where batch_id = :batch_id and quarantine_id > :last order by 1 limit :limit""",
        batch_id=batch_id,
        last=last,
        limit=ROWS_AT_A_TIME,
    ).all():
        shown, reasons = zip(*(rule.row(row.raw, row.reason) for row in rows), strict=True)
        execute(
            connection,
            """update core.quarantine q set shown = new.shown, reason = new.reason, raw = q.raw - array(
                   select header from jsonb_object_keys(q.raw) header
                   where header <> all (cast(:read as text[]))
               )
               from unnest(:ids, cast(:shown as jsonb[]), :reasons) new (quarantine_id, shown, reason)
               where q.quarantine_id = new.quarantine_id""",
            ids=[row.quarantine_id for row in rows],
            shown=list(map(to_json, shown)),
            reasons=list(reasons),
            read=_columns_read(layout),
        )
        last = rows[-1].quarantine_id


def _columns_read(layout: dict | None) -> list[str] | None:
    """The headers that `replay` needs. None keeps them all."""
    if not layout:
        return None
    attributes = (column.get("header") for column in layout.get("attribute_columns", {}).values())
    return [SURPLUS, *layout.get("columns", {}).values(), *filter(None, attributes)]


def _hide_quotes(connection: Connection, table: str) -> None:
    sql = f"""select distinct message from {table} where message ~ '[''"]'"""
    for message in execute(connection, sql).scalars().all():
        hidden = "\n".join(map(without_private_cells, EXAMPLE.sub("", message).split("\n")))
        if hidden != message:
            execute(
                connection, f"update {table} set message = :new where message = :old", new=hidden, old=message
            )
