"""Market reports, read back from their HTML and compared with the views."""

import re
from datetime import date
from runpy import run_path

import numpy as np
import pandas as pd
import pytest
import shapely
from bs4 import BeautifulSoup
from markupsafe import Markup

from common.errors import PricegroveError
from common.read_options import ReadOptions
from db.schema.migrate import MIGRATIONS
from ingest.areas import import_areas
from ingest.indicators.importing import import_indicators
from ingest.indicators.settings import IndicatorSettings
from ingest.settings import FileLimits
from modeling.products.quarterly import keep_report, kept_report, make_report
from modeling.products.snapshots import take_snapshot
from modeling.reports import page as pages
from modeling.reports.quarterly.report import ReportOptions
from modeling.reports.quarterly.squares import squares
from operations.context import store_settings
from operations.settings import Settings
from pricegrove.demo.city import CENTRE_LON, simulate_city
from tests.support.analysts import (
    add_listings,
    add_trades,
    ask,
    box,
    change,
    hold,
    revise,
    summarise,
    write_areas,
)
from tests.support.browser import layout_faults
from tests.support.markets import Rents

MARKUP = "<script>x</script>"
SETTINGS = Settings(offline=True, rent={"currency": "USD"}, markets={"sales": {"kind": "home-sales"}})
CITY = simulate_city(2600, seed=3, months=17, end=date(2021, 5, 31))
QUARTER, UNFINISHED = "quarter = '2021-01-01'", pd.Timestamp("2021-04-01")
SALES = "select * from analytics.sales_listings where posted_on between '2021-01-01' and '2021-03-31'"
WHOLE, MONTHLY = "area_level = '(all)' and size = '(all)'", "Month by month, and the outlook"
OUTLOOK = "market = 'rent' and area_level = '(all)' and kind = '(all)' and months_ahead in (3, 6, 12)"
DASH = "\N{EN DASH}"


def trades():
    rng = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", "2021-03-31").repeat(3)
    rows = pd.DataFrame(
        {
            "traded_on": days,
            "region": rng.choice(["CA", "CO", "NV"], len(days), p=[0.6, 0.37, 0.03]),
            "duration_years": rng.choice([np.nan, 1], len(days), p=[0.65, 0.35]),
            "quantity": rng.integers(10, 500, len(days)).astype(float),
            "reliability": rng.choice(["High", "Low"], len(days), p=[0.9, 0.1]),
        }
    )
    level = np.where(rows["duration_years"] == 1, 200, 4000) * np.where(rows["reliability"] == "Low", 0.2, 1)
    rows["price"] = level * rng.lognormal(rows.index / 5000, 0.1)
    attributes = [{"reliability": value} for value in rows.pop("reliability")]
    return rows.assign(attributes=attributes, unit="acre-foot", currency="USD")


@pytest.fixture(scope="module")
def published(new_database, tmp_path_factory):
    """Rents with a model, and home sales in Singapore and water trades with summaries alone."""
    folder = tmp_path_factory.mktemp("reports")
    with new_database() as engine:
        store_settings(engine, SETTINGS)
        columns = ["posted_on", "lat", "lon", "rent", "sqft", "bedrooms"]
        homes = CITY.listings.loc[CITY.truth["junk"].isna(), columns]
        add_listings(engine, homes)
        far = homes.assign(lat=homes["lat"] - 36.64, lon=homes["lon"] + 224.85, rent=homes["rent"] * 200)
        add_listings(engine, far.assign(bedrooms=np.nan), "sales.csv", "sales")
        add_trades(engine, trades())
        districts = {"West": (-122, CENTRE_LON), MARKUP: (CENTRE_LON, -120.96), "Fringe": (-120.96, -120)}
        shapes = [({"name": name}, box(*span, 37, 39)) for name, span in districts.items()]
        import_areas(engine, write_areas(folder, shapes, "district"))
        readings = {"period": pd.period_range("2020-01", "2021-03", freq="M"), "value": np.arange(15) ** 2}
        series = pd.DataFrame(readings).assign(region="CA", indicator="reservoir_storage")
        series.to_csv(folder / "own.csv", index=False)
        own = [folder / "own.csv"]
        import_indicators(engine, own, None, IndicatorSettings(), FileLimits(), ReadOptions())
        rents = Rents(engine, folder)
        rents.load_geography()
        rents.refresh()
        summarise(engine, SETTINGS.declaration("sales"))
        summarise(engine, "water")
        take_snapshot(engine, "Board", [rents.market], "test")
        yield engine


