-- Within a band of prices, these figures only reflect the banding.
delete from core.model_metrics where segment like 'price\_band=%' and metric in ('r2', 'prd', 'prb');
