create or replace view analytics.{{ rows_view }} as
select l.listing_id, l.source, l.source_id, l.dwelling_id, l.posted_on, l.lat, l.lon, l.price as {{ price }}, l.sqft,
       l.bedrooms, l.bathrooms, l.known_on, l.repost_of, p.county, l.batch_id, l.source_row, l.standing,
       round((l.sqft / {{ sqft_per_area_unit }})::numeric, 2)::double precision as floor_area,
       {{ area_unit }} as area_unit, {{ currency }} as currency,
       l.is_coarse, l.attributes, {{ added_fields }}
from core.current_listings l
left join core.predictions p on p.observation_id = l.listing_id and p.market = l.market
where l.market = '{{ name }}';

-- The prices of a file that is held for its prices, or was retracted for them, are no true changes.
create or replace view analytics.{{ name }}_changes as
select listing_id, seen_on, previous_price as previous_{{ price }}, price as {{ price }}, batch_id
from (
    select listing_id, s.seen_on, s.price, s.batch_id,
           lag(s.price, 1, l.price) over (partition by listing_id order by s.seen_on, s.batch_id, s.position)
           as previous_price
    from core.later_prices s
    join core.current_listings l using (listing_id)
    where l.market = '{{ name }}' and s.batch_id not in (
        select batch_id from core.holds h
        join core.held_rows r using (hold_id, market)
        join core.listings held on held.listing_id = r.observation_id
        join core.batches b using (batch_id)
        where h.market = '{{ name }}' and h.shift is not null and not r.released
        group by batch_id, b.rows_loaded having count(*) > b.rows_loaded / 2
    )
) seen
where price <> previous_price;
