"""The manual's queries on single rows, where some rows are held or pending."""

import re
from pathlib import Path

import pandas as pd

from tests.support.analysts import add_listings, answer_of, change, hold
from tests.support.operations import value

MANUAL = (Path(__file__).parents[3] / "docs/sql.md").read_text("utf-8")
QUERIES = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)


def query_with(word):
    (query,) = (query for query in QUERIES if word in query)
    return query


def test_the_quartile_is_of_accepted_rows_alone(engine):
    add_listings(engine, {"posted_on": "2024-03-01", "rent": [1000, 2000, 3000, 4000, 5000, 250, 260]})
    hold(engine, "price < 300")
    add_listings(engine, {"posted_on": ["2024-03-02", "2024-09-01"], "rent": 90}, screened=False)
    assert answer_of(engine, query_with("lower_quartile")) == [
        {"bedrooms": "1", "dwellings": "5", "lower_quartile": "2000"}
    ]


def test_the_bargain_is_no_held_row(published):
    unseen = "select listing_id from analytics.rent_predictions where split <> 'train' order by 1 desc"
    weekly = value(published, unseen)
    change(published, "update core.listings set price = price / 50 where listing_id = :id", id=weekly)
    hold(published, f"listing_id = {weekly}")
    found = pd.DataFrame(answer_of(published, query_with("bargain")))
    standing = "select standing from analytics.listings where listing_id = :id"
    assert value(published, standing, id=int(found["listing_id"][0])) == "accepted"
