-- The variables are settings, so the columns of a market's features vary. They are only ever added: one that is no longer
-- computed turns null, which lets analysts' own views on it survive. Array positions are looked up when
-- the view is read, so a new version with the same names takes no lock that a reader could hold up.
create or replace function core.extend_market_features(market text, comments jsonb, rebuild boolean)
returns void language plpgsql set search_path = pg_catalog as $function$
declare
    fixed_columns constant integer := 7;
    present text[] := array(
        select attname from pg_attribute
        where attrelid = to_regclass('analytics.' || market || '_features')
          and attnum > fixed_columns order by attnum);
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
            create or replace view analytics.%I as
            select l.listing_id, l.lat, l.lon, z.county, z.zone_id, p.off_network,
                   p.version_id::bigint as geography_version %s
            from core.listings l
            -- As a plain join on two coordinates, the planner would expect next to no rows.
            cross join lateral (
                select * from core.snapped_places
                where (version_id, lat, lon) = ((select version_id from core.shown_geography), l.lat, l.lon)
                limit 1) p
            left join core.zone_names z on z.position = p.zone and z.layer_id = (
                select zones_layer from core.geography_versions join core.shown_geography using (version_id))
            left join core.node_accessibility w
                on w.version_id = p.version_id and w.walk and w.node = p.walk_node and not l.is_coarse
            left join core.node_accessibility d
                on d.version_id = p.version_id and not d.walk and d.node = p.drive_node
            where l.market = %L and not l.retracted$view$, market || '_features', columns, market);
    end if;
    foreach name in array case when rebuild then added else present || added end loop
        execute format('comment on column analytics.%I.%I is %L', market || '_features', name,
            coalesce(comments ->> name, 'Not computed from the present networks, zones and settings; null.'));
    end loop;
end
$function$;
revoke all on function core.extend_market_features from public;

create or replace function core.extend_features(comments jsonb) returns void
language sql set search_path = pg_catalog as $$
    select core.extend_market_features(market, comments, false) from core.markets
    where to_regclass('analytics.' || market || '_features') is not null order by market
$$;
revoke all on function core.extend_features from public;

create or replace view analytics.geography as
select l.layer_id, l.kind, l.origin, l.credit, l.summary, l.batch_ids, l.loaded_at,
       l.layer_id in (select layer_id from core.current_layers) as is_current,
       array(select version_id from core.geography_versions v
             where l.layer_id in (v.walk_layer, v.drive_layer, v.zones_layer) order by 1) as geography_versions
from core.layers l;
