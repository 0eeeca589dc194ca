create or replace function core.percent(share double precision) returns text
language sql immutable return round(100 * share::numeric, 1) || '%';

create or replace view core.model_descriptions as
select m.market, m.model_id,
       format('model %s (%s, trained through %s%s)', m.model_id, m.estimator, m.trained_through,
              ', MdAPE ' || core.percent(scored.value) || ' on its latest hold-out') as description
from core.models m
left join lateral (
    select value from core.model_metrics x
    where x.model_id in (m.model_id, m.rebuilt_from) and split in ('latest_holdout', 'holdout')
      and (segment, metric) = ('all', 'mdape')
    order by split = 'latest_holdout' desc limit 1
) scored on true;

create or replace view analytics.live_errors_by_period as
select market, period, date_trunc(period, observed_on)::date as first_day,
       array_agg(distinct model_id) as model_ids, count(*) as observations,
       percentile_cont(0.5) within group (order by abs(predicted / actual - 1)) as mdape,
       percentile_cont(0.5) within group (order by predicted / actual - 1) as median_bias,
       avg((actual between predicted_low and predicted_high)::integer)::double precision as coverage
from analytics.first_predictions, (values ('week'), ('month'), ('quarter')) periods (period)
where is_live
group by 1, 2, 3;

create or replace view analytics.incidents as
select incident_id, key as incident, message, advice, opened_at, closed_at from core.incidents;

