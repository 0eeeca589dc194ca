-- Many different dwellings have come with each of these values, so listings are stored without it.
create table core.shared_ids (
    market text not null,
    source text not null,
    field text not null, -- This is the column of core.listings that held the value.
    value text not null,
    scope text not null, -- A unit id is judged within its building. For other ids this is empty.
    primary key (market, source, field, value, scope)
);
