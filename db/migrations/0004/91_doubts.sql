-- Each quarter's accepted rows are counted by source, area and day, in an Arrow file.
create table core.tallies (
    market text,
    quarter date,
    counts bytea not null,
    primary key (market, quarter)
);

-- `doubts` is a hash of the held and missing rows that the quarter's figures were tried against. With no recipe,
-- the next refresh summarises every quarter again.
alter table core.quarters add doubts text not null default '', add is_over boolean not null default false;
update core.quarters q set recipe = '', is_over = quarter + interval '3 months' - interval '1 day'
    <= (select max(last_on) from core.quarters m where m.market = q.market);
alter table core.quarters drop last_on;

alter table core.quarter_cells
    add spread double precision, -- This is the standard deviation of the log prices.
    add doubt text, -- This says which absent rows could move the figures.
    add change_if_released double precision,
    add chained_if_released double precision,
    add has_unusual_mix boolean not null default false;

-- The dates for which a source, or a part of it, has no accepted rows though some were due.
create table core.gaps (
    market text not null,
    source text not null,
    level text not null,
    part text not null,
    first_on date not null,
    last_on date not null,
    rows double precision not null,
    is_open boolean not null,
    status text not null
);

-- What a price says of held rows and stopped sources.
alter table core.rent_quotes add caution text;
alter table core.water_quotes add caution text;
alter table core.snapshot_markets add cautions jsonb not null default '[]';

-- This is the address of the hold's page within the UI.
alter table core.holds add page text;
