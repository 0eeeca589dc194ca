create table core.batches (
    batch_id bigint generated always as identity primary key,
    kind text not null,
    source text not null,
    origin text not null, -- the file's name or the page's address
    payload_sha256 text references core.payloads on delete set null,
    options jsonb not null default '{}',
    status text not null check (status in ('loaded', 'failed', 'held', 'retracted')),
    message text,
    rows_read integer not null default 0,
    rows_loaded integer not null default 0,
    rows_duplicate integer not null default 0,
    rows_quarantined integer not null default 0,
    created_at timestamptz not null default now(),
    check (rows_read = rows_loaded + rows_duplicate + rows_quarantined)
);

create table core.quarantine (
    quarantine_id bigint generated always as identity primary key,
    batch_id bigint not null references core.batches,
    source_row integer not null,
    reason text not null,
    raw jsonb not null
);
create index on core.quarantine (batch_id);
