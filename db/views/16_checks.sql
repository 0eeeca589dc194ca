create or replace view analytics.checks as
select batch_id, expectation, column_name, expected, observed, finding is null as success, finding, consequence
from core.checks;

-- A source's rows of these days failed a check, and nobody has vouched for them.
create or replace view core.questioned_days as
select market, source, batch_id, origin, check_id, column_name, finding, unnest(questioned_days) as day
from core.checks join core.batches using (batch_id)
where questioned_days is not null and status = 'loaded';
