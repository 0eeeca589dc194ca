create table core.areas (
    name text primary key,
    batch_id bigint not null references core.batches,
    boundary json not null,
    lat double precision not null,
    lon double precision not null
);

-- The quarters whose rows changed since they were summarised. Not unique, so that loads never wait here.
create table core.touched_quarters (
    market text not null,
    quarter date not null
);

create function core.touch_quarters() returns trigger language plpgsql as $$
begin
    execute format(
        $sql$ insert into core.touched_quarters
              select distinct %L, date_trunc('quarter', day::timestamp)::date
              from (select distinct %I as day from changed) days $sql$,
        tg_argv[0], tg_argv[1]);
    return null;
end $$;

-- An update touches the quarter that a row leaves as well as the one it enters.
create trigger touch_inserted after insert on core.listings referencing new table as changed
    for each statement execute function core.touch_quarters('rent', 'posted_on');
create trigger touch_entered after update on core.listings referencing new table as changed
    for each statement execute function core.touch_quarters('rent', 'posted_on');
create trigger touch_left after update on core.listings referencing old table as changed
    for each statement execute function core.touch_quarters('rent', 'posted_on');
create trigger touch_inserted after insert on core.trades referencing new table as changed
    for each statement execute function core.touch_quarters('water', 'traded_on');
create trigger touch_entered after update on core.trades referencing new table as changed
    for each statement execute function core.touch_quarters('water', 'traded_on');
create trigger touch_left after update on core.trades referencing old table as changed
    for each statement execute function core.touch_quarters('water', 'traded_on');

create table core.quarters (
    market text not null,
    quarter date not null,
    recipe text not null, -- the zones and areas that it was summarised with
    observations integer not null,
    last_on date not null,
    compared_with date,
    primary key (market, quarter)
);

-- `kind` is the bedrooms or the duration class. '(all)' in it or in `area` marks a total.
create table core.quarter_cells (
    market text not null,
    quarter date not null,
    area text not null,
    kind text not null,
    observations integer not null,
    first_on date not null,
    last_on date not null,
    matched integer,
    change double precision,
    change_low double precision,
    change_high double precision,
    chained double precision, -- the changes multiplied, from 1 in the quarter chain_start
    chain_start date,
    listings integer,
    median_price double precision,
    median_per_sqft double precision,
    lat double precision,
    lon double precision,
    county text,
    primary key (market, quarter, area, kind),
    foreign key (market, quarter) references core.quarters on delete cascade
);

-- Squares of 0.005 degrees, for finding comparables.
create function core.square(lat double precision, lon double precision) returns integer
language sql immutable parallel safe
return floor(lat * 200)::integer * 100000 + floor(lon * 200)::integer;
create index listings_by_square on core.listings (core.square(lat, lon), posted_on, sqft);
create index trades_by_region on core.trades (region, traded_on, trade_id);

-- The frozen rows are in a schema of the snapshot's own, which no migration touches.
create table core.snapshots (
    schema_name text primary key,
    name text not null,
    note text,
    taken_by text not null,
    taken_on date not null,
    discount_rate double precision not null, -- which decides the committed quantity of a proposed trade
    taken_at timestamptz not null default now()
);

-- These references keep the model and its evidence from retention.
create table core.snapshot_markets (
    schema_name text references core.snapshots on delete cascade,
    market text,
    model_id bigint not null references core.models,
    evidence_sha256 text not null references core.payloads,
    primary key (schema_name, market)
);
