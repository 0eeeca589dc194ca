-- A pass is one reading of a source's lists. It may span several runs.
create table core.scrape_passes (
    source text primary key,
    scope text not null default '', -- the addresses or areas read; a change starts over
    started_at timestamptz, -- null between passes
    is_sweep boolean not null default false,
    is_whole boolean not null default false,
    frontier jsonb, -- where to go on, if a cap ended the last run
    pages_read integer not null default 0,
    current_to timestamptz, -- the start of the last finished pass
    swept_at timestamptz,
    pages_when_whole integer not null default 0,
    not_before timestamptz -- from Retry-After
);

create table core.scrape_runs (
    run_id bigint generated always as identity primary key,
    source text not null,
    started_at timestamptz not null,
    finished_at timestamptz not null default now(),
    status text not null check (status in ('ok', 'capped', 'failed')),
    message text not null,
    counts jsonb not null,
    accepted_change boolean not null -- fill rates are compared only with pages since such a run
);
create index on core.scrape_runs (source, started_at);

create table core.scrape_pages (
    source text,
    url text,
    payload_sha256 text not null references core.payloads on delete cascade,
    primary key (source, url)
);
create index on core.scrape_pages (payload_sha256);

create table core.scrape_postings (
    source text,
    key text collate "C",
    url text not null,
    state text not null default 'queued' check (state in ('queued', 'read', 'stored', 'skipped', 'gone')),
    card jsonb not null, -- what the result list says of it
    changed_at text, -- the sitemap's lastmod
    first_seen_at timestamptz not null default now(),
    seen_at timestamptz not null default now(),
    missed_at timestamptz, -- when it was last looked up for being absent from the lists
    failures integer not null default 0,
    tried_at timestamptz,
    units jsonb, -- read from its page, and waiting to be loaded
    filled text[],
    stored_at timestamptz,
    primary key (source, key)
);
create index on core.scrape_postings (source, state, failures, key) where state in ('queued', 'read');
create index on core.scrape_postings (source, stored_at);
create index on core.scrape_postings (source, seen_at);

-- The latest state of each dwelling on offer. `posting` is its page's key, or a feed's area.
create table core.offers (
    source text,
    source_id text collate "C",
    posting text collate "C" not null,
    rent double precision,
    digest text not null, -- of the row as last seen
    seen_at timestamptz not null default now(),
    is_removed boolean not null default false,
    primary key (source, source_id)
);
create index on core.offers (source, posting);

create table core.offer_changes (
    change_id bigint generated always as identity primary key,
    source text not null,
    source_id text collate "C" not null,
    changed_on date not null default current_date,
    change text not null check (change in ('price', 'removed', 'relisted')),
    old_rent double precision,
    new_rent double precision
);
create index on core.offer_changes (source, source_id);

create table core.feed_requests (
    request_id bigint generated always as identity primary key,
    source text not null,
    sent_at timestamptz not null default now()
);
