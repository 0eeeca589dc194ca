alter table core.batches
    add ids_count_rows boolean not null default false, -- its ids only number its rows
    add duplicates_unrecorded boolean not null default false, -- until they are recalled from the archive
    add replay_reason text; -- rows quarantined for this no longer would be, and the next refresh loads them

alter table core.listings
    add date_precision text not null default 'day' check (date_precision in ('day', 'month', 'year')),
    add is_contract boolean not null default false; -- a signed contract, and so a dwelling of its own
create index on core.listings (unit_id) where unit_id is not null;
create index on core.listings (building_id) where building_id is not null;
drop index core.listings_known_on_idx1;

-- What one batch said of one row. A row that has no sighting has been seen once, as it is stored.
-- The table of listings grows out of the one that held only later prices, so that views on it survive.
create temp table seen_prices on commit drop as select * from core.listing_sightings;
delete from core.listing_sightings;
alter table core.listing_sightings rename seen_on to known_on;
alter table core.listing_sightings
    drop constraint listing_sightings_pkey,
    add sighting_id bigint generated always as identity,
    add source_row integer,
    add replaced_by bigint[] not null default '{}', -- corrections, any of which ends it while it stands
    add retracted boolean not null default false, -- apart from its batch, as one of a hold
    add source_id text collate "C",
    add repost_of text collate "C",
    add unit_id text collate "C",
    add building_id text collate "C",
    add posted_on date not null,
    add date_precision text not null,
    add lat double precision not null,
    add lon double precision not null,
    add sqft double precision,
    add bedrooms real,
    add bathrooms real,
    add rooms real,
    add place text,
    add city text,
    add is_coarse boolean not null default false,
    add is_contract boolean not null default false,
    add attributes jsonb not null default '{}',
    add place_key bigint;

create table core.trade_sightings (
    sighting_id bigint generated always as identity,
    trade_id bigint not null,
    batch_id bigint not null,
    source_row integer,
    replaced_by bigint[] not null default '{}',
    retracted boolean not null default false,
    source_id text,
    traded_on date not null,
    date_precision text not null,
    known_on date not null,
    region text not null,
    direction text,
    duration_years double precision,
    quantity double precision not null,
    committed_quantity double precision not null,
    price double precision not null,
    attributes jsonb not null,
    unit text,
    currency text
);

-- The rest rebuilds sightings from what revision 0001 kept: rows, their versions, and later prices.
update core.listings set date_precision = case when known_on - posted_on > 31 then 'year' else 'month' end
where extract(day from posted_on) = 1
  and (known_on + 1 = posted_on + interval '1 month'
       or (extract(month from posted_on) = 1 and known_on + 1 = posted_on + interval '1 year'));

-- A sheet that replaces a correction also replaces what that one did.
with recursive replaced (batch_id, earlier) as (
    select batch_id, unnest(replaces) from core.batches
    union
    select r.batch_id, unnest(b.replaces) from replaced r join core.batches b on b.batch_id = r.earlier
)
update core.batches b set replaces = array(select earlier from replaced r where r.batch_id = b.batch_id order by 1)
where replaces is not null;

create temp table changes on commit drop as
select v.* from core.row_versions v join core.batches b using (batch_id)
where b.status <> 'retracted' or exists (
    select from core.batches later where later.status = 'loaded' and b.batch_id = any (later.replaces)
);
create index on changes (row_id);

create temp table seen on commit drop as
with eventful as (
    select batch_id from core.batches where status = 'retracted' union select unnest(replaces) from core.batches
), stored as (
    select 'listings' as kind, listing_id as row_id, batch_id, to_jsonb(l) as content from core.listings l
    where batch_id in (select * from eventful) or listing_id in (select listing_id from seen_prices)
    union all
    select 'trades', trade_id, batch_id, to_jsonb(t) from core.trades t where batch_id in (select * from eventful)
)
select kind, row_id, batch_id, content, 0::bigint as version_id from stored s
where not exists (select from changes c where (c.kind, c.row_id) = (s.kind, s.row_id))
union all (
    select distinct on (kind, row_id) kind, row_id, (before ->> 'batch_id')::bigint, before, 0
    from changes order by kind, row_id, version_id
)
union all
select kind, row_id, batch_id,
       case when (after ->> 'batch_id')::bigint = batch_id then after else after - 'source_row' end, version_id
