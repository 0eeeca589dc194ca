create or replace view analytics.rent_predictions as
select l.listing_id, l.dwelling_id, l.posted_on, l.lat, l.lon, l.price as rent,
       p.predicted as predicted_rent, p.predicted / l.sqft as predicted_rent_per_sqft,
       p.low as predicted_low, p.high as predicted_high, p.split, p.model_id,
       p.out_of_range, l.sqft, l.bedrooms, p.county, p.zone_id
from core.predictions p
join core.listings l on l.listing_id = p.observation_id
where p.market = 'rent' and not l.retracted;

create or replace view analytics.water_predictions as
select t.trade_id, t.traded_on, t.price, p.predicted as predicted_price,
       p.low as predicted_low, p.high as predicted_high, p.split, p.model_id,
       p.out_of_range, t.region, t.direction, t.duration_years, t.quantity, t.attributes
from core.predictions p
join core.trades t on t.trade_id = p.observation_id
where p.market = 'water' and not t.retracted;

create or replace view analytics.rent_by_zone as
select hashtextextended(zone_id, bedrooms) >> 12 as zone_unit_id, zone_id, county, lat, lon, bedrooms, sqft,
       predicted as predicted_rent, predicted / sqft as predicted_rent_per_sqft,
       low as predicted_low, high as predicted_high, support as listings_nearby,
       support = 0 as no_listings_near, out_of_range, priced_on, model_id
from core.rent_quotes
where predicted is not null;

create or replace view analytics.water_quotes as
select region, direction, duration_class, duration_years, attributes, quantity,
       predicted as predicted_price, low as predicted_low, high as predicted_high,
       predicted * quantity as predicted_total, support as supporting_trades, support_age_days,
       out_of_range, note, priced_on, model_id
from core.water_quotes;

create or replace view analytics.set_aside as
select market, observation_id, reason from core.set_aside;

create or replace view analytics.first_predictions as
select market, observation_id, o.observed_on, o.actual, p.predicted,
       p.low as predicted_low, p.high as predicted_high, p.split, p.model_id, p.published_at
from (
    select * from core.replaced_predictions
    union all
    select * from core.predictions c
    where not exists (
        select from core.replaced_predictions r where (r.observation_id, r.market) = (c.observation_id, c.market)
    )
) p
join core.observations o using (market, observation_id)
where not o.retracted;

create or replace view analytics.live_errors as
select market, model_id, count(*) as observations, min(observed_on) as first_on, max(observed_on) as last_on,
       avg(abs(ln(predicted / actual))) as mean_abs_log_error,
       percentile_cont(0.5) within group (order by abs(predicted / actual - 1)) as mdape,
       percentile_cont(0.5) within group (order by predicted / actual - 1) as median_bias,
       avg((actual between predicted_low and predicted_high)::integer)::double precision as coverage
from analytics.first_predictions
where split = 'new'
group by market, model_id;
