-- Sightings that were not retracted, alone or with their batch, and that no standing correction has replaced.
create or replace view core.current_listing_sightings as
select * from core.listing_sightings
where not retracted and batch_id not in (select batch_id from core.batches where status = 'retracted')
  and replaced_by <@ array(select batch_id from core.batches where status = 'retracted');

create or replace view core.current_trade_sightings as
select * from core.trade_sightings
where not retracted and batch_id not in (select batch_id from core.batches where status = 'retracted')
  and replaced_by <@ array(select batch_id from core.batches where status = 'retracted');

-- Each price at which a post was seen after its first, in a file or by a crawl, once a day.
create or replace view core.later_prices as
select distinct on (listing_id, seen_on, price) listing_id, seen_on, price, batch_id, position
from (
    select listing_id, s.known_on as seen_on, s.price, s.batch_id, s.source_row::bigint as position
    from core.current_listing_sightings s
    join core.listings l using (listing_id)
    join core.batches first_batch on first_batch.batch_id = l.batch_id
    -- Another price on the first day is a change, unless a corrected sheet has since put it right.
    where s.known_on > l.known_on
       or (s.price <> l.price and (first_batch.replaces is null or s.batch_id > l.batch_id))
    union all
    select listing_id, c.changed_on, c.new_rent, l.batch_id, c.change_id
    from core.offer_changes c
    join core.listings l using (source, source_id)
    where l.market = '{{ scraped_market }}' and c.old_rent <> c.new_rent
) seen
order by listing_id, seen_on, price, batch_id, position;
