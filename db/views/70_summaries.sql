create or replace function analytics.duration_class(duration_years double precision) returns text
language sql immutable parallel safe
return case when duration_years is null then 'sale'
            when duration_years <= 1 then 'lease_1y'
            when duration_years <= 10 then 'lease_2_10y'
            else 'lease_over_10y' end;
comment on function analytics.duration_class is 'The class of a lease of that length, or sale for null.';

create or replace view core.current_areas as
select a.* from core.areas a join core.batches b using (batch_id) where b.status = 'loaded';

-- Keys are 52-bit hashes, which GIS and spreadsheets hold exactly.
create or replace view analytics.areas as
select hashtextextended(name, 0) >> 12 as area_id, name as area, lat, lon,
       (
           select county from core.quarter_cells c
           where (c.market, c.area, c.kind) = ('rent', a.name, '(all)')
           order by observations desc, quarter desc limit 1
       ) as county,
       boundary
from core.current_areas a;

create or replace view core.flagged_cells as
select c.*, q.compared_with,
       hashtextextended(area || ' ' || kind, quarter - date '1970-01-01') >> 12 as cell_id,
       c.observations < 30 as small_sample,
       (select max(last_on) from core.quarters m where m.market = c.market)
           < (quarter + interval '3 months')::date - 1 as unfinished,
       exists (
           select from core.touched_quarters t
           where t.market = c.market and t.quarter in (c.quarter, q.compared_with)
       ) as awaiting_refresh,
       c.change is not null and c.matched < 0.5 * (c.observations + (
           select observations from core.quarter_cells e
           where (e.market, e.quarter, e.area, e.kind) = (c.market, q.compared_with, c.area, c.kind)
       )) as poorly_matched
from core.quarter_cells c
join core.quarters q using (market, quarter);

-- A series that breaks has several chains, and only the best supported is shown as its index. It is 100 in
-- its first quarter with at least 45 days of data: the error of a few days' rows would shift every level.
create or replace view core.index_bases as
select distinct on (market, area, kind) market, area, kind, chain_start,
       quarter as base_quarter, chained as base_value
from core.quarter_cells
order by market, area, kind, sum(observations) over (partition by market, area, kind, chain_start) desc,
         chain_start desc, last_on - first_on < 45, quarter;

-- The change is shown only against the quarter just before, so that the column means one thing.
create or replace view core.rent_cells as
select cell_id as summary_id, area, quarter, substring(kind from '^\d+$')::integer as bedrooms,
       observations as dwellings, listings, median_price as median_rent, median_per_sqft as median_rent_per_sqft,
       case when follows then change end as mix_adjusted_change,
       case when follows then change_low end as change_low,
       case when follows then change_high end as change_high,
       case when follows then matched end as matched_dwellings,
       small_sample, unfinished, awaiting_refresh, first_on, last_on, lat, lon,
       case when area <> '(all)' then county end as county, follows and poorly_matched as poorly_matched
from core.flagged_cells, lateral (select compared_with = quarter - interval '3 months' as follows) f
where market = 'rent' and kind <> '(all)';

create or replace view analytics.rent_summary as select * from core.rent_cells where area <> '(all)';

create or replace view analytics.rent_totals as select * from core.rent_cells where area = '(all)';

create or replace view analytics.rent_index as
select cell_id as summary_id, c.area, quarter,
       100 * chained / base_value as index_value, base_quarter,
       change as mix_adjusted_change, change_low, change_high, compared_with,
       observations as dwellings, matched as matched_dwellings, median_price as median_rent,
       small_sample, unfinished, awaiting_refresh, first_on, last_on, lat, lon,
       case when c.area <> '(all)' then county end as county, poorly_matched
from core.flagged_cells c
left join core.index_bases using (market, area, kind, chain_start)
where market = 'rent' and kind = '(all)';

create or replace view analytics.water_index as
select cell_id as summary_id, area as region, kind as duration_class, quarter,
       100 * chained / base_value as index_value, base_quarter,
       change as mix_adjusted_change, change_low, change_high, compared_with,
       observations as trades, matched as matched_trades,
       small_sample, unfinished, awaiting_refresh, first_on, last_on, poorly_matched
from core.flagged_cells c
left join core.index_bases using (market, area, kind, chain_start)
where market = 'water';

create or replace view analytics.snapshots as
select name, schema_name, taken_at, taken_by, note,
       max(model_id) filter (where market = 'rent') as rent_model_id,
       max(model_id) filter (where market = 'water') as water_model_id
from core.snapshots
left join core.snapshot_markets using (schema_name)
group by schema_name, name, taken_at, taken_by, note;
