create or replace view analytics.studies as
select market, as_of, observations, method, finished_at from core.studies;

create or replace view analytics.water_study_configurations as
select r.* from core.studies, jsonb_to_recordset(tables -> 'configurations') as r (
    model text, ntree integer, mtry integer, nodesize integer, variable_count integer, variables text
) where market = 'water';

create or replace view analytics.water_study_performance as
select r.* from core.studies, jsonb_to_recordset(tables -> 'performance') as r (
    model text, metric text, mean float8, best float8, coefficient_of_variation float8
) where market = 'water';

create or replace view analytics.water_study_bias_tests as
select r.* from core.studies, jsonb_to_recordset(tables -> 'bias_tests') as r (
    regression text, model text, degrees_of_freedom integer, slope float8, slope_t float8,
    slope_p float8, intercept float8, intercept_t float8, intercept_p float8
) where market = 'water';

create or replace view analytics.water_study_final_year as
select r.* from core.studies, jsonb_to_recordset(tables -> 'final_year') as r (
    model text, trades integer, pcc float8, pcc_squared float8, r2 float8, nrmse float8
) where market = 'water';

create or replace view analytics.water_study_elimination as
select r.* from core.studies, jsonb_to_recordset(tables -> 'elimination') as r (
    ranking text, variable_count integer, pcc float8, pcc_squared float8, r2 float8, nrmse float8,
    optimal boolean, variables text
) where market = 'water';

create or replace view analytics.water_study_rounds as
select r.* from core.studies, jsonb_to_recordset(tables -> 'rounds') as r (
    model text, replication integer, fold integer, ntree integer, mtry integer, nodesize integer,
    pcc float8, pcc_squared float8, r2 float8, nrmse float8, slope float8, intercept float8
) where market = 'water';

create or replace view analytics.water_study_importance as
select r.* from core.studies, jsonb_to_recordset(tables -> 'importance') as r (
    variable text, permutation float8, permutation_rank integer, impurity float8, impurity_rank integer
) where market = 'water';

create or replace view analytics.rent_study_profile as
select r.* from core.studies, jsonb_to_recordset(tables -> 'profile') as r (
    variable text, count integer, mean float8, std float8, min float8, lower_quartile float8,
    median float8, upper_quartile float8, max float8
) where market = 'rent';

create or replace view analytics.rent_study_coefficients as
select r.* from core.studies, jsonb_to_recordset(tables -> 'coefficients') as r (
    variable text, coefficient float8, standard_error float8, t float8, p_value float8, low float8,
    high float8
) where market = 'rent';

create or replace view analytics.rent_study_scores as
select r.* from core.studies, jsonb_to_recordset(tables -> 'scores') as r (
    split text, model text, listings integer, r2 float8, rmse float8, mdape float8, median_bias float8
) where market = 'rent';

create or replace view analytics.rent_study_importance as
select r.* from core.studies, jsonb_to_recordset(tables -> 'importance') as r (
    variable text, importance float8
) where market = 'rent';

create or replace view analytics.rent_study_clustering as
select r.* from core.studies, jsonb_to_recordset(tables -> 'clustering') as r (
    model text, places integer, morans_i float8, p_value float8
) where market = 'rent';
