create table core.models (
    model_id bigint generated always as identity primary key,
    market text not null,
    estimator text not null,
    trained_through date not null,
    holdout_from date not null,
    training_rows integer not null,
    last_observation_id bigint not null, -- rows loaded later are not in it, whatever their date
    batch_ids bigint[] not null,
    geography_version bigint,
    record jsonb not null, -- features, settings, seed, data digest and library versions
    -- Retention may remove these four; the row stays for the ledger.
    outline_sha256 text references core.payloads on delete set null,
    model_sha256 text references core.payloads on delete set null,
    matrix_sha256 text references core.payloads on delete set null,
    reference_sha256 text references core.payloads on delete set null,
    rebuilt_from bigint references core.models,
    created_at timestamptz not null default now()
);

-- One row a reign. Rollback returns to the reign named by restores_to.
create table core.reigns (
    reign_id bigint generated always as identity primary key,
    market text not null,
    model_id bigint not null references core.models,
    restores_to bigint references core.reigns,
    promoted_at timestamptz not null default clock_timestamp(),
    ended_at timestamptz
);
create unique index one_champion_a_market on core.reigns (market) where ended_at is null;

create table core.promotions (
    promotion_id bigint generated always as identity primary key,
    market text not null,
    decided_at timestamptz not null default clock_timestamp(),
    decision text not null check (decision in ('promoted', 'kept', 'rolled_back')),
    reason text not null,
    champion_id bigint references core.models,
    challenger_id bigint references core.models,
    holdout_rows integer,
    holdout_from date,
    champion_error double precision,
    challenger_error double precision,
    gain_lower_bound double precision,
    clusters integer,
    undecidable boolean not null default false
);

-- What the last publication and the last contest saw, from which the next refresh knows what is new.
create table core.market_state (
    market text primary key,
    state jsonb not null default '{}',
    published_at timestamptz
);

create table core.model_metrics (
    model_id bigint not null references core.models,
    split text not null,
    segment text not null,
    metric text not null,
    value double precision,
    primary key (model_id, split, segment, metric)
);

create table core.model_importance (
    model_id bigint not null references core.models,
    feature text not null,
    importance double precision not null,
    primary key (model_id, feature)
);

-- No foreign keys on the prediction tables: they are written millions of rows at a time.
create table core.predictions (
    observation_id bigint not null,
    model_id bigint not null,
    predicted double precision not null,
    low double precision,
    high double precision,
    published_at timestamptz not null default now(),
    out_of_range boolean not null,
    market text not null,
    split text not null,
    county text,
    zone_id text,
    primary key (observation_id, market)
);
create index on core.predictions (zone_id) where zone_id is not null;

-- A prediction moves here when it is first replaced.
create table core.replaced_predictions (
    like core.predictions,
    primary key (observation_id, market)
);

create table core.set_aside (
    market text not null,
    observation_id bigint not null,
    reason text not null,
    primary key (observation_id, market)
);

create table core.rent_quotes (
    zone_id text not null,
    county text,
    lat double precision not null,
    lon double precision not null,
    bedrooms integer not null,
    sqft double precision not null,
    priced_on date not null,
    predicted double precision,
    low double precision,
    high double precision,
    out_of_range boolean,
    support integer,
    model_id bigint not null,
    primary key (zone_id, bedrooms)
);

create table core.water_quotes (
    region text not null,
    direction text,
    duration_class text not null,
    duration_years double precision,
    attributes jsonb not null,
    quantity double precision not null,
    priced_on date not null,
    predicted double precision,
    low double precision,
    high double precision,
    out_of_range boolean,
    support integer,
    support_age_days integer,
    note text,
    model_id bigint not null
);
