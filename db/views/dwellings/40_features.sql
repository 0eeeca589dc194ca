-- creates view analytics.{{ name }}_features
-- The paper's names exist from the start, whatever is loaded. A new market also gets what rent has gained since.
select core.extend_market_features('{{ name }}', (
    select jsonb_object_agg(name, null::text)
    from unnest(array[
        'units_500_walk', 'sqft_unit_500_walk', 'rich_500_walk', 'singles_500_walk', 'elderly_hh_500_walk',
        'children_500_walk', 'jobs_500_walk', 'jobs_1500_walk', 'jobs_10000', 'jobs_25000', 'pop_10000',
        'pop_black_10000', 'pop_hisp_10000', 'pop_asian_10000'
    ]) name
) || (
    select coalesce(jsonb_object_agg(attname, col_description(attrelid, attnum)), '{}')
    from pg_attribute where attrelid = to_regclass('analytics.rent_features') and attnum > 7
), rebuild => true);