@pytest.fixture
def copy(new_database, published):
    with new_database(copy_of=published) as engine:
        yield engine


class Page:
    def __init__(self, engine, market="rent", snapshot=None, simulated=True, **options):
        self.panels, self.chart_captions, self.squares, self.fans = [], [], [], {}
        with pytest.MonkeyPatch.context() as patch:
            # Charts are checked by their figures. Painting them is slow, and is left to the kept report.
            patch.setattr("modeling.reports.quarterly.report.trend_chart", self._note_chart)
            patch.setattr("modeling.reports.quarterly.monthly.fan_chart", self._note_fan)
            patch.setattr("modeling.reports.dwellings.price_maps.squares", self._note_squares)
            self.report = make_report(engine, market, ReportOptions(**options), simulated, snapshot)
        self.soup = BeautifulSoup(self.report.html, "lxml")
        self.text = self.soup.body.text
        self.figures = {term.text: " ".join(term.find_next("dd").text.split()) for term in self.soup("dt")}

    def _note_chart(self, panels, quarters, caption):
        self.panels += panels
        self.chart_captions.append(caption)
        return Markup()

    def _note_fan(self, title, months, outlook, caption):
        self.fans[title] = months, outlook
        return Markup()

    def _note_squares(self, points, min_values):
        cells, metres = squares(points, min_values)
        self.squares.append(cells)
        return cells, metres

    def table(self, heading, number=0):
        table = self.soup.find("h2", string=heading).find_all_next("table")[number]
        return [[cell.text for cell in row("td")] for row in table.tbody("tr")]

    def panel(self, title):
        return next(panel for panel in self.panels if title in panel.title)


@pytest.fixture(scope="module")
def rent(published):
    return Page(published)


@pytest.fixture(scope="module")
def water(published):
    return Page(published, "water")


def changes(row):
    return [f"{row.mix_adjusted_change:+z.1%}", f"{row.change_low:+z.1%} to {row.change_high:+z.1%}"]


def test_the_headline_is_the_index_views_for_the_latest_finished_quarter(published, rent):
    index = ask(published, "select * from analytics.rent_index where area = '(all)' order by quarter")
    year_before, now = index.iloc[0], index.iloc[4]
    assert rent.soup.h1.text == "Rents, Q1 2021"
    assert rent.figures == {
        "Median monthly rent": f"USD {now.median_rent:,.0f}",
        "Like-for-like change since Q4 2020": changes(now)[0],
        "95% range of that change": changes(now)[1],
        "Like-for-like change since Q1 2020": f"{now.index_value / year_before.index_value - 1:+.1%}",
        "Dwellings counted": f"{now.dwellings:,}",
    }


def test_the_table_by_area_holds_the_views_fit_rows_and_no_others(published, rent):
    sql = f"select * from analytics.rent_index where {QUARTER} and area <> '(all)' and fit_to_publish"
    expected = [
        [f"{row.area} County", f"{row.dwellings:,}", f"{row.median_rent:,.0f}", *changes(row)]
        for row in ask(published, f"{sql} order by area").itertuples()
    ]
    assert len(expected) > 1 and [row[:5] for row in rent.table("By area")] == expected


def test_the_table_by_size_holds_the_views_fit_rows_and_no_others(published, rent):
    sql = f"select * from analytics.rent_totals where {QUARTER} and fit_to_publish order by bedrooms"
    expected = [
        [f"{row.dwellings:,}", f"{row.median_rent:,.0f}", f"{row.median_rent_per_sqft:.2f}", *changes(row)]
        for row in ask(published, sql).itertuples()
    ]
    assert len(expected) > 1 and [row[1:] for row in rent.table("By size")] == expected


