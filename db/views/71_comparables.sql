-- Unlikeness is a distance in which 1 km, 20% of floor area and 120 days each count 1, and a bedroom 1.5.
-- The search widens until no listing outside it could be among the five, or until it holds 1,500.
create or replace function analytics.rent_comparables_at(
    at_lat double precision, at_lon double precision, of_sqft double precision,
    of_bedrooms double precision default null, before date default null, other_than_dwelling bigint default null
) returns table (
    rank integer, listing_id bigint, posted_on date, rent double precision, sqft double precision,
    bedrooms real, bathrooms real, lat double precision, lon double precision,
    distance_km double precision, unlikeness double precision,
    source text, source_id text, source_file text, source_row integer
) language plpgsql stable security definer rows 5
set search_path = pg_catalog, pg_temp set plan_cache_mode = force_generic_plan set jit = off as $$
#variable_conflict use_column
declare
    widest constant double precision := 16;
    km_north constant double precision := 111.2;
    km_east constant double precision := 111.2 * greatest(cos(radians(at_lat)), 0.1);
    newest date;
    reach double precision;
    squares integer[];
    chosen record;
begin
    before := coalesce(before, current_date);
    select max(posted_on) into newest from core.accepted_listings where market = 'rent' and posted_on < before;
    if num_nulls(newest, at_lat, at_lon, of_sqft) > 0 or of_sqft <= 0 or abs(at_lat) > 90 or abs(at_lon) > 180 then
        return;
    end if;
    foreach reach in array array[0.3, 0.45, 0.7, 1, 1.5, 2.2, 3.3, 5, 7.5, 11, widest] loop
        squares := array(
            select north * 100000 + east
            from generate_series(floor((at_lat - reach / km_north) * 200)::integer,
                                 floor((at_lat + reach / km_north) * 200)::integer) north,
                 generate_series(floor((at_lon - reach / km_east) * 200)::integer,
                                 floor((at_lon + reach / km_east) * 200)::integer) east
        );
        with near as materialized (
            select listing_id, dwelling_id, km, sqrt(
                       km * km + ln(sqft / of_sqft) ^ 2 / 0.04 + ((newest - posted_on)::float8 / 120) ^ 2
                       + case when of_bedrooms is null then 0 when bedrooms is null then 1
                              else 2.25 * least(abs(bedrooms - of_bedrooms), 2) ^ 2 end
                   ) as unlikeness
            from unnest(squares) square,
            lateral (
                select listing_id, dwelling_id, posted_on, sqft, bedrooms,
                       sqrt(((lat - at_lat) * km_north) ^ 2 + ((lon - at_lon) * km_east) ^ 2) as km
                from core.accepted_listings
                where market = 'rent' and core.square(lat, lon) = square
                  and posted_on between newest - case when reach < widest then ceil(120 * reach) else 1e5 end::integer
                                    and newest
                  and sqft between of_sqft / exp(0.2 * reach) and of_sqft * exp(0.2 * reach)
                  and known_on < before and dwelling_id is distinct from other_than_dwelling
                offset 0 -- one short index scan a square, whatever the statistics say
            ) in_square
            where km <= reach
        ), best as (
            select * from (
                select distinct on (dwelling_id) * from near order by dwelling_id, unlikeness, listing_id
            ) dwellings
            order by unlikeness, listing_id limit 5
        )
        select array_agg(listing_id) as ids, array_agg(km) as kms, array_agg(unlikeness) as unlikenesses,
               count(*) = 5 and (max(unlikeness) <= reach or (select count(*) from near) >= 1500) as is_settled
        into chosen from best;
        exit when chosen.is_settled;
    end loop;
    return query
    select row_number() over (order by best.unlikeness, l.listing_id)::integer, l.listing_id, l.posted_on, l.price,
           l.sqft, l.bedrooms, l.bathrooms, l.lat, l.lon, best.km, best.unlikeness,
           l.source, l.source_id, b.origin, l.source_row
    from unnest(chosen.ids, chosen.kms, chosen.unlikenesses) best (id, km, unlikeness)
    join core.listings l on l.listing_id = best.id
    join core.batches b using (batch_id)
    order by 1;
