create or replace view analytics.reports as
select market, quarter, headline, made_at, html from core.reports;
