-- A correction that leaves a row's price, place and date alone gives it a new revision, so that a refresh sees
-- the change, and keeps here the revision whose screening still holds for it. It is null in any other row.
alter table core.listings add screen_revision bigint;
alter table core.trades add screen_revision bigint;
