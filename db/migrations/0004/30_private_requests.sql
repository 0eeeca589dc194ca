-- Row security lets each login see only its own requests. PostgreSQL refuses COPY into such a table, so the
-- public name passes to a view, which takes COPY through a trigger. Analysts' existing views follow the table.
alter table analytics.requests rename to stored_requests;
alter table analytics.stored_requests enable row level security;

-- Both names must match, so that a colleague's function or materialized view shows neither login's rows.
create policy own_requests on analytics.stored_requests
    using (requested_by = session_user and requested_by = current_user);

create view analytics.requests with (security_invoker) as select * from analytics.stored_requests;

-- Whoever had a right on the table has it on the view.
do $$
declare
    statement text;
begin
    for statement in
        select format('grant %s %s on analytics.requests to %s', privilege_type, columns,
                      case when grantee = 0 then 'public' else grantee::regrole::text end)
        from (select '' as columns, relacl as acl from pg_class where oid = 'analytics.stored_requests'::regclass
              union all
              select format('(%I)', attname), attacl from pg_attribute
              where attrelid = 'analytics.stored_requests'::regclass and not attisdropped) rights,
             aclexplode(acl)
    loop
        execute statement;
    end loop;
end $$;

-- A login's role is named after its database. Earlier versions left the old role's name on a request when a
-- backup was restored under another database name, so such requests are given to the same login's present role.
with present as (
    select name, case when database ~ '^[a-z][a-z0-9_]{0,31}$' and not starts_with(database || '_', 'pg_') then database
                      else 'pricegrove_' || left(encode(sha256(convert_to(database, 'UTF8')), 'hex'), 12)
                 end || '_' || name as role
    from core.analyst_access, (select name from core.logins union all select 'sql') names
), former as (
    select requested_by, min(role) as role
    from (select distinct requested_by from analytics.stored_requests) askers
    join present on right(requested_by, length(name) + 1) = '_' || name
    where requested_by not in (select role from present)
      and requested_by not in (
          select rolname from pg_roles
          where starts_with(shobj_description(oid, 'pg_authid'), 'Made by pricegrove') is not true)
    group by requested_by having count(*) = 1
)
update analytics.stored_requests r set requested_by = former.role from former where former.requested_by = r.requested_by;
