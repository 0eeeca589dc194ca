-- What each batch was checked for. A check that has a finding has failed.
create table core.checks (
    check_id bigint generated always as identity primary key,
    batch_id bigint not null references core.batches,
    column_name text,
    expectation text not null,
    expected text not null,
    observed text not null,
    finding text,
    consequence text,
    -- The rows of these dates failed it and are in use all the same. Figures that they move are in doubt.
    questioned_days date[]
);
create index on core.checks (batch_id);
create index on core.checks (batch_id) where questioned_days is not null;

-- The rows that a failed check concerns, for the next refresh to hold. A correction or a release gives a row
-- a new revision, which clears it.
create table core.suspect_rows (
    observation_id bigint not null,
    market text not null,
    revision bigint not null,
    column_name text not null,
    finding text not null,
    is_doubt boolean not null default false, -- The row is held only if its price is off too.
    primary key (observation_id, market, revision)
);

-- These attributes of the row failed a check, and count as missing.
alter table core.listings add ignored_attributes text[];
alter table core.trades add ignored_attributes text[];

-- An attribute that is corrected counts again.
create function core.heed_corrected_attributes() returns trigger language plpgsql as $$
begin
    new.ignored_attributes := (
        select array_agg(name) from unnest(old.ignored_attributes) name where old.attributes -> name = new.attributes -> name);
    return new;
end $$;
create trigger heed_corrected_attributes before update of attributes on core.listings for each row
    when (old.ignored_attributes is not null) execute function core.heed_corrected_attributes();

-- The latest date of a hold's rows, in days since 1970. Its fault is over once later rows are accepted.
alter table core.holds add last_day integer;
update core.holds h set last_day = (
    select max(day) - date '1970-01-01'
    from core.held_rows r join (
        select market, listing_id, posted_on from core.listings
        union all select market, trade_id, traded_on from core.trades
    ) o (market, observation_id, day) using (market, observation_id)
    where r.hold_id = h.hold_id);
