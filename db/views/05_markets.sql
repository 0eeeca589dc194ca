-- Trades carry their own units, which are the same in all of a market's rows that are not retracted.
create or replace view core.market_units as
select m.market, m.kind, coalesce(t.currency, m.currency) as currency, coalesce(m.area_unit, 'sqft') as area_unit,
       case m.area_unit when 'm2' then 1 / 0.3048 ^ 2 else 1 end::double precision as sqft_per_area_unit,
       t.unit as volume_unit
from core.markets m
left join lateral (
    (select currency, unit from core.trades
     where m.kind = 'water' and market = m.market and not retracted order by trade_id desc limit 1)
    union all
    (select currency, unit from core.trades where m.kind = 'water' and market = m.market order by trade_id desc limit 1)
    limit 1
) t on true;

create or replace view analytics.markets as
select market, kind, currency, case when kind <> 'water' then area_unit end as area_unit, volume_unit
from core.market_units;

create or replace view analytics.market_attributes as
select market, name as attribute, type, header from core.market_attributes;
