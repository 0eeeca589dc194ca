-- The units that the comments of a market's views were written for. Null until it has views.
alter table core.markets add described_as text;

drop function if exists core.extend_rent_features;
