create schema if not exists analytics;

-- The settings last read from pricegrove.toml, so that a worker needs only the database's address.
create table core.settings (
    only_row boolean primary key default true check (only_row),
    document json not null,
    stored_at timestamptz not null default now()
);

create table core.payloads (
    sha256 text primary key,
    kind text not null,
    size_bytes bigint not null,
    stored_at timestamptz not null default now()
);

create table core.payload_chunks (
    sha256 text references core.payloads on delete cascade,
    position integer,
    data bytea not null,
    primary key (sha256, position)
);
alter table core.payload_chunks alter data set storage external; -- already compressed

create table core.incidents (
    incident_id bigint generated always as identity primary key,
    key text not null,
    message text not null,
    opened_at timestamptz not null default now(),
    closed_at timestamptz
);
create unique index on core.incidents (key) where closed_at is null;

create table core.notifications (
    notification_id bigint generated always as identity primary key,
    kind text not null,
    message text not null,
    created_at timestamptz not null default now(),
    sent_at timestamptz
);

create table core.actions (
    action_id bigint generated always as identity primary key,
    action text not null,
    target text not null,
    who text not null,
    why text not null,
    acted_at timestamptz not null default now()
);
