-- A row is pending until both marks have passed it, so accepting a million rows updates only this one.
create table core.screened (
    market text primary key,
    revision bigint not null,
    known_through date not null
);

-- Rows that wait for an operator. A market's single wild rows share one hold, whose grouping is 'row'.
create table core.holds (
    hold_id bigint generated always as identity primary key,
    market text not null,
    grouping text not null, -- what the rows have in common: file, source, day, place and so on
    label text not null, -- which file, source, day or place
    sources text[] not null,
    shift double precision, -- their typical log price less the expected one
    threshold double precision, -- the residual beyond which later rows of the group join the hold
    reason text not null,
    likely_cause text,
    opened_at timestamptz not null default now(),
    outcome text check (outcome in ('released', 'retracted', 'corrected')),
    settled_at timestamptz
);

create table core.held_rows (
    observation_id bigint not null,
    market text not null,
    hold_id bigint not null references core.holds,
    expected double precision,
    released boolean not null default false,
    released_revision bigint, -- the version of the row that the operator vouched for
    primary key (observation_id, market)
);
create index on core.held_rows (hold_id);

-- True of a row that could be read, and was refused for lying beyond a limit such as the lowest rent.
alter table core.quarantine add implausible boolean not null default false;

-- Rows that were waiting behind a held publication stay pending. All others are accepted.
insert into core.screened
select market,
       case when is_held then (state ->> 'revision')::bigint else loaded.revision end,
       case when is_held then (state ->> 'known_through')::date else loaded.known_through end
from (
    select market, max(revision) as revision, max(known_on) as known_through from core.listings group by market
    union all
    select market, max(revision), max(known_on) from core.trades group by market
) loaded
left join core.market_state using (market),
lateral (
    select state is not null and exists (
        select from core.incidents where key = market || ' publication held' and closed_at is null
    ) as is_held
) held;

-- The screen takes the reference panel's place, and opens a hold for the waiting rows if they deserve one.
update core.incidents set closed_at = now()
where closed_at is null and (key like '% publication held' or key like '% promotion held');
update core.market_state
set state = state - 'panel_sha256' - 'panel_readings'
    || case when (state #>> '{contest,winner_held}')::boolean then '{"contest": null}'::jsonb else '{}' end;
