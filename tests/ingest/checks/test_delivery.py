"""A year of signed contracts in 150 blocks, and then one more month that has gone wrong in some way."""

import numpy as np
import pandas as pd
import pytest

from modeling.lifecycle.holds import release_rows, screen_pending
from modeling.lifecycle.plan import Options
from tests.support.markets import Rents

RANDOM = np.random.default_rng(0)
BLOCKS = pd.DataFrame(
    {
        "lat": 50 + RANDOM.random(150) / 20,
        "lon": 20 + RANDOM.random(150) / 15,
        "year_built": RANDOM.integers(1960, 2015, 150),
    }
)


def month(number, count=250):
    random = np.random.default_rng(number)
    flats = BLOCKS.sample(count, replace=True, random_state=number).round(5).reset_index(drop=True)
    rooms = random.integers(2, 5, count)
    sqft = 250 * rooms + flats["year_built"] % 90
    rent = (sqft**0.7 * 15 * random.lognormal(0, 0.08, count)).round()
    return flats.assign(date=str(pd.Period("2020-01") + number), rooms=rooms, sqft=sqft, rent=rent)


NEXT = month(12)


@pytest.fixture(scope="module")
def original(new_database, tmp_path_factory):
    with new_database() as engine:
        rents = Rents(engine, tmp_path_factory.mktemp("delivery"))
        pd.concat(map(month, range(12))).to_csv(rents.folder / "year.csv", index=False)
        rents.importer("year.csv")
        screen_pending(engine, rents.market, Options())
        yield engine


@pytest.fixture
def rents(new_database, original, tmp_path):
    with new_database(copy_of=original) as engine:
        yield Rents(engine, tmp_path)


def deliver(rents, rows, **options):
    """Returns the import's notes on failed checks."""
    rows.to_csv(path := rents.folder / f"{len(list(rents.folder.iterdir()))}.csv", index=False)
    report = rents.importer(path.name, **options)
    screen_pending(rents.engine, rents.market, Options())
    return [note for note in report.notes if note.startswith("failed check")]


def holds(rents):
    return rents.frame(
        "select label, rows, reason from analytics.holds where grouping <> 'row' and status = 'open'"
    ).values.tolist()


def test_a_sound_month_meets_every_expectation(rents):
    assert deliver(rents, NEXT) == [] and holds(rents) == []
    checks = rents.frame("select * from analytics.checks where batch_id = 2")
    assert checks["success"].all() and {"rooms", "sqft", "year_built", "place", "price"} <= set(
        checks["column_name"]
    )


def test_another_mix_of_true_dwellings_is_not_held(rents):
    deliver(rents, month(12, 700).query("rooms == 4"))
    assert holds(rents) == []


def test_a_filter_on_price_is_named_with_its_limit(rents):
    kept = NEXT[NEXT["rent"] <= 1700]
    notes = deliver(rents, kept)
    assert any(f"price is at most {kept['rent'].max():,.0f} for 100% of rows" in note for note in notes), (
        notes
    )


def test_a_join_that_loses_one_size_of_dwelling_is_named(rents):
    notes = deliver(rents, NEXT.query("rooms != 3"))
    assert any("rooms is other than 3 for 100% of rows" in note for note in notes), notes


def test_rooms_that_are_one_lower_are_held_and_named(rents):
    deliver(rents, NEXT.assign(rooms=NEXT["rooms"] - 1))
    [(column, rows, reason)] = holds(rents)
    assert (column, rows) == ("rooms", 250) and reason.startswith(
        "rooms fell by 1 for 100% of known dwellings"
    )


@pytest.mark.slow
def test_a_lasting_fault_is_one_hold_and_the_mended_feed_is_accepted(rents):
    for number in (12, 13, 14):
        deliver(rents, month(number).eval("rooms = rooms - 1"))
    assert deliver(rents, month(15)) == []
    assert [hold[:2] for hold in holds(rents)] == [["rooms", 750]]


@pytest.mark.slow
def test_a_change_that_was_released_is_the_new_normal(rents):
    deliver(rents, NEXT.eval("rooms = rooms + 1"))
    rents.importer.run(release_rows, rents.market, None, 2)
    deliver(rents, month(13).eval("rooms = rooms + 1"))
    assert holds(rents) == []


