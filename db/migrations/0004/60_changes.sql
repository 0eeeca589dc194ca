-- Revision numbers now say what changed, for summaries as they do for prices: see views/11_changes.sql.
-- Quarters that were waiting to be summarised lose their recipe, which has the next refresh redo them all.
update core.quarters set recipe = '' where market in (select market from core.touched_quarters);
delete from core.summary_weeks;
drop function core.touch_quarters, core.touch_held_quarters cascade;

-- The view core.flagged_cells reads the table, and analysts' own views may rest on that one. So it is replaced
-- by a view that has the same columns and reads nothing, until the views are made again after the migrations.
do $$
begin
    if to_regclass('core.flagged_cells') is not null then
        execute (
            select 'create or replace view core.flagged_cells as select '
                || string_agg(format('null::%s as %I', format_type(atttypid, atttypmod), attname), ', ' order by attnum)
            from pg_attribute where attrelid = 'core.flagged_cells'::regclass and attnum > 0);
    end if;
end $$;
drop table core.touched_quarters;

-- A row's own revision does not show the date that it had before a correction, or that a later row joined it
-- to another dwelling. Such days take a revision here.
create table core.revised_days (
    revision bigint primary key default nextval('core.revisions'),
    market text not null,
    day date not null,
    moves_prices boolean not null
);

create function core.revise_day() returns trigger language plpgsql as $$
declare
    old_day date := to_jsonb(old) ->> tg_argv[0];
begin
    insert into core.revised_days (market, day, moves_prices)
    values (old.market, old_day, old_day <> (to_jsonb(new) ->> tg_argv[0])::date);
    return null;
end $$;

create trigger revise_day after update of posted_on, dwelling_id on core.listings for each row
    when (old.posted_on <> new.posted_on or old.dwelling_id <> new.dwelling_id)
    execute function core.revise_day('posted_on');
create trigger revise_day after update of traded_on on core.trades for each row
    when (old.traded_on <> new.traded_on)
    execute function core.revise_day('traded_on');

update core.market_state set state = state - array['retracted_batches', 'quoted_on', 'quoted_geography']
    || jsonb_strip_nulls(jsonb_build_object(
        'standard_prices_on', state -> 'quoted_on', 'standard_prices_geography', state -> 'quoted_geography'));
