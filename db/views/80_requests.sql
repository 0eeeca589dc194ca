-- A trigger rather than constraints: it covers the columns that new fields bring, and its message never
-- repeats the row.
create or replace function core.check_request() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    market_kind text;
    problem text;
begin
    select format('%s is over %s characters', key, longest) into problem
    from jsonb_each_text(to_jsonb(new)),
         lateral (select case when key in ('attributes', 'reference') then 4000 else 200 end as longest) bound
    where length(value) > longest limit 1;
    select kind into market_kind from core.markets where market = new.market;
    problem := coalesce(problem, case
        when market_kind is null then format('there is no market %L; see analytics.markets', new.market)
        when market_kind = 'water' then
            case when num_nulls(new.region, new.quantity) > 0 then 'a trade needs region and quantity' end
        when num_nulls(new.lat, new.lon) > 0 and new.place is null then 'a dwelling needs lat and lon, or place'
        when num_nulls(new.sqft, new.floor_area) = 0 then 'give floor_area or sqft, not both'
    end);
    if problem is not null then
        raise check_violation using message = 'request refused: ' || problem;
    end if;
    return new;
end $$;
revoke all on function core.check_request from public;

create or replace trigger check_request before insert on analytics.requests
    for each row execute function core.check_request();

create or replace view analytics.snapshots as
select name, schema_name, taken_at, taken_by, note,
       max(model_id) filter (where market = 'rent') as rent_model_id,
       max(model_id) filter (where market = 'water') as water_model_id,
       jsonb_object_agg(market, model_id) filter (where market is not null) as model_ids
from core.snapshots
left join core.snapshot_markets using (schema_name)
group by schema_name, name, taken_at, taken_by, note;