def test_old_rows_that_come_again_with_a_new_date_are_held(rents):
    deliver(rents, month(5).assign(date="2021-01"))
    assert [hold[:2] for hold in holds(rents)] == [["price", 250]]


@pytest.mark.slow
def test_a_second_source_that_repeats_the_first_is_held(rents):
    deliver(rents, NEXT)
    deliver(rents, NEXT.assign(id=8_000_000_000 + NEXT.index), source="second")
    assert [hold[:2] for hold in holds(rents)] == [["id", 250]]


def test_rows_that_are_all_placed_at_the_centre_are_held(rents):
    deliver(rents, NEXT.assign(lat=50.025, lon=20.033))
    assert [hold[:2] for hold in holds(rents)] == [["place", 250]]


def test_rows_that_are_held_for_their_place_join_no_two_dwellings_of_the_past(rents):
    def dwellings():
        return rents.column("select count(distinct dwelling_id) from analytics.listings where batch_id < 3")

    adverts = NEXT.assign(id=[f"advert-{7919 * number:08x}" for number in NEXT.index])
    deliver(rents, adverts)
    before = dwellings()
    deliver(rents, adverts.assign(date="2021-02", rent=adverts["rent"] + 10, lat=50.025, lon=20.03))
    assert holds(rents)[0][0] == "place" and dwellings() == before


def test_known_addresses_moved_among_sound_rows_are_held_with_their_offset(rents):
    deliver(rents, pd.concat([NEXT, month(13, 120).assign(date="2021-01").eval("lat = lat + 0.02")]))
    [(column, rows, reason)] = holds(rents)
    assert (column, rows) == ("place", 120) and "moved by 2.2 km north" in reason


def test_rows_that_are_scattered_off_their_addresses_are_held(rents):
    noise = np.random.default_rng(1).normal(0, 0.02, (2, len(NEXT)))
    deliver(rents, NEXT.assign(lat=NEXT["lat"] + noise[0], lon=NEXT["lon"] + noise[1]))
    assert [hold[0] for hold in holds(rents)] == ["place"]


def test_a_few_mistyped_years_are_held_singly(rents):
    deliver(rents, NEXT.assign(date=["2022-01"] * 3 + ["2021-01"] * 247))
    assert holds(rents) == []
    assert rents.column("select max(posted_on)::text from core.accepted_listings") == ["2021-01-01"]


@pytest.mark.slow
def test_a_fault_in_one_month_of_a_long_file_holds_that_month(rents):
    deliver(rents, pd.concat([NEXT, month(13).eval("rooms = rooms - 1"), month(14)]))
    assert rents.column(
        "select distinct first_on::text || last_on::text from analytics.holds where grouping = 'column'"
    ) == ["2021-02-012021-02-01"]


@pytest.mark.slow
def test_a_broken_attribute_counts_as_missing_until_it_is_whole_again(rents):
    [note] = deliver(rents, NEXT.assign(year_built=NEXT["year_built"] - 500))
    stated = "select count(attributes -> 'year_built') from core.accepted_listings where batch_id = {}"
    incidents = "select key from core.incidents where closed_at is null"
    assert "the attribute is ignored" in note and holds(rents) == []
    assert rents.column(stated.format(2)) == [0]
    assert rents.column(incidents) == ["rent attribute year_built of files"]
    deliver(rents, month(13))
    assert rents.column(stated.format(3)) == [250] and rents.column(incidents) == []


def test_releasing_its_batch_brings_an_ignored_attribute_back(rents):
    deliver(rents, NEXT.assign(year_built=NEXT["year_built"] - 500))
    assert rents.importer.run(release_rows, rents.market, None, 2) == 250
    screen_pending(rents.engine, rents.market, Options())
    assert rents.column("select count(attributes -> 'year_built') from core.accepted_listings") == [3250]
    assert rents.column("select key from core.incidents where closed_at is null") == []


def test_a_column_that_goes_blank_is_named_and_holds_no_rows(rents):
    [note] = deliver(rents, NEXT.assign(sqft=None))
    assert "are in doubt): sqft is blank for 100% of rows" in note and holds(rents) == []


