create table core.scenarios (
    scenario_id bigint generated always as identity primary key,
    name text not null unique,
    market text not null,
    model_id bigint not null,
    priced_on date not null,
    changes text not null,
    reading jsonb not null, -- the options with which its files are read
    made_by text not null,
    made_at timestamptz not null default now()
);

-- What it is run again from.
create table core.scenario_files (
    scenario_id bigint references core.scenarios on delete cascade,
    position integer,
    layer text not null check (layer in ('walk', 'drive', 'zones')),
    file_name text not null,
    payload_sha256 text not null references core.payloads,
    primary key (scenario_id, position)
);

-- No foreign key: it is written hundreds of thousands of rows at a time.
create table core.scenario_quotes (
    scenario_id bigint,
    zone_id text,
    bedrooms integer,
    county text,
    lat double precision not null,
    lon double precision not null,
    sqft double precision not null,
    predicted double precision,
    change double precision not null,
    change_low double precision not null,
    change_high double precision not null,
    extrapolated boolean not null,
    has_homes boolean,
    is_fallback boolean not null,
    note text,
    primary key (scenario_id, zone_id, bedrooms)
);
