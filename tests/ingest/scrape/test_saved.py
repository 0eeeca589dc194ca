"""Craigslist's pages of 2013 to 2015, as people saved them."""

from common.read_options import ReadOptions
from ingest.scrape.saved import import_saved_page, read_saved_page
from ingest.scrape.settings import ScrapeSettings
from tests.support.imports import listing_importer, rentals
from tests.support.samples import POSTING

RESULTS = """<p class="row" data-latitude="36.61" data-longitude="-121.9"><a href="/apa/3900000001.html"></a>
<span class="pl"><span class="date">May 22</span> <a href="/apa/3900000001.html">5br feel</a></span>
<span class="l2"><span class="price">$1700</span> / 2br - 900ft&sup2; - <small>(bay)</small></span></p>"""


def test_a_posting_has_its_terms_in_its_title():
    [row] = read_saved_page(POSTING.encode(), "page", ScrapeSettings()).to_dict("records")
    fields = ["rent", "bedrooms", "sqft", "lat", "posted_on"]
    assert [row[name] for name in fields] == ["2150", "3", "1100", "36.6002", "2013-04-02"]


def test_an_amount_within_a_title_is_no_rent():
    page = POSTING.replace("&#x0024;2150 /", "$500 off! /")
    assert read_saved_page(page.encode(), "page", ScrapeSettings())["rent"].isna().all()


def test_results_without_a_year_are_dated_by_the_operator(engine, tmp_path):
    (tmp_path / "a.html").write_text(RESULTS)
    options = ReadOptions(constants={"posted_on": "2013-05-22"})
    import_saved_page(engine, rentals(), tmp_path / "a.html", options, scrape=ScrapeSettings())
    sql = "select posted_on::text, rent, bedrooms, sqft from analytics.listings"
    assert listing_importer(engine, tmp_path).rows(sql) == [("2013-05-22", 1700, 2, 900)]
