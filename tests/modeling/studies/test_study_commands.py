"""Studies and model cards on a real database, through the flows and the command line."""

from datetime import date

import pytest
from bs4 import BeautifulSoup

from common.errors import PricegroveError
from common.markets.trade_terms import TradeSettings
from common.markets.water import Water
from common.read_options import ReadOptions
from ingest.imports import import_file
from ingest.settings import ImportSettings
from ingest.trades.load import Trades
from modeling.reports import card_contents
from modeling.reports.model_card import champion_card
from pricegrove.demo.indicators import simulate_indicators
from pricegrove.demo.trades import simulate_trades
from tests.support.markets import LISTINGS, MarketUnderTest, Rents, posted


@pytest.fixture
def rents(engine, tmp_path):
    return Rents(engine, tmp_path)


@pytest.fixture
def water(engine, tmp_path):
    path = tmp_path / "trades.csv"
    simulate_trades(simulate_indicators(years=3, end=date(2010, 1, 15)), 300).workbook.to_csv(
        path, index=False
    )
    terms = TradeSettings(unit="acre-foot", currency="USD", money="nominal")
    import_file(engine, Trades(Water(name="water", trades=terms), ImportSettings()), path, ReadOptions())
    return MarketUnderTest(engine, "water")


def parse(html):
    return BeautifulSoup(html, "lxml")


def test_study_water_writes_its_page_and_tables(cli, water):
    done = cli("study", "water", "--preset", "quick", "--log-price")
    assert "Backward elimination" in done.stderr
    page = parse((cli.home / "study-water.html").read_text(encoding="utf-8"))
    assert done.stdout.splitlines()[0] in page.main.text
    assert "log of price per committed unit, in USD of its own date" in page.main.text
    ranked = water.column("select variable from analytics.water_study_importance")
    assert sorted(ranked) == ["Direction", "Duration", "Quantity", "State"]


def test_a_folder_that_is_not_there_is_refused_before_any_work(cli):
    refused = cli("study", "water", "--output", "nowhere/study.html", check=False)
    assert refused.returncode == 2
    assert "nowhere is not a folder" in refused.stderr


def test_study_rent_has_the_six_figures_and_the_papers_race_counts(run_flows, rents):
    from flows.studies import study_rent

    rents.load_geography()
    june = posted(first="2021-06-01")
    rents.load(june.assign(sqft=june["sqft"].mask(june["id"].isin(june["id"][::20]))))
    with run_flows():
        finding, html = study_rent(holdout_from=date(2021, 6, 20))
    page = parse(html)
    assert [caption.text[:8] for caption in page("figcaption")] == [f"Figure {n}" for n in range(1, 7)]
    assert "OpenStreetMap" in page.footer.text
    assert "listings with no floor area or no coordinates are left out" in page.main.text
    with_area = "select count(*) from analytics.listings where standing = 'accepted' and sqft is not null"
    assert rents.column("select distinct count from analytics.rent_study_profile") == rents.column(with_area)
    assert "pop_hisp_10000" in rents.column("select variable from analytics.rent_study_coefficients")
    errors = rents.column("select mdape from analytics.rent_study_scores where split = 'later_unseen'")
    assert [f"{error:.1%}" in finding for error in errors] == [True, True]
    for view in ("profile", "importance", "clustering"):
        assert rents.frame(f"select * from analytics.rent_study_{view}").notna().all(axis=None)


def test_the_card_shows_the_rows_that_decided_and_never_changes(cli, engine, rents, monkeypatch):
    with pytest.raises(PricegroveError, match="no champion yet"):
        champion_card(engine, rents.market)
    rents.load_geography()
    rents.load(LISTINGS)
    rents.refresh()
    model_id = rents.champion().model_id
    with engine.connect() as connection:
        contents = card_contents.card_contents(connection, rents.market, model_id)
        monkeypatch.setattr(card_contents, "ROWS_PLOTTED", 40)
        assert len(card_contents.card_contents(connection, rents.market, model_id).subject.prices) == 40
    [decided] = contents.figures.query(
        "model_id == @model_id and split == 'holdout' and segment == 'all'"
    ).itertuples()
    errors = (contents.subject.prices["predicted"] / contents.subject.prices["observed"] - 1).abs()
    assert (len(errors), errors.median()) == (decided.rows, pytest.approx(decided.mdape))

    card = champion_card(engine, rents.market)
    page = parse(card)
    assert f"{decided.mdape:.1%}" in page.dl.text
    assert len(page("img")) == 4
    assert "Moran's I" in page.main.text
    fifths = rents.frame("select * from analytics.errors_by_income order by income_fifth")
    assert fifths["income_fifth"].tolist() == [1, 2, 3, 4, 5] and "Poorest fifth" in page.main.text
    overall = (fifths["mean_abs_log_error"] * fifths["observations"]).sum() / decided.rows
    assert (fifths["observations"].sum(), overall) == (
        decided.rows,
        pytest.approx(decided.mean_abs_log_error),
    )
    cli("model-card", "rent")
    assert (cli.home / "model-card-rent.html").read_text(encoding="utf-8") == card


def test_a_water_card_has_no_map(engine, water):
    water.refresh()
    page = parse(champion_card(engine, water.market))
    assert "Unseen trades tested" in page.dl.text
    assert "A sketch of the model" in page.main.text
    assert "Moran" not in page.main.text


def test_a_champion_that_could_not_be_tested_says_so(engine, rents):
    rents.load(LISTINGS.head(3).assign(posted_on="2021-06-01"))
    rents.refresh()
    assert "accuracy is unknown" in champion_card(engine, rents.market)


def test_a_model_too_small_for_an_interval_still_prices_and_has_a_card(cli, engine, rents):
    rents.load(LISTINGS.sample(28, random_state=0))
    rents.refresh()
    headline = parse(champion_card(engine, rents.market)).dl.text
    assert "Median error" in headline
    assert "interval" not in headline
    LISTINGS[["lat", "lon", "sqft", "bedrooms"]].head(2).to_csv(cli.home / "homes.csv", index=False)
    assert "Priced 2 of 2 rows." in cli("predict", "rent", str(cli.home / "homes.csv")).stderr
