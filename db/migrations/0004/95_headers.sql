-- The headers of a file of listings or trades, by which later files find their source.
alter table core.batches add headers text[];

-- Of earlier files, only the headers that were read are known.
update core.batches set headers = array(
    select distinct header #>> '{}'
    from (select jsonb_path_query(layout, '$.columns.*')
          union all select jsonb_path_query(layout, '$.attribute_columns.*.header')) as found (header)
    where jsonb_typeof(header) = 'string')
where kind in ('listings', 'trades') and layout ? 'columns';
