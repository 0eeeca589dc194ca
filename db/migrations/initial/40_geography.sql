-- A street network or a set of zones. Its content is archived as Arrow tables and never changes.
create table core.layers (
    layer_id bigint generated always as identity primary key,
    kind text not null check (kind in ('walk', 'drive', 'zones')),
    points_sha256 text not null references core.payloads,
    edges_sha256 text references core.payloads,
    batch_ids bigint[] not null,
    origin text not null,
    recipe jsonb, -- what a pull built it from, so that the next pull can tell that nothing changed
    credit text,
    summary jsonb not null,
    loaded_at timestamptz not null default clock_timestamp()
);

-- Retracting one of a layer's batches brings back the layer before it.
create view core.current_layers as
select distinct on (l.kind) l.*
from core.layers l
where not exists (select from core.batches b where b.batch_id = any (l.batch_ids) and b.status <> 'loaded')
order by l.kind, l.layer_id desc;

create table core.geography_versions (
    version_id bigint generated always as identity primary key,
    fingerprint text not null unique,
    walk_layer bigint references core.layers,
    drive_layer bigint references core.layers,
    zones_layer bigint not null references core.layers,
    definition jsonb not null,
    chosen_at timestamptz not null default clock_timestamp()
);

-- No foreign keys on the next three: they are written hundreds of thousands of rows at a time.
create table core.zone_names (
    layer_id bigint,
    position integer,
    zone_id text not null,
    county text,
    primary key (layer_id, position)
);

create table core.node_accessibility (
    version_id integer,
    node integer,
    walk boolean,
    variables real[] not null,
    primary key (version_id, walk, node)
);

-- Where a place meets the networks and zones. -1 means that none is near enough.
create table core.snapped_places (
    lat double precision,
    lon double precision,
    version_id integer,
    walk_node integer not null,
    drive_node integer not null,
    zone integer not null,
    off_network boolean not null,
    primary key (version_id, lat, lon)
);

-- The version that analytics.rent_features shows, and the names of the values in each node's array.
create table core.shown_geography (
    only_row boolean primary key default true check (only_row),
    version_id bigint not null references core.geography_versions,
    walk_variables text[] not null,
    drive_variables text[] not null
);
