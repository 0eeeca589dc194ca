alter table core.listings rename rent to price;
alter table core.listing_sightings rename rent to price;
update core.row_versions
set before = before - 'rent' || jsonb_build_object('price', before -> 'rent'),
    after = after - 'rent' || jsonb_build_object('price', after -> 'rent')
where kind = 'listings';
