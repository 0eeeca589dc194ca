-- Version 0.1.0 left work that takes the program's readers and feature code. `upgrade` does it straight after
-- the migrations, in pricegrove/upgrade_tasks.py.
create table core.upgrade_tasks (
    task_id bigint generated always as identity primary key,
    task text not null,
    market text not null,
    subject_id bigint not null -- This is a batch_id or a model_id.
);

insert into core.upgrade_tasks (task, market, subject_id)
select 'draw a feature check', market, model_id from core.models
where metadata_sha256 is not null and feature_check_sha256 is null;

insert into core.upgrade_tasks (task, market, subject_id)
select task, market, batch_id
from core.batches b, lateral (values
    (1, 'record duplicates', duplicates_unrecorded and status = 'loaded'),
    (2, 'load rows with no floor area', replay_reason is not null and status <> 'retracted'
        and (batch_id, replay_reason) in (select batch_id, reason from core.quarantine))
) tasks (position, task, is_due)
where is_due and not exists (select from core.batches c where c.status = 'loaded' and b.batch_id = any (c.replaces))
order by position, batch_id;

alter table core.batches drop duplicates_unrecorded, drop replay_reason;
