create table core.zone_income (
    layer_id bigint references core.layers on delete cascade,
    zone_id text,
    income_fifth smallint not null check (income_fifth between 1 and 5),
    primary key (layer_id, zone_id)
);