def test_the_survivors_of_a_mostly_refused_file_are_held(rents):
    deliver(rents, NEXT.assign(rooms=NEXT["rooms"].where(NEXT.index % 5 < 2, 40)))
    assert holds(rents) == [["rows", 100, "150 of its 250 rows were quarantined, so the rest are in doubt"]]


def test_true_dwellings_that_are_larger_than_any_before_are_not_held(rents):
    deliver(rents, NEXT.assign(sqft=NEXT["sqft"] * 1.6, rent=NEXT["rent"] * 1.6**0.7))
    assert holds(rents) == []


def test_wrong_floor_areas_are_held_by_their_prices_and_the_incident_names_them(rents):
    deliver(rents, NEXT.assign(sqft=NEXT["sqft"] * 1.6))
    [message] = rents.column("select message from core.incidents")
    assert "too low" in message and "also found that sqft is" in message


def test_the_file_of_a_neighbouring_town_for_the_same_dates_is_not_held(rents):
    town = month(11)
    deliver(rents, town.assign(lat=50.06 + np.random.default_rng(2).random(len(town)) / 30))
    assert holds(rents) == []


@pytest.mark.slow
def test_the_past_year_of_a_dearer_borough_next_door_is_not_held(rents):
    year = pd.concat(map(month, range(12)))
    borough = year.assign(lat=year["lat"] + 0.05, rent=year["rent"] * 1.6, year_built=year["year_built"] - 80)
    north = np.random.default_rng(3).random(len(BLOCKS)) / 1000  # Its blocks are not the known ones, moved.
    deliver(rents, borough.assign(lat=borough["lat"] + north[borough["lon"].factorize()[0]] * 20))
    assert holds(rents) == [] and rents.frame("select key from core.incidents").empty


@pytest.mark.parametrize("share", [0.4, 1.0])
def test_rents_that_are_capped_or_replaced_by_one_figure_are_held(rents, share):
    cap = NEXT["rent"].quantile(1 - share, "nearest")
    notes = deliver(rents, NEXT.assign(rent=NEXT["rent"].clip(upper=cap)))
    assert any("price is one and the same figure" in note for note in notes)
    assert holds(rents)[0][:2] == ["price", (NEXT["rent"] >= cap).sum()]


def round_rents(number):
    rows = month(number)
    return rows.assign(rent=(rows["rent"] / 50).round() * 50)


@pytest.fixture(scope="module")
def year_of_round_rents(new_database, tmp_path_factory):
    with new_database() as engine:
        deliver(Rents(engine, tmp_path_factory.mktemp("round")), pd.concat(map(round_rents, range(12))))
        yield engine


@pytest.fixture
def rounded(new_database, year_of_round_rents, tmp_path):
    with new_database(copy_of=year_of_round_rents) as engine:
        yield Rents(engine, tmp_path)


def test_a_charge_on_some_rents_is_found_by_its_odd_figures_and_only_those_rows_are_held(rounded):
    rows = round_rents(12)
    deliver(rounded, rows.assign(rent=rows["rent"].mask(rows.index < 80, (rows["rent"] * 1.11).round())))
    [(column, count, _)] = holds(rounded)
    [message] = rounded.frame("select message from core.incidents where closed_at is null")["message"]
    assert column == "price" and 75 <= count <= 80 and "an odd figure not seen before" in message


def test_odd_figures_at_true_prices_give_only_a_warning(rounded):
    rows = round_rents(12)
    notes = deliver(rounded, rows.assign(rent=rows["rent"].mask(rows.index < 80, rows["rent"] - 1)))
    assert len(notes) == 1 and holds(rounded) == []


@pytest.mark.slow
def test_a_warning_is_on_the_status_until_its_source_delivers_soundly(rounded):
    def warnings():
        return rounded.frame("select summary from analytics.health where item = 'checks'")["summary"].tolist()

    deliver(rounded, round_rents(12).assign(sqft=None))
    assert "sqft is blank for 100% of rows" in warnings()[0]
    deliver(rounded, round_rents(13))
    assert warnings() == []


def test_a_true_move_of_all_rents_to_odd_figures_is_not_held(rounded):
    deliver(rounded, round_rents(12).eval("rent = rent * 1.03"))
    assert holds(rounded) == []


