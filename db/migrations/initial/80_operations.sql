create table core.installation (
    only_row boolean primary key default true check (only_row),
    views_digest text,
    created_at timestamptz not null default now()
);
insert into core.installation default values;

-- One row a flow run, so that health can be told without a Prefect server.
create table core.runs (
    flow_run_id uuid primary key,
    flow text not null,
    name text not null,
    job text, -- the scheduled job whose work it does, even when started by hand
    outcome text check (outcome in ('completed', 'failed', 'crashed', 'stopped')),
    message text,
    started_at timestamptz not null default now(),
    ended_at timestamptz
);
create index on core.runs (job, started_at);
create index on core.runs (started_at) where outcome is null;

-- When something last happened: the scheduler's pulse, the last backup, the data a refresh was asked for.
create table core.marks (
    name text primary key,
    value text not null,
    marked_at timestamptz not null default now()
);
