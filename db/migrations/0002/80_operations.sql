alter table core.notifications
    add failure text, -- why the last attempt to send it failed
    add dropped_at timestamptz; -- the webhook refused it and took a later one

alter table core.incidents add advice text;

alter table core.runs
    add result text, -- what a completed run did, in a few words
    add request jsonb; -- of an action asked for in the UI: its form, by which a repeat is known
