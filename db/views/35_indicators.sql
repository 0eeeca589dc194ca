create or replace view analytics.indicator_revisions as
select source, indicator, region, period, value, unit, available_on, frequency, note, batch_id, revision_id
from core.indicator_revisions;

create or replace view analytics.indicators as
select source, indicator, region, period, value, unit, available_on, frequency, note, batch_id
from (
    select distinct on (source, indicator, region, period) *
    from core.indicator_revisions
    order by source, indicator, region, period, revision_id desc
) newest
where value is not null;

-- Plain SQL over a view that analysts can read, so that the caller's filters reach the index.
create or replace function analytics.indicators_as_of(as_of date)
returns setof analytics.indicators language sql stable as $$
    select source, indicator, region, period, value, unit, available_on, frequency, note, batch_id
    from (
        select distinct on (source, indicator, region, period) *
        from analytics.indicator_revisions
        where available_on <= as_of
        order by source, indicator, region, period, revision_id desc
    ) newest
    where value is not null
$$;
comment on function analytics.indicators_as_of is 'The indicators as they were known at the end of a day.';

create or replace view analytics.source_status as
with by_indicator as (
    select source, indicator, max(period) as newest_period, max(period + due_after_days) as due_on
    from core.indicator_series s
    cross join lateral (
        select period from core.indicator_values v
        where v.series_id = s.series_id and value is not null
          and (select status from core.batches b where b.batch_id = v.batch_id) = 'loaded'
        order by period desc limit 1
    ) newest
    group by source, indicator
), by_source as (
    select source, max(newest_period) as newest_period, min(due_on) as due_on,
           string_agg(indicator, ', ' order by indicator) filter (where due_on < current_date) as late
    from by_indicator
    group by source
)
select source,
       case when last_error is not null then 'failing'
            when discontinued then 'discontinued'
            when late is not null then 'overdue'
            else 'current' end as status,
       last_success_at, newest_period, late is not null as overdue, due_on, late as overdue_indicators,
       discontinued, pulled, last_attempt_at, last_error
from core.indicator_sources
left join by_source using (source);
