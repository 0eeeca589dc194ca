create or replace view analytics.held_rows as
select hold_id, market, observation_id, o.observed_on, o.actual as price, r.expected as expected_price,
       o.batch_id, b.origin, o.source_row
from core.held_rows r
join core.observations o using (market, observation_id)
join core.batches b using (batch_id, market)
where not r.released and not o.retracted;

-- A market's single outliers share one hold, which shows only while it has any.
create or replace view analytics.holds as
select h.hold_id, h.market, h.grouping, h.label, coalesce(h.outcome, 'open') as status,
       held.rows, held.first_on, held.last_on, held.batch_ids, exp(h.shift) as price_ratio, h.reason, h.likely_cause,
       (
           select coalesce(jsonb_agg(e), '[]') from (
               select observation_id, origin, source_row, price, round(expected_price::numeric, 2) as expected
               from analytics.held_rows r where r.hold_id = h.hold_id
               order by abs(ln(price / expected_price) - h.shift) < abs(h.shift) / 2 desc nulls last, observation_id
               limit 3
           ) e
       ) as examples,
       h.opened_at, h.settled_at
from core.holds h,
lateral (
    select count(*) as rows, min(observed_on) as first_on, max(observed_on) as last_on,
           array_agg(distinct batch_id) as batch_ids
    from core.held_rows r join core.observations o using (market, observation_id)
    where r.hold_id = h.hold_id and (h.outcome is not null or not (r.released or o.retracted))
) held
where h.outcome is not null or held.rows > 0;