def test_medians_by_area_and_size_are_the_summarys_fit_cells(published, rent):
    sql = f"select * from analytics.rent_summary where {QUARTER} and fit_to_publish order by area, bedrooms"
    expected = [(f"{row.area} County", f"{row.median_rent:,.0f}") for row in ask(published, sql).itertuples()]
    shown = [(area, cell) for area, *cells in rent.table("By size", 1) for cell in cells if cell != DASH]
    assert expected and shown == expected


def test_the_trend_is_the_index_up_to_the_reports_quarter(published, rent):
    sql = "select * from analytics.rent_index where area = '(all)' and fit_to_publish order by quarter"
    assert rent.panel("index").lines["index_value"].tolist() == ask(published, sql)["index_value"].tolist()


def test_the_monthly_chart_is_the_views_finished_months(published, rent):
    sql = f"select * from analytics.rent_monthly_index where {WHOLE} and not unfinished order by month"
    [(months, _)] = rent.fans.values()
    assert len(months) > 12 and months["index_value"].tolist() == ask(published, sql)["index_value"].tolist()


def test_the_outlook_and_its_track_record_are_the_views(published, rent):
    ahead = ask(published, f"select * from analytics.outlook where is_latest and {OUTLOOK} order by month")
    record = ask(published, f"select * from analytics.outlook_accuracy where {OUTLOOK} order by months_ahead")
    shown = {label: cells for label, *cells in rent.table(MONTHLY)}
    assert shown["Change"] == [f"{row.change:+z.1%}" for row in ahead.itertuples()]
    assert shown["80% range"] == [
        f"{row.change_low:+z.1%} to {row.change_high:+z.1%}" for row in ahead.itertuples()
    ]
    assert shown["Backtests"][0] == str(record["outlooks"][0])
    assert shown["Their average miss"][0] == f"{record['error'][0]:.1%}"
    assert shown["Outcomes in range"][0] == f"{record['coverage'][0]:.0%}"


def test_dry_and_wet_cases_stand_beside_the_outlook(copy):
    sql = """insert into core.outlook_cases (outlook_id, dry_shift, record)
             select outlook_id, array_fill(0.1, '{12}'), '[]' from core.outlooks"""
    change(copy, sql)
    cases = ask(copy, f"select * from analytics.outlook_cases where {OUTLOOK} order by month")
    shown = {label: cells for label, *cells in Page(copy).table(MONTHLY)}
    assert shown["If dry"] == [f"{size:+z.1%}" for size in cases["change_if_dry"]]
    assert shown["If wet"] == [f"{size:+z.1%}" for size in cases["change_if_wet"]]


def test_an_old_quarter_has_no_later_months_and_no_outlook(published):
    [(months, outlook)] = Page(published, quarter=pd.Timestamp("2020-07-01")).fans.values()
    assert months.index[-1] == pd.Timestamp("2020-09-01") and outlook.empty


def test_an_outlook_that_starts_from_a_month_in_doubt_is_left_out(copy):
    change(copy, "update core.monthly_index set doubt = 'held rows' where month >= '2021-04-01'")
    [(months, outlook)] = Page(copy).fans.values()
    assert months.index[-1] == pd.Timestamp("2021-03-01") and outlook.empty


def test_a_snapshot_from_before_outlooks_still_has_a_report(copy, rent):
    change(copy, "drop table snapshot_board.rent_monthly_index, snapshot_board.outlook_cases")
    page = Page(copy, snapshot="board")
    assert page.figures == rent.figures and MONTHLY not in page.text


@pytest.mark.slow
@pytest.mark.parametrize("market", ["rent", "water"])
def test_a_report_can_be_read_on_a_phone_and_on_paper(published, market):
    assert layout_faults(make_report(published, market, ReportOptions(), True).html, market) == []


def test_a_quarter_that_is_not_fit_is_a_gap_in_the_trend_and_stops_the_yearly_change(copy):
    change(copy, "update core.quarter_cells set mismatch = 'sources disagree' where quarter = '2020-07-01'")
    page = Page(copy)
    assert page.panel("index").lines["index_value"].isna().tolist() == [False, False, True, False, False]
    assert "Left out because the sources disagree: Q3 2020." in page.chart_captions[0]
    assert "Like-for-like change since Q1 2020" not in page.figures


