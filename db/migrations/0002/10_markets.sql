-- Every market that has been declared. A row outlives its section of pricegrove.toml, as its data does.
create table core.markets (
    market text primary key,
    kind text not null,
    currency text, -- null until a setting or a file has named it
    area_unit text -- in which outputs give floor area; it is stored in square feet
);
insert into core.markets (market, kind) values ('rent', 'rentals'), ('water', 'water');

-- The columns of its files that a market keeps as predictors.
create table core.market_attributes (
    market text not null,
    name text not null, -- its key in a listing's attributes
    header text not null, -- as it was first spelt in a file
    type text not null check (type in ('number', 'yes_no', 'category', 'list')),
    primary key (market, name)
);

alter table core.batches add market text; -- null for indicators and geography, which all markets share
update core.batches set market = case kind when 'listings' then 'rent' when 'trades' then 'water' end;

alter table core.listings
    add market text not null default 'rent',
    alter sqft drop not null,
    add rooms real,
    add unit_id text collate "C",
    add building_id text collate "C",
    add place text, -- the neighbourhood or postcode, whose centre lat and lon are if is_coarse
    add is_coarse boolean not null default false,
    add city text,
    add attributes jsonb not null default '{}';

alter table core.trades add market text not null default 'water';
alter table core.rent_quotes
    add market text not null default 'rent',
    drop constraint rent_quotes_pkey,
    add primary key (zone_id, bedrooms, market);
alter table core.water_quotes add market text not null default 'water';

alter table core.reigns rename to championships;
alter table core.championships rename reign_id to championship_id;
