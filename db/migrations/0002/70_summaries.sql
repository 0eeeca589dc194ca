create or replace function core.touch_quarters() returns trigger language plpgsql as $$
begin
    execute format(
        $sql$ insert into core.touched_quarters
              select distinct market, date_trunc('quarter', day::timestamp)::date
              from (select distinct market, %I as day from changed) days $sql$,
        tg_argv[0]);
    return null;
end $$;

-- An update touches the quarter that a row leaves as well as the one it enters.
create or replace trigger touch_inserted after insert on core.listings referencing new table as changed
    for each statement execute function core.touch_quarters('posted_on');
create or replace trigger touch_entered after update on core.listings referencing new table as changed
    for each statement execute function core.touch_quarters('posted_on');
create or replace trigger touch_left after update on core.listings referencing old table as changed
    for each statement execute function core.touch_quarters('posted_on');
create or replace trigger touch_inserted after insert on core.trades referencing new table as changed
    for each statement execute function core.touch_quarters('traded_on');
create or replace trigger touch_entered after update on core.trades referencing new table as changed
    for each statement execute function core.touch_quarters('traded_on');
create or replace trigger touch_left after update on core.trades referencing old table as changed
    for each statement execute function core.touch_quarters('traded_on');

-- Holding or releasing a row changes its quarter too.
create function core.touch_held_quarters() returns trigger language plpgsql as $$
begin
    insert into core.touched_quarters
    select market, date_trunc('quarter', l.posted_on::timestamp)::date
    from changed c join core.listings l using (market) where l.listing_id = c.observation_id
    union
    select market, date_trunc('quarter', t.traded_on::timestamp)::date
    from changed c join core.trades t using (market) where t.trade_id = c.observation_id;
    return null;
end $$;
create trigger touch_held after insert on core.held_rows referencing new table as changed
    for each statement execute function core.touch_held_quarters();
create trigger touch_released after update on core.held_rows referencing new table as changed
    for each statement execute function core.touch_held_quarters();
create trigger touch_forgotten after delete on core.held_rows referencing old table as changed
    for each statement execute function core.touch_held_quarters();

-- Summaries used to take in rows that were waiting behind a hold. Those quarters, and the index chained on
-- them, are withdrawn until the next refresh makes them anew.
with first_pending as (
    select market, date_trunc('quarter', min(day)::timestamp)::date as quarter
    from (
        select market, posted_on as day, revision, retracted from core.listings
        union all
        select market, traded_on, revision, retracted from core.trades
    ) o
    join core.screened s using (market)
    where o.revision > s.revision and not retracted
    group by market
), withdrawn as (
    delete from core.quarters q using first_pending p
    where q.market = p.market and q.quarter >= p.quarter
    returning q.market, q.quarter
)
insert into core.touched_quarters select * from withdrawn;
