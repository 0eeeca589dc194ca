-- The variables are settings, so this view's columns vary. They are only ever added: one that is no longer
-- computed turns null, which lets analysts' own views on it survive. Array positions are looked up when
-- the view is read, so a new version with the same names takes no lock that a reader could hold up.
create or replace function core.extend_rent_features(comments jsonb, rebuild boolean default false)
returns void language plpgsql set search_path = pg_catalog as $function$
declare
    fixed_columns constant integer := 7;
    present text[] := array(
        select attname from pg_attribute
        where attrelid = to_regclass('analytics.rent_features') and attnum > fixed_columns order by attnum);
    added text[] := array(select key from jsonb_object_keys(comments) key where key <> all (present) order by 1);
    name text;
    columns text := '';
begin
    foreach name in array present || added loop
        columns := columns || format($column$,
            nullif(coalesce(
                w.variables[(select array_position(walk_variables, %1$L) from core.shown_geography)],
                d.variables[(select array_position(drive_variables, %1$L) from core.shown_geography)]
            ), 'NaN') as %1$I$column$, name);
    end loop;
    if rebuild or added <> '{}' then
        execute format($view$
            create or replace view analytics.rent_features as
            select l.listing_id, l.lat, l.lon, z.county, z.zone_id, p.off_network,
                   p.version_id::bigint as geography_version %s
            from core.listings l
            join core.snapped_places p on (p.lat, p.lon) = (l.lat, l.lon)
                and p.version_id = (select version_id from core.shown_geography)
            left join core.zone_names z on z.position = p.zone and z.layer_id = (
                select zones_layer from core.geography_versions join core.shown_geography using (version_id))
            left join core.node_accessibility w
                on w.version_id = p.version_id and w.walk and w.node = p.walk_node
            left join core.node_accessibility d
                on d.version_id = p.version_id and not d.walk and d.node = p.drive_node
            where not l.retracted$view$, columns);
    end if;
    foreach name in array case when rebuild then added else present || added end loop
        execute format('comment on column analytics.rent_features.%I is %L', name,
            coalesce(comments ->> name, 'Not computed from the present networks, zones and settings; null.'));
    end loop;
end
$function$;
revoke all on function core.extend_rent_features from public;

-- The paper's names exist from the start, whatever is loaded.
select core.extend_rent_features(jsonb_object_agg(name, null::text), rebuild => true)
from unnest(array[
    'units_500_walk', 'sqft_unit_500_walk', 'rich_500_walk', 'singles_500_walk', 'elderly_hh_500_walk',
    'children_500_walk', 'jobs_500_walk', 'jobs_1500_walk', 'jobs_10000', 'jobs_25000', 'pop_10000',
    'pop_black_10000', 'pop_hisp_10000', 'pop_asian_10000'
]) name;

create or replace view analytics.geography as
select l.layer_id, l.kind, l.origin, l.credit, l.summary, l.batch_ids, l.loaded_at,
       l.layer_id in (select layer_id from core.current_layers) as is_current,
       array(select version_id from core.geography_versions v
             where l.layer_id in (v.walk_layer, v.drive_layer, v.zones_layer) order by 1) as geography_versions
from core.layers l;