def test_boundaries_are_filled_by_their_medians_and_a_small_one_is_left_out(published):
    page = Page(published, level="district")
    sql = f"select * from analytics.rent_index_by_level where {QUARTER} and area_level = 'district'"
    medians = ask(published, sql).set_index("area")["median_rent"]
    assert {title.text for title in page.soup.svg("title")} == {
        f"West: {medians['West']:,.0f}",
        f"{MARKUP}: {medians[MARKUP]:,.0f}",
        "Fringe: Left out",
    }
    assert "Left out because the sample is under 30: Fringe." in page.text
    assert page.soup.script is None


def test_the_models_estimates_are_the_medians_of_its_zones(published, rent):
    sql = """select county, percentile_cont(0.5) within group (order by predicted_rent) as rent
             from analytics.rent_by_zone where bedrooms = 2 and not (no_listings_near or out_of_range)
             group by 1 order by 1"""
    expected = [[f"{county} County", f"{rent:,.0f}"] for county, rent in ask(published, sql).to_numpy()]
    assert [[row[0], row[3]] for row in rent.table("The model's estimates")] == expected


def test_an_old_quarter_has_no_estimates_of_today(published):
    assert "estimates, for" not in Page(published, quarter=pd.Timestamp("2020-04-01")).text


def test_accuracy_is_the_champions_on_its_holdout(published, rent):
    sql = """select metric, value from analytics.model_metrics join analytics.champions using (model_id)
             where split = 'holdout' and segment = 'all'"""
    scores = dict(ask(published, sql).to_numpy())
    expected = "{rows:,.0f} {mdape:.1%} {median_bias:+z.1%} {coverage:.0%}".format(**scores).split()
    assert [row[1:] for row in rent.table("Accuracy of the model")] == [expected]


def test_an_unfinished_quarter_gives_the_reason_and_no_statistics(published):
    page = Page(published, quarter=UNFINISHED)
    assert list(page.figures) == ["Dwellings counted"] and "Median monthly rent, USD" not in page.text
    assert "left out because the data cover only part of the quarter" in page.report.headline


def test_provisional_figures_are_marked_with_their_dates(published):
    page = Page(published, provisional=True)
    sql = "select median_rent from analytics.rent_index where area = '(all)' and unfinished"
    assert page.figures["Median monthly rent"] == f"USD {ask(published, sql).squeeze():,.0f}"
    assert page.soup.h1.text == "Rents, Q2 2021 (provisional)" and "to 31 May 2021" in page.text


def test_figures_that_await_a_refresh_are_left_out(copy):
    revise(copy, "price = price + 1", "market = 'rent' and posted_on = '2021-02-01'")
    hold(copy, "market = 'rent' and posted_on = '2021-02-02'")
    page = Page(copy, provisional=True, quarter=pd.Timestamp("2021-01-01"))
    assert list(page.figures) == ["Dwellings counted"] and "data have changed" in page.report.headline
    assert "held back as implausible" in page.text and "pricegrove refresh rent" in page.report.advice[0]


@pytest.mark.slow
def test_a_snapshots_report_outlives_changes_to_the_data(copy, rent):
    revise(copy, "price = price * 2")
    summarise(copy)
    frozen = Page(copy, snapshot="board")
    assert frozen.figures == rent.figures != Page(copy).figures
    assert frozen.table("By area") == rent.table("By area") and "(snapshot Board)" in frozen.text
    assert frozen.table(MONTHLY) == rent.table(MONTHLY)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quarter": pd.Timestamp("2019-01-01")}, "data run from Q1 2020 to Q2 2021"),
        ({"level": "ward"}, "it has: county, district"),
        ({"market": "water", "level": "ward"}, "it has: region"),
        ({"snapshot": "other"}, "there is no snapshot other"),
    ],
)
def test_what_does_not_exist_is_refused(published, options, message):
    with pytest.raises(PricegroveError, match=message):
        Page(published, **options)


