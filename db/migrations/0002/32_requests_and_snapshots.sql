-- The trigger check_request takes over from these, for any market.
alter table analytics.requests
    drop constraint market_is_rent_or_water,
    drop constraint rent_needs_lat_lon_and_sqft,
    drop constraint water_needs_region_and_quantity,
    drop constraint attributes_is_a_short_object,
    add constraint attributes_is_an_object check (jsonb_typeof(attributes) = 'object'),
    add currency text;

-- One of these, left waiting, failed every refresh of its market.
update analytics.requests
set region = left(region, 200), direction = left(direction, 200), answered_at = now(),
    note = 'declined: a term was over 200 characters, and is cut short here'
where answered_at is null and greatest(length(region), length(direction)) > 200;

-- The settings that decided how each market read proposals when the snapshot was taken.
alter table core.snapshot_markets add assumptions jsonb not null default '{}';
update core.snapshot_markets m set assumptions = jsonb_build_object('discount_rate', s.discount_rate)
from core.snapshots s where s.schema_name = m.schema_name and m.market = 'water';
alter table core.snapshots drop discount_rate;
