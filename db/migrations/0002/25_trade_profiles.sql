-- `replay` finds which statuses make a trade by the profile that the batch was read with.
update core.batches set layout = layout || '{"profile": "victoria"}'
where kind = 'trades' and 2 <= (
    select count(distinct spelt.header)
    from jsonb_each_text(layout -> 'columns'), regexp_replace(lower(value), '[^a-z]', '', 'g') spelt (header)
    where spelt.header in ('watershareid', 'approvedrefuseddate', 'recordedrejecteddate')
);
