-- Analysts' own views. Migrations never touch what is in it.
create schema if not exists sandbox;

create table core.analyst_access (
    only_row boolean primary key default true check (only_row),
    database text not null, -- differs from the current one in a copy
    reader_password text not null
);

create table core.logins (
    name text primary key,
    verifier text not null,
    created_at timestamptz not null default now(),
    revoked_at timestamptz
);

-- The one table that analysts write to. They give the terms; a refresh fills in the rest.
create table analytics.requests (
    request_id bigint generated always as identity primary key,
    market text not null constraint market_is_rent_or_water check (market in ('rent', 'water')),
    reference text,
    priced_on date constraint priced_on_is_a_plausible_date check (priced_on between '1900-01-01' and '2200-01-01'),
    lat double precision constraint lat_is_a_latitude check (lat between -90 and 90),
    lon double precision constraint lon_is_a_longitude check (lon between -180 and 180),
    sqft double precision constraint sqft_is_positive check (sqft between 1 and 1e6),
    bedrooms real constraint bedrooms_is_a_count check (bedrooms between 0 and 100),
    bathrooms real constraint bathrooms_is_a_count check (bathrooms between 0 and 100),
    region text,
    direction text,
    duration_years double precision
        constraint duration_years_is_positive_or_null_for_a_sale check (duration_years between 0.001 and 1000),
    quantity double precision constraint quantity_is_positive check (quantity between 1e-6 and 1e12),
    committed_quantity double precision
        constraint committed_quantity_is_positive check (committed_quantity between 1e-6 and 1e15),
    attributes jsonb not null default '{}'
        constraint attributes_is_a_short_object
        check (jsonb_typeof(attributes) = 'object' and length(attributes::text) <= 1000),
    requested_by text not null default session_user,
    requested_at timestamptz not null default now(),
    predicted double precision,
    predicted_low double precision,
    predicted_high double precision,
    predicted_total double precision,
    out_of_range boolean,
    support integer,
    note text,
    model_id bigint,
    answered_at timestamptz,
    constraint rent_needs_lat_lon_and_sqft check (market <> 'rent' or num_nulls(lat, lon, sqft) = 0),
    constraint water_needs_region_and_quantity check (market <> 'water' or num_nulls(region, quantity) = 0)
);
create index on analytics.requests (market) where answered_at is null;
