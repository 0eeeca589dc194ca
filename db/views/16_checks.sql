create or replace view analytics.checks as
select batch_id, expectation, column_name, expected, observed, finding is null as success, finding, consequence
from core.checks;
