-- Finished steps of a study, by a digest of its data and settings, so that another attempt can resume.
create table core.study_steps (
    fingerprint text not null,
    name text not null,
    result json not null,
    saved_on date not null default current_date
);
-- A name lists the step's variables, which may be too many for an index entry.
create unique index on core.study_steps (fingerprint, md5(name));

-- The last study of each market. `tables` holds each of its tables by name, as an array of rows.
create table core.studies (
    market text primary key,
    as_of date not null,
    observations integer not null,
    method text not null,
    tables jsonb not null,
    finished_at timestamptz not null default now()
);

-- No foreign key, since one would keep the model's files from retention.
create table core.model_cards (
    model_id bigint primary key,
    html text not null
);
