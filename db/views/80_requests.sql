-- A trigger rather than constraints: it covers the columns that new fields bring, and its message never
-- repeats the row.
create or replace function core.check_request() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
    m core.markets;
    problem text;
begin
    select format('%s is over %s characters', key, longest) into problem
    from jsonb_each_text(to_jsonb(new)),
         lateral (select case when key in ('attributes', 'reference') then 4000 else 200 end as longest) bound
    where length(value) > longest limit 1;
    select * into m from core.markets where market = new.market;
    problem := coalesce(problem, case
        when m.kind is null then format('there is no market %L; see analytics.markets', new.market)
        else {{ by_family("request_problem") }}
    end);
    if problem is not null then
        raise check_violation using message = 'request refused: ' || problem;
    end if;
    return new;
end $$;
revoke all on function core.check_request from public;

create or replace trigger check_request before insert on analytics.stored_requests
    for each row execute function core.check_request();

-- The table is read with the reader's own rights, so its row security holds in any view built on this one.
create or replace view analytics.requests with (security_invoker) as select * from analytics.stored_requests;
alter view analytics.requests alter attributes set default '{}';
alter view analytics.requests alter explain set default false;
alter view analytics.requests alter requested_at set default now();

create or replace function core.store_request() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
begin
    -- Only the operator may store a request in another login's name.
    if new.requested_by is null or not has_schema_privilege(session_user, 'core', 'usage') then
        new.requested_by := session_user;
    end if;
    insert into analytics.stored_requests overriding user value select new.* returning * into new;
    return new;
end $$;
revoke all on function core.store_request from public;

create or replace trigger store_request instead of insert on analytics.requests
    for each row execute function core.store_request();

create or replace view analytics.snapshots as
select name, schema_name, taken_at, taken_by, note,
       max(model_id) filter (where market = 'rent') as rent_model_id,
       max(model_id) filter (where market = 'water') as water_model_id,
       jsonb_object_agg(market, model_id) filter (where market is not null) as model_ids
from core.snapshots
left join core.snapshot_markets using (schema_name)
group by schema_name, name, taken_at, taken_by, note;