from changes where change <> 'withdrawn';

-- A corrected sheet had every row of the earlier sheets that it neither changed nor withdrew.
insert into seen
select distinct on (s.kind, s.row_id, b.batch_id) s.kind, s.row_id, b.batch_id, content - 'source_row', s.version_id
from seen s
join core.batches b on s.batch_id = any (b.replaces) and b.status = 'loaded'
where coalesce(content ->> 'retraction', 'row') = 'row' and not exists (
    select from changes c
    where (c.kind, c.row_id) = (s.kind, s.row_id) and c.version_id > s.version_id and c.batch_id <= b.batch_id
      and c.change <> 'completed'
)
order by s.kind, s.row_id, b.batch_id, s.version_id desc;

-- A file that gave a post another price or date had that post. A crawl's changes are in offer_changes.
insert into seen
select 'listings', listing_id, p.batch_id,
       to_jsonb(l) - 'source_row' || jsonb_build_object(
           'known_on', p.seen_on, 'price', p.price,
           'posted_on', case when l.posted_on = l.known_on then p.seen_on else l.posted_on end
       ),
       0
from seen_prices p
join core.listings l using (listing_id)
where (not l.retracted or l.retraction = 'row') and not exists (
    select from core.offer_changes c
    where (c.source, c.source_id, c.changed_on, c.new_rent) = (l.source, l.source_id, p.seen_on, p.price)
);

create temp table dated_sightings on commit drop as
select s.*, array(
           select batch_id from core.batches b where s.batch_id = any (b.replaces)
           union
           select batch_id from changes c
           where (c.kind, c.row_id) = (s.kind, s.row_id) and c.version_id > s.version_id
             and c.batch_id > s.batch_id and c.change <> 'completed'
       ) as replaced_by
from seen s;

insert into core.listing_sightings (
    listing_id, batch_id, source_row, replaced_by, source_id, repost_of, posted_on, date_precision, known_on,
    lat, lon, price, sqft, bedrooms, bathrooms, place_key
)
select row_id, s.batch_id, was.source_row, replaced_by, was.source_id, was.repost_of, was.posted_on,
       l.date_precision, was.known_on, was.lat, was.lon, was.price, was.sqft, was.bedrooms, was.bathrooms,
       was.place_key
from dated_sightings s
join core.listings l on l.listing_id = s.row_id,
jsonb_populate_record(null::core.listings, content) was
where kind = 'listings';

insert into core.trade_sightings (
    trade_id, batch_id, source_row, replaced_by, source_id, traded_on, date_precision, known_on, region, direction,
    duration_years, quantity, committed_quantity, price, attributes, unit, currency
)
select row_id, s.batch_id, source_row, replaced_by, source_id, traded_on, date_precision, known_on, region,
       direction, duration_years, quantity, committed_quantity, price, attributes, unit, currency
from dated_sightings s, jsonb_populate_record(null::core.trades, content)
where kind = 'trades';

drop table seen_prices, changes, seen, dated_sightings;
create index on core.listing_sightings (listing_id);
create index on core.listing_sightings (batch_id);
create index on core.listing_sightings (known_on) where retracted;
create index on core.trade_sightings (known_on) where retracted;
create index on core.trade_sightings (trade_id);
create index on core.trade_sightings (batch_id);

update core.batches b set duplicates_unrecorded = true
where market is not null and status = 'loaded' and rows_duplicate > 0
  and source not in (select source from core.offers);

update core.batches b set replay_reason = 'no floor area (sqft)'
where kind = 'listings'
  and batch_id in (select batch_id from core.quarantine where reason = 'no floor area (sqft)')
  -- Not a failed reading of a file that was then imported with other options.
  and not (status = 'failed' and exists (
      select from core.batches again
      where (again.source, again.payload_sha256) = (b.source, b.payload_sha256) and again.batch_id > b.batch_id
        and again.rows_read > 0
  ));
