-- Rows without a price were hidden, and have no reason. The first refresh prices every zone again.
delete from core.rent_quotes where predicted is null;
alter table core.rent_quotes
    add has_homes boolean,
    add is_fallback boolean not null default false,
    add note text;
