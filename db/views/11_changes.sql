-- What has changed in a market since its last publication, by the date of the rows. A row takes a new revision
-- when it is loaded, corrected, released or retracted, and a publication remembers the revision that it reached.
-- `rows` call for new prices, and `corrected` are those of them that had been published.
-- `is_screened` is false for changes that no refresh as of that day can use yet.
create or replace function core.changes(of_market text, as_of date default 'infinity')
returns table (day date, is_screened boolean, rows bigint, corrected bigint)
language plpgsql stable security definer set search_path = pg_catalog
-- Given the numbers themselves, the planner reads only the new rows, by their indexes.
set plan_cache_mode = force_custom_plan as $$
declare
    state jsonb := (select s.state from core.market_state s where market = of_market);
    published_revision bigint := coalesce((state ->> 'revision')::bigint, 0);
    published_id bigint := coalesce((state ->> 'last_observation_id')::bigint, 0);
    published_through date := coalesce((state ->> 'known_through')::date, '-infinity');
    screened core.screened := (select s from core.screened s where market = of_market);
begin
    return query
    select observed_on, coalesce(revision <= screened.revision and known_on <= least(as_of, screened.known_through), false),
           count(*), count(*) filter (where observation_id <= published_id and known_on <= published_through)
    from core.observations o
    where market = of_market and (revision > published_revision or known_on > published_through and not retracted)
      -- A row that went straight into a held group has changed nothing.
      and not exists (
          select from core.held_rows r join core.holds h using (hold_id, market)
          where (r.observation_id, market) = (o.observation_id, of_market) and grouping <> 'row' and not released
            and not exists (select from core.predictions p where (p.observation_id, p.market) = (r.observation_id, of_market))
            and not exists (select from core.set_aside a where (a.observation_id, a.market) = (r.observation_id, of_market)))
    group by 1, 2
    union all
    select d.day, coalesce(revision <= screened.revision, false), count(*) filter (where moves_prices), 0
    from core.revised_days d where market = of_market and revision > published_revision
    group by 1, 2;
end $$;
