-- Neighbourhoods and postcodes with their centres. The latest loaded batch that names a place speaks for it.
create table core.places (
    batch_id bigint not null references core.batches,
    name text not null,
    city text,
    lat double precision not null,
    lon double precision not null
);

-- The first spelling of each value, into which later ones are brought.
alter table core.market_attributes add levels text[] not null default '{}';
alter table core.markets add cities text[] not null default '{}';

-- Floor areas have been given in square feet so far, and a later file in square metres must not change that.
update core.markets set area_unit = 'sqft' where market = 'rent' and exists (select from core.listings);
