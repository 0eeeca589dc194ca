-- The place of an unfinished RentCast pass now also says how many pages its area needs. Zero means unknown.
update core.scrape_passes set frontier = frontier || '[0]' where source = 'rentcast' and frontier is not null;
