create table core.indicator_series (
    series_id integer generated always as identity primary key,
    source text not null,
    indicator text not null,
    region text not null,
    frequency text not null check (frequency in ('day', 'week', 'month', 'quarter', 'year')),
    is_index boolean not null, -- may be rebased, so models see only its ratios
    max_age_days integer not null, -- after the period's end, beyond which models treat a value as missing
    due_after_days integer, -- after the newest period's start; null if no more is expected
    part text, -- what `pull` fetches it from; null if it was only ever imported
    unique (source, indicator, region)
);

-- Append only: a change is a new row, and a null value withdraws the period.
create table core.indicator_values (
    revision_id bigint generated always as identity,
    series_id integer not null references core.indicator_series,
    period date not null,
    value double precision,
    unit text not null,
    note text,
    available_on date not null,
    batch_id bigint not null references core.batches,
    primary key (series_id, period, revision_id)
);

create view core.indicator_revisions as
select s.*, revision_id, period, value, unit, note, available_on, batch_id
from core.indicator_series s
join core.indicator_values using (series_id)
where batch_id in (select batch_id from core.batches where status = 'loaded');

create table core.indicator_sources (
    source text primary key,
    pulled boolean not null default false,
    discontinued boolean not null default false,
    last_attempt_at timestamptz,
    last_success_at timestamptz,
    last_error text
);

-- The last fetch of each part, so that the next one can be conditional.
create table core.indicator_fetches (
    source text,
    part text,
    request text not null, -- address and states: an answer to another request says nothing of this one
    validators jsonb not null,
    batch_id bigint not null references core.batches,
    fetched_on date not null,
    primary key (source, part)
);

-- A held batch as parsed, ready to be released.
create table core.indicator_holds (
    batch_id bigint primary key references core.batches,
    parquet bytea not null
);