def test_rents_that_are_capped_are_held(rounded):
    rows = round_rents(12)
    deliver(rounded, rows.assign(rent=rows["rent"].clip(upper=rows["rent"].quantile(0.6, "nearest"))))
    assert holds(rounded)[0][0] == "price"


def test_rows_with_latitude_and_longitude_exchanged_are_held(rents):
    deliver(rents, pd.concat([NEXT[:150], NEXT[150:].rename(columns={"lat": "lon", "lon": "lat"})]))
    [(column, rows, reason)] = holds(rents)
    assert (column, rows) == ("place", 100) and "exchanged" in reason


def test_a_column_that_is_blank_in_one_small_district_is_named_with_it(rents):
    rows = month(12, 500)
    is_struck = (rows["lon"] >= 20.05) & (rows["lat"] < 50.025)
    [note] = deliver(rents, rows.assign(sqft=rows["sqft"].mask(is_struck)))
    assert "sqft is blank" in note and "in the 6 km around 50.025, 20.075" in note


def test_many_more_refused_rows_than_usual_fail_a_check(rents):
    [note] = deliver(rents, NEXT.assign(rent=NEXT["rent"].mask(NEXT.index % 6 == 0, 9_999_999)))
    assert "refused is 17%" in note and holds(rents) == []


def test_new_rows_of_long_past_dates_among_fresh_ones_fail_a_check(rents):
    notes = deliver(rents, pd.concat([NEXT, month(40, 100).assign(date="2020-03")]))
    assert any("before those of earlier files" in note for note in notes)


def of_kinds(number, *labels):
    rows = month(number)
    return rows.assign(type=np.where(rows["year_built"] % 2, *labels))


@pytest.mark.parametrize(
    ("labels", "is_sound"),
    [(("01 family dwellings", "02 walkup flats"), True), (("02 walk up flats", "01 family homes"), False)],
    ids=["spelt anew", "exchanged"],
)
@pytest.mark.slow
def test_a_new_spelling_of_a_category_is_no_change(rents, labels, is_sound):
    deliver(rents, pd.concat(of_kinds(n, "01 family homes", "02 walk up flats") for n in range(12, 15)))
    notes = deliver(rents, of_kinds(15, *labels))
    incidents = rents.column("select key from core.incidents where closed_at is null")
    assert (notes == [], incidents == []) == (is_sound, is_sound)


@pytest.mark.slow
def test_zeros_in_place_of_blanks_give_one_warning_and_the_attribute_stays(rents):
    def with_offers(number, otherwise):
        rows = month(number)
        return rows.assign(floor=np.where(rows["year_built"] % 5 == 0, 1 + rows["year_built"] % 3, otherwise))

    deliver(rents, pd.concat(with_offers(number, np.nan) for number in range(12, 15)))
    [note] = deliver(rents, with_offers(15, 0))
    assert note.startswith("failed check (warning): floor is stated")
    assert deliver(rents, with_offers(16, 0)) == []
    assert rents.frame("select key from core.incidents").empty


@pytest.mark.slow
def test_an_attribute_may_have_another_range_in_places_that_were_barely_known(rents):
    def borough(rows):
        return rows.assign(lat=50.06 + rows["lat"] % 0.01, lon=20 + rows["lon"] % 0.02)

    deliver(rents, pd.concat([NEXT, borough(month(30, 8)).assign(date="2021-01")]))
    rows = borough(month(13))
    deliver(
        rents, rows.assign(lat=rows["lat"] + np.linspace(0, 0.001, 250), year_built=1900 + rows.index % 30)
    )
    assert rents.column("select count(*) from core.listings where ignored_attributes is not null") == [0]


@pytest.mark.slow
def test_an_attribute_that_often_changes_is_not_ignored_when_it_changes_more(rents):
    def with_floors(number, share_upstairs):
        rows = month(number)
        return rows.assign(floor=1 + (np.random.default_rng(number).random(len(rows)) < share_upstairs))

    deliver(rents, pd.concat(with_floors(number, 0.17) for number in range(12, 20)))
    deliver(rents, with_floors(20, 1))
    sql = "select consequence from analytics.checks where batch_id = 3 and finding ~ '^floor changed'"
    assert set(rents.column(sql)) == {"warning"}
    assert rents.column("select count(*) from core.listings where ignored_attributes is not null") == [0]
