create or replace view core.market_units as
select market, kind, {{ by_family("currency") }} as currency, coalesce(area_unit, 'sqft') as area_unit,
       case area_unit when 'm2' then 1 / 0.3048 ^ 2 else 1 end::double precision as sqft_per_area_unit,
       {{ by_family("volume_unit") }} as volume_unit, display_name
from core.markets m
-- This omits a removed market whose views gave way to others of the same names.
where described_as is distinct from 'without views';

create or replace view analytics.markets as
select market, kind, currency, {{ by_family("area_unit") }} as area_unit, volume_unit, display_name
from core.market_units m;

create or replace view analytics.market_attributes as
select market, name as attribute, type, header from core.market_attributes;
