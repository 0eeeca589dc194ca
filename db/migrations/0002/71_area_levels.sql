-- The views in core that the summaries rested on go. Those in analytics, which analysts' own views may read,
-- are emptied for the moment and keep their columns.
do $$
declare
    emptied record;
begin
    for emptied in
        select attrelid::regclass as view,
               string_agg(format('null::%s as %I', format_type(atttypid, atttypmod), attname), ', ' order by attnum)
                   as columns
        from pg_attribute
        where attnum > 0 and attrelid in (
            select to_regclass('analytics.' || name)
            from unnest(array['areas', 'rent_summary', 'rent_totals', 'rent_index', 'water_index']) name)
        group by attrelid
    loop
        execute format('create or replace view %s as select %s where false', emptied.view, emptied.columns);
    end loop;
end $$;
drop view if exists core.rent_cells, core.flagged_cells, core.index_bases, core.current_areas;

-- Each set of loaded boundaries is a level of area.
create table core.area_sets (
    level text primary key,
    set_number bigint generated always as identity (minvalue 0 start 0), -- also seeds its areas' keys
    batch_id bigint not null references core.batches,
    is_main boolean not null default false
);

-- Boundaries that were loaded took the place of counties, and stay the main level.
insert into core.area_sets (level, batch_id, is_main)
select case when stem in ('county', 'city', 'place') then stem || '_boundaries' when stem = '' then 'areas' else stem end,
       batch_id, true
from core.batches,
     trim('_' from left(regexp_replace(lower(regexp_replace(origin, '\.[^.]*$', '')), '[^[:alnum:]]+', '_', 'g'), 50)) stem
where batch_id = (select max(batch_id) from core.areas);

alter table core.areas
    add level text references core.area_sets on delete cascade,
    add size double precision, -- in square degrees
    drop batch_id,
    drop constraint areas_pkey;
update core.areas set level = (select level from core.area_sets);
alter table core.areas add primary key (level, name);

-- The outlines and holes of the areas, so that SQL can place a point without PostGIS.
create table core.area_rings (
    level text not null,
    name text not null,
    sign integer not null, -- 1 for an outline, -1 for a hole
    ring polygon not null,
    foreign key (level, name) references core.areas on delete cascade
);
create index on core.area_rings (level, name);
create index on core.area_rings using gist (ring);

create function core.index_area_rings(of_level text) returns void language sql as $$
    insert into core.area_rings
    select level, name, case position when 1 then 1 else -1 end, translate(ring::text, '[]', '()')::polygon
    from core.areas,
         json_array_elements(case boundary ->> 'type' when 'Polygon' then json_build_array(boundary -> 'coordinates')
                                                      else boundary -> 'coordinates' end) part,
         json_array_elements(part) with ordinality rings (ring, position)
    where level = of_level;
    update core.areas a
    set size = (select sum(sign * area(path(ring))) from core.area_rings r where (r.level, r.name) = (a.level, a.name))
    where level = of_level;
$$;
select core.index_area_rings(level) from core.area_sets;

-- The levels that place any of a market's rows. NAME_summary and NAME_index show the main one.
create table core.area_levels (
    market text,
    level text,
    is_main boolean not null,
    primary key (market, level)
);
insert into core.area_levels
select distinct market, case when market = 'water' then 'region' when recipe like '%areas None' then 'county'
                             else coalesce((select level from core.area_sets), 'county') end, true
from (select distinct on (market) market, recipe from core.quarters order by market, quarter desc) latest;

alter table core.quarters
    add sources jsonb not null default '{}', -- the rows of each
    add few_days boolean not null default false;

alter table core.quarter_cells
    add level text, -- '(all)' for the whole market
    add with_floor_area integer,
    add total_quantity double precision,
    add few_days boolean,
    add mismatch text, -- why this quarter and the one it is compared with are not alike
    drop constraint quarter_cells_pkey;
update core.quarter_cells c
set level = case area when '(all)' then area else (select level from core.area_levels l where l.market = c.market) end,
    with_floor_area = case when listings is not null then observations end,
    few_days = observations >= 10 and last_on - first_on < 27,
    mismatch = case when change is not null and matched < 0.5 * (observations + (
        select e.observations from core.quarter_cells e join core.quarters q on q.compared_with = e.quarter
        where (q.market, q.quarter, e.market, e.area, e.kind) = (c.market, c.quarter, c.market, c.area, c.kind)
    )) then 'few matches' end;
alter table core.quarter_cells alter few_days set not null, add primary key (market, level, area, kind, quarter);
create index on core.quarter_cells (market, quarter);

alter table core.rent_quotes add city text, add place text;

-- The rent comparables gain arguments and columns, which a function cannot do in place. One that an analyst's
-- own view calls is renamed, and passes the call on.
do $$
declare
    old record;
begin
    for old in
        select oid, oid::regprocedure as signature, proname, pronargs from pg_proc
        where pronamespace = 'analytics'::regnamespace and proname in ('rent_comparables', 'rent_comparables_at')
    loop
        begin
            execute format('drop function %s', old.signature);
        exception when dependent_objects_still_exist then
            execute format(
                $sql$ create or replace function analytics.%I(%s) returns %s
                      language plpgsql stable security definer rows 5 set search_path = pg_catalog, pg_temp as %L;
                      alter function %s rename to %I $sql$,
                old.proname, pg_get_function_arguments(old.oid), pg_get_function_result(old.oid),
                format(
                    'begin return query select c.rank, c.listing_id, c.posted_on, c.rent, c.sqft, c.bedrooms, '
                    'c.bathrooms, c.lat, c.lon, c.distance_km, c.unlikeness, c.source, c.source_id, c.source_file, '
                    'c.source_row from analytics.%I(%s) c; end',
                    old.proname, (select string_agg('$' || n, ', ') from generate_series(1, old.pronargs) n)),
                old.signature, old.proname || '_0001');
        end;
    end loop;
end $$;
