import pandas as pd
import pytest

from ingest.checks.spellings import new_spellings


def spellings(earlier, later):
    labels = pd.Series(earlier * 10 + later * 10)
    return new_spellings(labels, pd.Series(labels.index * 10))


def test_each_new_spelling_is_matched_with_the_one_that_it_follows():
    found = spellings(
        ["one family homes", "condops", "land"], ["one family dwellings", "condo coops", "land"]
    )
    assert found == {"one family dwellings": "one family homes", "condo coops": "condops"}


@pytest.mark.parametrize(
    ("earlier", "later"),
    [(["house"], ["flat"]), (["10462"], ["10463"]), (["town house"], ["town house", "town houses"])],
    ids=["other words", "other digits", "both in use"],
)
def test_another_label_is_no_new_spelling(earlier, later):
    assert spellings(earlier, later) == {}
