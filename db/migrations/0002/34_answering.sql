alter table analytics.requests
    add explain boolean not null default false,
    add base_price double precision,
    add effects jsonb;

-- Each login's waiting requests in order, so that finding whose turn it is never reads through a flood.
drop index analytics.requests_market_idx;
create index requests_waiting on analytics.requests (market, requested_by, request_id) where answered_at is null;

-- A whole table or quote that a connected client waits for. It is removed when the answer is collected.
create unlogged table core.client_requests (
    request_id bigint generated always as identity primary key,
    kind text not null,
    market text not null,
    arguments jsonb not null,
    content bytea not null,
    requested_by text not null default session_user,
    session_pid integer not null default pg_backend_pid(),
    requested_at timestamptz not null default now(),
    is_started boolean not null default false,
    outcome json, -- null while it waits; not jsonb, which refuses some characters that an error may quote
    answer bytea
);
