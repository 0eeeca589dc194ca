-- Rows that have not been retracted, each with its standing.
create or replace view core.current_listings as
select l.market, l.listing_id, l.batch_id, l.source_row, l.source, l.source_id, l.dwelling_id, l.posted_on,
       l.known_on, l.revision, l.lat, l.lon, l.price, l.sqft, l.bedrooms, l.bathrooms, l.repost_of,
       l.is_coarse, coalesce(l.attributes - l.ignored_attributes, l.attributes) as attributes,
       case when s.market is null or coalesce(l.screen_revision, l.revision) > s.revision
                 or l.known_on > s.known_through then 'pending'
            when not h.released then 'held' else 'accepted' end as standing,
       {{ added_fields }}
from core.listings l
left join core.screened s on s.market = l.market
left join core.held_rows h on (h.observation_id, h.market) = (l.listing_id, l.market)
where not l.retracted;

create or replace view core.current_trades as
select t.market, t.trade_id, t.batch_id, t.source_row, t.source, t.source_id, t.traded_on, t.date_precision,
       t.known_on, t.revision, t.region, t.direction, t.duration_years, t.quantity, t.committed_quantity, t.price,
       t.attributes, t.unit, t.currency,
       case when s.market is null or coalesce(t.screen_revision, t.revision) > s.revision
                 or t.known_on > s.known_through then 'pending'
            when not h.released then 'held' else 'accepted' end as standing
from core.trades t
left join core.screened s on s.market = t.market
left join core.held_rows h on (h.observation_id, h.market) = (t.trade_id, t.market)
where not t.retracted;

-- All that is computed reads these two. The rule is spelt out again because the planner cannot estimate a
-- filter on `standing`, and would choose plans for a few rows.
create or replace view core.accepted_listings as
select l.market, l.listing_id, l.batch_id, l.source_row, l.source, l.source_id, l.dwelling_id, l.posted_on,
       l.known_on, l.revision, l.lat, l.lon, l.price, l.sqft, l.bedrooms, l.bathrooms, l.repost_of,
       l.is_coarse, coalesce(l.attributes - l.ignored_attributes, l.attributes) as attributes, l.date_precision, {{ added_fields }}
from core.listings l
join core.screened s on s.market = l.market and l.known_on <= s.known_through
                    and coalesce(l.screen_revision, l.revision) <= s.revision
where not l.retracted and not exists (
    select from core.held_rows h where (h.observation_id, h.market) = (l.listing_id, l.market) and not h.released
);

create or replace view core.accepted_trades as
select t.market, t.trade_id, t.batch_id, t.source_row, t.source, t.source_id, t.traded_on, t.date_precision,
       t.known_on, t.revision, t.region, t.direction, t.duration_years, t.quantity, t.committed_quantity, t.price,
       t.attributes, t.unit, t.currency
from core.trades t
join core.screened s on s.market = t.market and t.known_on <= s.known_through
                    and coalesce(t.screen_revision, t.revision) <= s.revision
where not t.retracted and not exists (
    select from core.held_rows h where (h.observation_id, h.market) = (t.trade_id, t.market) and not h.released
);

create or replace view core.observations as
select market, listing_id as observation_id, posted_on as observed_on, price as actual,
       batch_id, retracted, known_on, revision, source_row
from core.listings
union all
select market, trade_id, traded_on, price, batch_id, retracted, known_on, revision, source_row from core.trades;
