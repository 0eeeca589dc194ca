from datetime import datetime
from functools import partial

import openpyxl
import pytest

from common.errors import PricegroveError
from db.analysts.access import open_analyst_engine
from db.analysts.query import run_as_analyst
from pricegrove import excel
from pricegrove.export import export_view
from tests.support.analysts import change

TEXTS = ["=1+1", "{=1+1}", "+1", "06001", "https://example.org", "<r></r></is><f>1+1</f><is><r></r>", "é"]


@pytest.fixture(scope="module")
def database(new_database):
    with new_database() as engine:
        yield engine


@pytest.fixture
def sheet_of(database, tmp_path):
    def export(query, **parameters):
        create = f"create view analytics.mine as {query}; grant select on analytics.mine to public"
        change(database, f"drop view if exists analytics.mine; {create}", **parameters)
        run = partial(run_as_analyst, open_analyst_engine(database), timeout_seconds=30)
        export_view(run, "mine", "true", tmp_path / "out.xlsx", "xlsx")
        return openpyxl.load_workbook(tmp_path / "out.xlsx").active

    return export


def test_text_stays_text(sheet_of):
    sheet = sheet_of('select unnest(:texts) as "=A2"', texts=TEXTS)
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in ["=A2", *TEXTS]]


def test_cells_are_typed(sheet_of):
    sheet = sheet_of(
        """select 2 a, -122.4::float8 b, 1.5 c, false d, null e, date '2020-01-02' f,
                  timestamptz '2020-01-02 03:04:05+02' g"""
    )
    expected = [2, -122.4, 1.5, False, None, datetime(2020, 1, 2), datetime(2020, 1, 2, 1, 4, 5)]
    assert [cell.value for cell in sheet[2]] == expected
    assert sheet["D2"].data_type == "b"


def test_values_that_excel_would_change_are_written_as_text(sheet_of):
    sheet = sheet_of("select 2251799813685247 a, 'NaN'::float8 b, date '1895-01-01' c, date 'infinity' d")
    assert [cell.value for cell in sheet[2]] == ["2251799813685247", "NaN", "1895-01-01", "infinity"]


def test_no_rows_give_the_header(sheet_of):
    assert list(sheet_of("select 1 as rent where false").values) == [("rent",)]


def test_more_rows_than_excel_holds_are_refused(sheet_of, tmp_path):
    with pytest.raises(PricegroveError, match=r"holds 1,048,575 rows.*--where"):
        sheet_of("select generate_series(1, 1048576) as n")
    assert not list(tmp_path.iterdir())


def test_a_cell_too_long_for_excel_is_refused_and_not_cut_short(sheet_of):
    with pytest.raises(PricegroveError, match="boundary in row 1 is longer"):
        sheet_of("select repeat('x', :length) as boundary", length=excel.MAX_CHARACTERS + 1)
