-- Each market's latest scheduled report.
create table core.reports (
    market text primary key references core.markets on delete cascade,
    quarter date not null,
    headline text not null,
    html text not null,
    made_at timestamptz not null default now()
);