def test_home_sales_with_no_areas_are_mapped_in_squares_with_the_names_of_towns(published):
    page = Page(published, "sales", simulated=False)
    sql = f"select median_price from analytics.sales_index where area = '(all)' and {QUARTER}"
    assert page.figures["Median sale price"] == f"{ask(published, sql).squeeze():,.0f}"
    assert "Ang Mo Kio" in page.soup.svg.text and "GeoNames" in page.soup.footer.text
    [cells] = page.squares
    sales = ask(published, SALES)
    for square in cells.itertuples():
        inside = sales.loc[shapely.contains_xy(square.geometry, sales["lon"], sales["lat"]), "price"]
        assert square.value == inside.median() if len(inside) >= 30 else np.isnan(square.value)


def test_the_dearest_and_cheapest_squares_are_placed_by_their_distance_from_a_town(published):
    page = Page(published, "sales", simulated=False)
    rows, medians = page.table("Map"), page.squares[0]["value"]
    assert [(row[0], row[3]) for row in (rows[0], rows[-1])] == [
        ("1", f"{medians.max():,.0f}"),
        ("A", f"{medians.min():,.0f}"),
    ]
    assert all(re.match(r"(\d+ km [a-z-]+ of|Near) central ", row[1]) and int(row[2]) >= 30 for row in rows)
    assert {marker.text for marker in page.soup.select(".wide .marker")} == {row[0] for row in rows}


def test_a_title_names_the_region_of_the_data(published, water):
    assert (
        Page(published, "sales", simulated=False).soup.h1.text == "Home prices in the Singapore area, Q1 2021"
    )
    assert water.soup.h1.text == "Water prices in California, Colorado and Nevada, Q1 2021"


def test_a_display_name_heads_the_page(copy):
    store_settings(copy, Settings(**SETTINGS.model_dump(exclude_unset=True), water={"display_name": MARKUP}))
    assert Page(copy, "water").soup.h1.text == f"{MARKUP}, Q1 2021"


def test_homes_with_no_count_of_rooms_are_divided_by_floor_area(published):
    band = ask(published, f"{SALES} and floor_area >= 750 and floor_area < 1000")["price"]
    expected = ["750 to under 1,000 sq ft", str(len(band)), f"{band.median():,.0f}"]
    assert expected in Page(published, "sales").table("By size")


def test_a_simulated_city_is_labelled_and_takes_no_real_names(published):
    page = Page(published, "sales")
    assert "Simulated data." in page.soup.header.text and not page.soup.select(".name")


def test_water_prices_by_region_and_term_are_the_views_fit_rows(published, water):
    sql = f"""select i.*, median_price, total_quantity from analytics.water_index i
              join analytics.water_summary using (region, duration_class, quarter)
              where {QUARTER} and i.fit_to_publish order by duration_class desc, region"""
    expected = [
        [
            {"CA": "California", "CO": "Colorado"}[row.region],
            f"{row.trades:,}",
            f"{row.total_quantity:,.0f}",
            f"{row.median_price:,.0f}",
            *changes(row),
        ]
        for row in ask(published, sql).itertuples()
    ]
    sales, leases = (water.table("By region and term", number) for number in (0, 1))
    shown = [row[:6] for row in sales + leases if row[0] != "All regions"]
    assert len(expected) > 2 and shown == expected
    assert "the sample is under 30: Nevada." in water.text


def test_waters_headline_is_of_one_kind_of_right(published, water):
    sql = """select price from analytics.trades where region = 'CA' and duration_years is null
             and attributes ->> 'reliability' = 'High' and traded_on >= '2021-01-01'"""
    label = "Median price per acre-foot, permanent sales (reliability: High) in California"
    prices = ask(published, sql)["price"]
    assert water.figures[label] == f"USD {prices.median():,.0f}"
    assert water.figures["Trades counted"] == f"{len(prices):,}"
    sql = """select avg(ln(index_value)) as level from analytics.water_monthly_index
             where region = 'CA' and product = 'sale, reliability: High'
             group by date_trunc('quarter', month) order by date_trunc('quarter', month)"""
    *_, before, now = ask(published, sql)["level"]
    assert water.figures["Like-for-like change since Q4 2020"] == f"{np.expm1(now - before):+z.1%}"


