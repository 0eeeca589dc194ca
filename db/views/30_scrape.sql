create or replace view analytics.listing_changes as
select c.change_id, l.listing_id, c.source, c.source_id, c.changed_on, c.change, c.old_rent, c.new_rent
from core.offer_changes c
join core.listings l using (source, source_id)
where not l.retracted and l.market = '{{ scraped_market }}';

create or replace view analytics.scrape_runs as
select run_id, source, started_at, finished_at, status, message,
       (counts ->> 'result_pages')::integer as result_pages,
       (counts ->> 'postings')::integer as postings_fetched,
       (counts ->> 'loaded')::integer as rows_loaded,
       (counts ->> 'quarantined')::integer as rows_quarantined
from core.scrape_runs;
