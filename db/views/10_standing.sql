{# Views gain columns only at their end, so each view has its own list of the last ones. #}
{% macro standing_views(table, key, columns, current, current_ends, accepted, accepted_ends) %}
-- This view has the rows that have not been retracted, each with its standing.
create or replace view {{ current }} as
select {{ columns }},
       case when s.market is null or coalesce(l.screen_revision, l.revision) > s.revision
                 or l.known_on > s.known_through then 'pending'
            when not h.released then 'held' else 'accepted' end as standing {{ current_ends }}
from {{ table }} l
left join core.screened s on s.market = l.market
left join core.held_rows h on (h.observation_id, h.market) = (l.{{ key }}, l.market)
where not l.retracted;

-- All that is computed reads this view. The rule is spelt out again because the planner cannot estimate a
-- filter on `standing`, and would choose plans for a few rows.
create or replace view {{ accepted }} as
select {{ columns }} {{ accepted_ends }}
from {{ table }} l
join core.screened s on s.market = l.market and l.known_on <= s.known_through
                    and coalesce(l.screen_revision, l.revision) <= s.revision
where not l.retracted and not exists (
    select from core.held_rows h where (h.observation_id, h.market) = (l.{{ key }}, l.market) and not h.released
);
{% endmacro %}

{{ standing_views("core.listings", "listing_id", "
    l.market, l.listing_id, l.batch_id, l.source_row, l.source, l.source_id, l.dwelling_id, l.posted_on,
    l.known_on, l.revision, l.lat, l.lon, l.price, l.sqft, l.bedrooms, l.bathrooms, l.repost_of,
    l.is_coarse, coalesce(l.attributes - l.ignored_attributes, l.attributes) as attributes",
    current="core.current_listings", current_ends=", " ~ added_fields,
    accepted="core.accepted_listings", accepted_ends=", l.date_precision, " ~ added_fields) }}

{{ standing_views("core.trades", "trade_id", "
    l.market, l.trade_id, l.batch_id, l.source_row, l.source, l.source_id, l.traded_on, l.date_precision,
    l.known_on, l.revision, l.region, l.direction, l.duration_years, l.quantity, l.committed_quantity, l.price,
    l.attributes, l.unit, l.currency",
    current="core.current_trades", current_ends="", accepted="core.accepted_trades", accepted_ends="") }}

create or replace view core.observations as
select market, listing_id as observation_id, posted_on as observed_on, price as actual,
       batch_id, retracted, known_on, revision, source_row
from core.listings
union all
select market, trade_id, traded_on, price, batch_id, retracted, known_on, revision, source_row from core.trades;
