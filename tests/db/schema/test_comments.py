from tests.support.analysts import ask


def test_every_view_column_and_function_has_a_comment(engine):
    described = ask(
        engine,
        """with published as (
               select oid, relname from pg_class
               where relnamespace = 'analytics'::regnamespace and relkind in ('r', 'v', 'm', 'p')
           )
           select relname as name, obj_description(oid, 'pg_class') as comment from published
           union all
           select relname || '.' || attname, col_description(oid, attnum)
           from published join pg_attribute on attrelid = oid and attnum > 0 and not attisdropped
           union all
           select proname || '()', obj_description(oid, 'pg_proc')
           from pg_proc where pronamespace = 'analytics'::regnamespace""",
    )
    assert {"rent_summary", "requests.note", "rent_comparables()"} <= set(described["name"])
    assert described.loc[described["comment"].isna(), "name"].tolist() == []


def test_views_with_a_place_have_an_integer_key_and_a_county(engine):
    views = ask(
        engine,
        """select table_name, bool_or(column_name = 'county') as has_county,
                  bool_or(ordinal_position = 1 and data_type in ('integer', 'bigint')) as has_key
           from information_schema.columns join information_schema.views using (table_schema, table_name)
           where table_schema = 'analytics' and table_name <> 'requests'
           group by 1 having bool_or(column_name = 'lat')""",
    )
    assert {"listings", "rent_predictions", "rent_by_zone", "rent_summary"} <= set(views["table_name"])
    assert views.loc[~(views["has_county"] & views["has_key"]), "table_name"].tolist() == []
