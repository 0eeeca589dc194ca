"""The stored series and their revisions."""

import pandas as pd
from sqlalchemy import Connection, Engine

from db.archive import load_bytes
from db.engine import execute
from db.frames import copy_frame, read_frame
from ingest.indicators.catalog import OWN_SOURCE, SERIES
from ingest.indicators.history import MIN_PAST
from ingest.indicators.registry import source_named

KIND = "indicators"
PROPERTIES = ["frequency", "is_index", "max_age_days", "due_after_days"]


def stored_series(connection: Connection, source: str) -> pd.DataFrame:
    """Frequency, unit and lowest value of the series that have values, by indicator and region."""
    return read_frame(
        connection,
        """select indicator, region, frequency, unit,
                  (select min(value) from core.indicator_revisions r
                   where r.series_id = s.series_id) as lowest
           from core.indicator_series s
           cross join lateral (
               select unit from core.indicator_revisions r where r.series_id = s.series_id
               order by period desc, revision_id desc limit 1
           ) newest
           where source = :source""",
        source=source,
    ).set_index(SERIES)


def stored_values(connection: Connection, source: str, indicators: list[str]) -> pd.DataFrame:
    """The newest revision of each period; its value is NaN if it was withdrawn."""
    return read_frame(
        connection,
        """select distinct on (series_id, period) indicator, region, period, value, unit, available_on, part
           from core.indicator_revisions
           where source = :source and indicator = any (cast(:indicators as text[]))
           order by series_id, period, revision_id desc""",
        source=source,
        indicators=indicators,
    )


def with_habits(connection: Connection, source: str, stored: pd.DataFrame) -> pd.DataFrame:
    """Add how far each series was typically revised, and how many regions a batch typically extended."""
    habits = read_frame(
        connection,
        """with versions as (
               select indicator, region, batch_id, value, lag(value) over by_period as was
               from core.indicator_revisions
               where source = :source and indicator = any (cast(:indicators as text[]))
               window by_period as (partition by series_id, period order by revision_id)
           )
           select * from (
               select indicator, region,
                      percentile_cont(0.5) within group (order by abs(value / nullif(was, 0) - 1))
                          filter (where was is not null) as usual_revision,
                      count(was) as revisions
               from versions group by 1, 2
           ) revised join (
               select indicator, percentile_disc(0.5) within group (order by regions) as usual_regions
               from (select indicator, count(distinct region) as regions from versions
                     where was is null group by indicator, batch_id) batches
               group by 1
           ) extended using (indicator)""",
        source=source,
        indicators=stored["indicator"].unique().tolist(),
    )
    habits["usual_revision"] = habits["usual_revision"].where(habits.pop("revisions") >= MIN_PAST)
    return stored.merge(habits, "left")


def save_series(connection: Connection, source: str, rows: pd.DataFrame, part: str | None) -> pd.Series:
    """Create or update the series that `rows` belong to. Returns their ids, by indicator and region."""
    series = rows.drop_duplicates(SERIES, keep="last")[[*SERIES, *PROPERTIES]]
    saved = execute(
        connection,
        """insert into core.indicator_series as s
               (source, indicator, region, frequency, is_index, max_age_days, due_after_days, part)
           select :source, r.*, :part from json_to_recordset(cast(:series as json)) as r (
               indicator text, region text, frequency text, is_index boolean, age numeric, due numeric)
           on conflict (source, indicator, region) do update
           set frequency = excluded.frequency, is_index = excluded.is_index,
               max_age_days = excluded.max_age_days, due_after_days = excluded.due_after_days,
               part = coalesce(excluded.part, s.part)
           returning indicator, region, series_id""",
        source=source,
        part=part,
        series=series.rename(columns={"max_age_days": "age", "due_after_days": "due"}).to_json(
            orient="records"
        ),
    )
    return pd.DataFrame(saved.all(), columns=[*SERIES, "series_id"]).set_index(SERIES)["series_id"]


def append_revisions(
    connection: Connection, revisions: pd.DataFrame, series_ids: pd.Series, batch_id: int
) -> None:
    rows = (
        revisions.join(series_ids, on=SERIES).sort_values(["series_id", "period"]).assign(batch_id=batch_id)
    )
    columns = ["series_id", "period", "value", "unit", "note", "available_on", "batch_id"]
    copy_frame(connection, "core.indicator_values", rows[columns])


def record_success(connection: Connection, source: str) -> None:
    execute(
        connection,
        """insert into core.indicator_sources (source, discontinued, last_success_at)
           values (:source, :discontinued, now())
           on conflict (source) do update set last_success_at = now()""",
        source=source,
        discontinued=source != OWN_SOURCE and source_named(source).has_ended,
    )


def clear_held_error(connection: Connection, source: str, batch_id: int) -> None:
    """Take a released batch out of the last pull's faults, of which each is a line."""
    execute(
        connection,
        r"""update core.indicator_sources
            set last_error = nullif(trim(E'\n' from regexp_replace(last_error, :line, '', 'n')), '')
            where source = :source""",
        source=source,
        line=f"^.*: batch {batch_id} is held.*$\n?",
    )


def last_payload(engine: Engine, source: str) -> bytes | None:
    """That of the source's newest loaded batch, unless it has expired."""
    with engine.connect() as connection:
        sha256 = execute(
            connection,
            """select payload_sha256 from core.batches
               where (kind, source, status) = (:kind, :source, 'loaded') order by batch_id desc limit 1""",
            kind=KIND,
            source=source,
        ).scalar()
        return load_bytes(connection, sha256) if sha256 else None
