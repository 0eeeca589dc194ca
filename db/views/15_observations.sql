create or replace view analytics.batches as
select batch_id, source, status, rows_read, rows_loaded, rows_duplicate, rows_quarantined, rows_changed,
       kind, origin, message, options, payload_sha256, created_at, retracted_at
from core.batches;

create or replace view analytics.quarantine as
select batch_id, b.source, q.reason, q.raw, b.kind, b.origin, q.source_row
from core.quarantine q
join core.batches b using (batch_id);

create or replace view analytics.listings as
select l.listing_id, l.source, l.source_id, l.dwelling_id, l.posted_on, l.lat, l.lon, l.price as rent, l.sqft,
       l.bedrooms, l.bathrooms, l.known_on, l.repost_of, p.county, l.batch_id, l.source_row, l.standing
from core.current_listings l
left join core.predictions p on p.observation_id = l.listing_id and p.market = l.market
where l.market = 'rent';

create or replace view analytics.rent_changes as
select listing_id, seen_on, previous_rent, price as rent, batch_id
from (
    select s.*, lag(s.price, 1, l.price) over (partition by listing_id order by s.seen_on, s.batch_id, s.price)
           as previous_rent
    from core.listing_sightings s
    join core.listings l using (listing_id)
    where not l.retracted and l.market = 'rent'
) seen
where price <> previous_rent;

create or replace view analytics.trades as
select trade_id, source, traded_on, region, quantity, price, source_id, date_precision, known_on, direction,
       duration_years, committed_quantity, price * quantity as total_price,
       price * quantity / committed_quantity as price_per_committed_unit, unit, currency, attributes,
       batch_id, source_row, standing
from core.current_trades
where market = 'water';

create or replace view analytics.row_versions as
select v.version_id, v.kind, v.row_id, v.change,
       (select jsonb_object_agg(key, jsonb_build_array(value, shown.after -> key))
        from jsonb_each(shown.before)
        where value <> shown.after -> key and key not in ('batch_id', 'source_row', 'place_key', 'retraction')
       ) as differences,
       shown.before, v.batch_id, b.created_at as changed_at, b.status = 'retracted' as undone
from core.row_versions v
join core.batches b using (batch_id)
left join core.markets m using (market),
lateral (
    select case when m.kind = 'rentals' then v.before - 'price' || jsonb_build_object('rent', v.before -> 'price')
                else v.before end as before,
           case when m.kind = 'rentals' then v.after - 'price' || jsonb_build_object('rent', v.after -> 'price')
                else v.after end as after
) shown;
