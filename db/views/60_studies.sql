create or replace view analytics.studies as
select market, as_of, observations, method, finished_at from core.studies;

{% macro study_view(market, table, columns) %}
create or replace view analytics.{{ market }}_study_{{ table }} as
select r.* from core.studies, jsonb_to_recordset(tables -> '{{ table }}') as r ({{ columns }}) where market = '{{ market }}';
{% endmacro %}

{{ study_view("water", "configurations", "
    model text, ntree integer, mtry integer, nodesize integer, variable_count integer, variables text") }}
{{ study_view("water", "performance", "
    model text, metric text, mean float8, best float8, coefficient_of_variation float8") }}
{{ study_view("water", "bias_tests", "
    regression text, model text, degrees_of_freedom integer, slope float8, slope_t float8,
    slope_p float8, intercept float8, intercept_t float8, intercept_p float8") }}
{{ study_view("water", "final_year", "
    model text, trades integer, pcc float8, pcc_squared float8, r2 float8, nrmse float8") }}
{{ study_view("water", "elimination", "
    ranking text, variable_count integer, pcc float8, pcc_squared float8, r2 float8, nrmse float8,
    optimal boolean, variables text") }}
{{ study_view("water", "rounds", "
    model text, replication integer, fold integer, ntree integer, mtry integer, nodesize integer,
    pcc float8, pcc_squared float8, r2 float8, nrmse float8, slope float8, intercept float8") }}
{{ study_view("water", "importance", "
    variable text, permutation float8, permutation_rank integer, impurity float8, impurity_rank integer") }}
{{ study_view("rent", "profile", "
    variable text, count integer, mean float8, std float8, min float8, lower_quartile float8,
    median float8, upper_quartile float8, max float8") }}
{{ study_view("rent", "coefficients", "
    variable text, coefficient float8, standard_error float8, t float8, p_value float8, low float8,
    high float8") }}
{{ study_view("rent", "scores", "
    split text, model text, listings integer, r2 float8, rmse float8, mdape float8, median_bias float8") }}
{{ study_view("rent", "importance", "
    variable text, importance float8") }}
{{ study_view("rent", "clustering", "
    model text, places integer, morans_i float8, p_value float8") }}
