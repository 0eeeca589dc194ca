create table core.batches (
    batch_id bigint generated always as identity primary key,
    kind text not null,
    source text not null,
    origin text not null, -- the file's name or the page's address
    payload_sha256 text references core.payloads on delete set null,
    options jsonb not null default '{}', -- as the operator gave them
    layout jsonb not null default '{}', -- as they were settled for this file
    corrects text, -- of a corrected sheet, the name under which the sheet first came
    replaces bigint[], -- and the batches that it takes the place of
    status text not null check (status in ('loaded', 'failed', 'held', 'retracted')),
    message text,
    rows_read integer not null default 0,
    rows_loaded integer not null default 0,
    rows_duplicate integer not null default 0,
    rows_quarantined integer not null default 0,
    rows_changed integer not null default 0,
    created_at timestamptz not null default now(),
    retracted_at timestamptz,
    check (rows_read = rows_loaded + rows_duplicate + rows_quarantined)
);
create index on core.batches (payload_sha256);

create table core.quarantine (
    quarantine_id bigint generated always as identity primary key,
    batch_id bigint not null references core.batches,
    source_row integer not null,
    reason text not null,
    raw jsonb not null
);
create index on core.quarantine (batch_id);

-- A listing or trade as it was before a later batch changed or withdrew it, and as it became.
create table core.row_versions (
    version_id bigint generated always as identity primary key,
    kind text not null,
    row_id bigint not null,
    batch_id bigint not null references core.batches,
    change text not null check (change in ('completed', 'corrected', 'withdrawn')),
    before jsonb not null,
    after jsonb not null
);
create index on core.row_versions (batch_id);
create index on core.row_versions (row_id);