def test_water_has_a_monthly_index_for_each_of_its_main_products(water):
    assert next(iter(water.fans)) == "Permanent sales (reliability: High) in California"
    assert "Leases of up to a year (reliability: High) in Colorado" in water.fans


def test_kinds_of_right_are_priced_apart(published, water):
    sql = """select price from analytics.trades where region = 'CA' and duration_years is null
             and attributes ->> 'reliability' = 'Low' and traded_on >= '2020-04-01'"""
    low = ask(published, sql)["price"]
    [row] = (
        row
        for row in water.table("By kind of trade, and over 12 months")
        if row[:3] == ["California", "Permanent sales", "Low"]
    )
    assert row[4:] == [DASH, str(len(low)), f"{low.median():,.0f}"]


def test_conditions_are_the_quarters_average_beside_the_year_befores(water):
    assert water.table("Drought, snow and other conditions") == [
        ["California", "Reservoir storage", "170", "3", "1.67", "3"]
    ]
    assert "No drought index or snow readings are loaded" in water.text


def test_drought_and_snow_stand_beside_their_regions_prices(copy):
    change(copy, "update core.indicator_series set source = 'usdm', indicator = 'drought_d2'")
    beside = {row[0]: row[-1] for row in Page(copy, "water").table("By region and term")}
    assert (beside["California"], beside["Colorado"]) == ("170", DASH)


def test_trades_dated_only_by_year_are_reported_by_year(engine):
    store_settings(engine, Settings(offline=True))
    yearly = trades().assign(date_precision="year").drop(columns="attributes")
    add_trades(engine, yearly.assign(traded_on=yearly["traded_on"].dt.strftime("%Y-01-01")))
    summarise(engine, "water")
    page = Page(engine, "water")
    assert page.soup.h1.text.endswith("Nevada, 2021") and "January to December 2021" in page.text
    assert "Like-for-like change since 2020" in page.figures and "Q1" not in page.text


@pytest.mark.slow
def test_the_kept_report_is_replaced_by_the_next_and_loads_nothing(copy):
    keep_report(copy, "water", True)
    change(copy, "update core.trades set price = price * 2")
    summarise(copy, "water")
    latest = keep_report(copy, "water", True)
    assert kept_report(copy, "water").html == latest.html
    soup = BeautifulSoup(latest.html, "lxml")
    assert {tag["src"][:10] for tag in soup(src=True)} == {"data:image"} and not soup(href=True)


@pytest.mark.parametrize(
    "options", [{"level": "district"}, {"snapshot": "Board"}, {"market": "sales"}, {"market": "water"}]
)
def test_a_report_names_no_file(published, options):
    page = Page(published, **options)
    assert ".csv" not in page.report.html and "district" not in page.text.lower()
    [(source, records)] = page.table("Sources")
    assert source == "test" and int(records.replace(",", "")) > 100


def test_the_upgrade_takes_file_names_out_of_a_kept_report(engine):
    def html(level, **files):
        sources = pd.DataFrame({"Source": ["files", MARKUP], **files, "Records": ["1,200", "30"]})
        areas = pages.table(
            pd.DataFrame({level: ["West"], "Median": ["900"]}), "All sizes, Q1 2021.", labels=1
        )
        blocks = [pages.heading("By area"), areas, pages.heading("Sources")]
        blocks += [pages.table(sources, labels=1 + len(files)), pages.heading("Method")]
        return pages.render_page("Rents", blocks, simulated=False)

    released = html("Smith estate", **{"Loaded from": ["smith <tenants>.csv; and 2 more", ""]})
    change(engine, "insert into core.reports values ('rent', '2021-01-01', '', :html)", html=released)
    with engine.begin() as connection:
        run_path(str(MIGRATIONS / "0004/31_reports_without_file_names.py"))["upgrade"](connection)
    assert kept_report(engine, "rent").html == html("Area")


def test_a_market_with_no_figures_has_no_report(engine):
    store_settings(engine, Settings(offline=True))
    assert keep_report(engine, "rent", False) is None
    with pytest.raises(PricegroveError, match="no report of rent is kept yet"):
        kept_report(engine, "rent")
    with pytest.raises(PricegroveError, match="pricegrove refresh rent"):
        Page(engine)