create or replace view analytics.health as
with declared as (
    select market, kind, 2 * (section ->> 'holdout_days')::integer as stale_days
    from core.markets, core.settings,
         coalesce(document -> 'markets' -> market, document -> market) as section
    where section -> 'holdout_days' is not null
), items (position, market, item, state, summary, advice, value, since) as (
    select 1, null, case when is_alive then 'scheduler' else 'scheduler down' end,
           case when is_alive then 'ok' else 'problem' end,
           case when is_alive then 'running' else '`pricegrove up` is not running, or has no worker' end,
           'Start `pricegrove up`. If it runs, see that a worker is online under Work Pools.',
           null::double precision, null::timestamptz
    from (
        select exists (
            select from core.marks where name = 'scheduler pulse' and marked_at > now() - interval '2 minutes'
        ) as is_alive
    ) pulse
    union all
    select 1, null, 'requests', case when is_answering then 'ok' else 'warning' end,
           case when is_answering then 'answered at once' else 'nothing is answering; they wait for the next refresh' end,
           'Start `pricegrove up`. If it runs, read .pricegrove/answering.log.', null, null
    from analytics.is_answering()
    union all
    select 17, market, 'requests', 'warning', 'they wait: ' || value,
           'They are answered as soon as that is mended.', null, marked_at
    from declared join core.marks on name = 'answering trouble in ' || market
    where analytics.is_answering()
    union all
    select 2, (select market from core.markets where starts_with(key, market || ' ')), key, 'problem',
           message, coalesce(advice, 'See the runbook.'), null, opened_at
    from core.incidents where closed_at is null
    union all
    select 3, null, 'alerts', case value when 'webhook' then 'ok' else 'warning' end,
           case value when 'webhook' then 'posted to the webhook' else 'they go nowhere, as no webhook is set' end,
           'Nobody is told of an incident. Set PRICEGROVE_WEBHOOK_URL, restart `pricegrove up`, and run `test alert`.',
           null, null
    from core.marks where name = 'alerts go to'
    union all
    select 3, null, 'schedule', 'warning', substr(name, length('schedule of ') + 1) || ' is paused',
           'To resume it, switch its schedule on under Deployments.', null, marked_at
    from core.marks where starts_with(name, 'schedule of ') and value = 'paused'
    union all
    select 4, null, 'backup', 'ok', coalesce('last written ' || to_char(max(marked_at), 'YYYY-MM-DD HH24:MI TZ'), 'none yet'),
           null, null, max(marked_at)
    from core.marks where name = 'last backup'
    union all
    select 10, market, 'champion',
           case when estimator = 'baseline' then 'warning' else 'ok' end, coalesce(description, 'none yet'),
           'The baseline is a plain recent median. A better model replaces it by winning a contest.',
           model_id, promoted_at
    from declared left join analytics.champions using (market) left join core.model_descriptions using (market, model_id)
    union all
    select 11, market, 'promotion', case when promotion_suspended is null then 'ok' else 'warning' end,
           coalesce('suspended after a ' || promotion_suspended, 'allowed'),
           'No challenger can replace the champion. Run `resume` once the cause is dealt with.', null, null
    from declared join analytics.champions using (market)
    union all
    select 12, market, 'last contest', 'ok', format('%s, %s: %s', decided_at::date, decision, reason), null, null, decided_at
    from declared, lateral (
        select decided_at, decision, reason from core.promotions p
        where p.market = declared.market and holdout_rows is not null order by promotion_id desc limit 1
    ) latest
    union all
    select live.position, market, item, 'ok', coalesce(summary, 'not known until the champion has priced new rows'),
           null, value, null
    from declared
    join analytics.champions using (market)
    left join analytics.live_errors using (market, model_id),
    lateral (values
        (13, 'live error',
         'MdAPE ' || core.percent(mdape)
             || format(' on %s rows, %s to %s', to_char(observations, 'FM999,999,999'), first_on, last_on),
         mdape),
        (14, 'live coverage',
         core.percent(coverage) || ' of those prices lay within their 80% interval', coverage)
    ) live (position, item, summary, value)
    union all
    select 15, market, 'data age', case when current_date - newest > stale_days then 'warning' else 'ok' end,
           coalesce('the newest row is dated ' || newest || case current_date - newest
               when 0 then ', today' when 1 then ', yesterday' else format(', %s days ago', current_date - newest) end,
               case when exists (select from analytics.holds h where h.market = m.market and status = 'open')
                    then 'every row is held' else 'no data yet' end),
           'Prices rest on old data. See that files still reach the inbox, that `scrape` finds listings, and that '
               'no newer rows wait in a hold.',
           current_date - newest, null
    -- A market with no rows would be looked for among all the others' rows. The offset makes it one search.
    from declared m, lateral (
        select case when exists (select from core.batches b where b.market = m.market)
                    then {{ by_family("newest_day") }} end as newest offset 0
    ) dates
    union all
    select 18, market, 'checks', 'warning', format('%s (batch %s): %s', origin, batch_id, findings),
           'This alone holds no rows. Look at the file, and `retract` the batch if it is wrong.', null, null
    from (
        select distinct on (market, source) market, origin, batch_id from core.batches join core.markets using (market)
        where status = 'loaded' and rows_loaded > 0 order by market, source, batch_id desc
    ) latest, lateral (
        select string_agg(finding, '; ' order by check_id) as findings from core.checks c
        where c.batch_id = latest.batch_id and consequence in (
            'warning', 'figures that depend on the rows are in doubt', 'those rows are held if their prices are off')
    ) failed
    where findings is not null
    union all
    select 16, market, 'holds', case when groups > 0 then 'warning' else 'ok' end,
           coalesce(nullif(concat_ws('; ', to_char(in_groups, 'FM999,999,999') || ' rows wait in hold ' || ids,
                                     'single wild rows left out: ' || to_char(single, 'FM999,999,999')), ''), 'none'),
           'Each hold has an incident, which says how to settle it.', coalesce(in_groups, 0) + coalesce(single, 0), since
    from declared, lateral (
        select count(*) filter (where is_group) as groups, sum(rows) filter (where is_group) as in_groups,
               sum(rows) filter (where not is_group) as single, min(opened_at) filter (where is_group) as since,
               string_agg(hold_id::text, ', ' order by hold_id) filter (where is_group) as ids
        from (select *, grouping <> 'row' as is_group from analytics.holds) h
        where h.market = declared.market and status = 'open'
    ) held
)
select market, item, state, summary, case when state <> 'ok' then advice end as advice, value, since
from items
order by state <> 'problem', market nulls first, position, since, item desc;