end $$;
comment on function analytics.rent_comparables_at is
    'The five dwellings within 16 km most like these terms, among listings known before a date (default today).';

create or replace function analytics.rent_comparables(of_listing bigint) returns table (
    rank integer, listing_id bigint, posted_on date, rent double precision, sqft double precision,
    bedrooms real, bathrooms real, lat double precision, lon double precision,
    distance_km double precision, unlikeness double precision,
    source text, source_id text, source_file text, source_row integer
) language sql stable security definer rows 5 set search_path = pg_catalog, pg_temp as $$
    select c.*
    from core.listings l,
         analytics.rent_comparables_at(l.lat, l.lon, l.sqft, l.bedrooms, l.posted_on, l.dwelling_id) c
    where l.listing_id = of_listing and l.market = 'rent'
    order by c.rank
$$;
comment on function analytics.rent_comparables is
    'The five other dwellings most like a listing, among those listed before it, with their file and row.';

-- Only trades of the same duration class are compared. Those that share the region and every stated term
-- come first, then those of the region, then the rest; within each, a factor e of volume and 60 days count 1.
create or replace function analytics.water_comparables_at(
    in_region text, of_quantity double precision, of_duration_years double precision default null,
    of_direction text default null, of_attributes jsonb default '{}', before date default null
) returns table (
    rank integer, trade_id bigint, traded_on date, price double precision, quantity double precision,
    region text, direction text, duration_years double precision, attributes jsonb,
    differing_terms integer, unlikeness double precision,
    source text, source_id text, source_file text, source_row integer
) language sql stable security definer rows 5 set search_path = pg_catalog, pg_temp set jit = off
set enable_sort = off -- so as to walk back from the date and stop, not sort the whole history
as $$
    with earlier as not materialized (
        select * from core.accepted_trades
        where traded_on < coalesce(before, current_date) and known_on < coalesce(before, current_date)
          and market = 'water' and analytics.duration_class(duration_years) = analytics.duration_class(of_duration_years)
    ), alike as (
        select * from earlier
        where region = in_region and attributes @> of_attributes and (direction = of_direction or of_direction is null)
        order by traded_on desc, trade_id desc limit 300
    ), regional as (
        select * from earlier where region = in_region and (select count(*) from alike) < 5
        order by traded_on desc, trade_id desc limit 1000
    ), elsewhere as (
        select * from earlier where (select count(*) from alike) < 5 and (select count(*) from regional) < 5
        order by traded_on desc, trade_id desc limit 1000
    ), scored as (
        select t.*,
               (region <> in_region)::integer
                   + (of_direction is not null and direction is distinct from of_direction)::integer
                   + (select count(*) from jsonb_each(of_attributes) a
                      where attributes -> a.key is distinct from a.value)::integer as differing_terms,
               sqrt(ln(quantity / of_quantity) ^ 2 + ((max(traded_on) over () - traded_on)::float8 / 60) ^ 2)
                   as unlikeness
        from (select * from alike union select * from regional union select * from elsewhere) t
        where of_quantity > 0
    )
    select row_number() over (order by region <> in_region, differing_terms, unlikeness, trade_id)::integer,
           trade_id, traded_on, price, quantity, region, direction, duration_years, attributes,
           differing_terms, unlikeness, s.source, source_id, b.origin, source_row
    from scored s join core.batches b using (batch_id)
    order by 1 limit 5
$$;
comment on function analytics.water_comparables_at is
    'The five trades most like these terms, among those known before a date (default today).';

create or replace function analytics.water_comparables(of_trade bigint) returns table (
    rank integer, trade_id bigint, traded_on date, price double precision, quantity double precision,
    region text, direction text, duration_years double precision, attributes jsonb,
    differing_terms integer, unlikeness double precision,
    source text, source_id text, source_file text, source_row integer
) language sql stable security definer rows 5 set search_path = pg_catalog, pg_temp as $$
    select c.*
    from core.trades t,
         analytics.water_comparables_at(t.region, t.quantity, t.duration_years, t.direction, t.attributes, t.traded_on) c
    where t.trade_id = of_trade and t.market = 'water'
    order by c.rank
$$;
comment on function analytics.water_comparables is
    'The five trades most like a trade, among those known before it, with their file and row.';
