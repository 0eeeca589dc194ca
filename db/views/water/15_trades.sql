create or replace view analytics.{{ rows_view }} as
select trade_id, source, traded_on, region, quantity, price, source_id, date_precision, known_on, direction,
       duration_years, committed_quantity, price * quantity as total_price,
       price * quantity / committed_quantity as price_per_committed_unit, unit, currency, attributes,
       batch_id, source_row, standing, analytics.yearly_price(price, duration_years) as yearly_price
from core.current_trades
where market = '{{ name }}';
