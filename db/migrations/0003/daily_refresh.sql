-- Marks name the day that changed, so that the summaries read only its week again. Older marks have none,
-- and are taken before any week is stored.
alter table core.touched_quarters add day date;

create or replace function core.touch_quarters() returns trigger language plpgsql as $$
begin
    execute format(
        $sql$ insert into core.touched_quarters
              select market, date_trunc('quarter', day::timestamp)::date, day
              from (select distinct market, %I as day from changed) days $sql$,
        tg_argv[0]);
    return null;
end $$;

create or replace function core.touch_held_quarters() returns trigger language plpgsql as $$
begin
    insert into core.touched_quarters
    select market, date_trunc('quarter', day::timestamp)::date, day
    from (
        select market, l.posted_on as day
        from changed c join core.listings l using (market) where l.listing_id = c.observation_id
        union
        select market, t.traded_on
        from changed c join core.trades t using (market) where t.trade_id = c.observation_id
    ) days;
    return null;
end $$;

-- A cache: the accepted rows of a large market's latest quarters, placed in their areas, as Arrow files.
-- Weeks count from the first day of their quarter.
create table core.summary_weeks (
    market text not null,
    week date not null,
    recipe text not null,
    data bytea not null,
    primary key (market, week)
);
alter table core.summary_weeks alter data set storage external; -- it is compressed already

-- Each refresh reviews the champion's live error, and need not scan the predictions of its training rows.
create index on core.predictions (model_id) where split = 'new';
create index on core.replaced_predictions (model_id) where split = 'new';
