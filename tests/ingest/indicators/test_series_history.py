"""New values of a series are checked against its own past."""

import numpy as np
import pandas as pd
import pytest

from ingest.indicators.loading import release_held

MONTHS = pd.period_range("2008-01", "2020-12", freq="M")
RANDOM = np.random.default_rng(0)
SEASON = 1 + 0.2 * np.sin(MONTHS.month.to_numpy() * np.pi / 6)
# Each of eight regions is a little fuller than the one before.
STORAGE = pd.DataFrame(
    {f"R{n}": (1000 * 1.07**n * SEASON * RANDOM.lognormal(0, 0.02, len(MONTHS))).round(2) for n in range(8)},
    MONTHS,
)
PAST, NEW = STORAGE[:-12], STORAGE[-12:]


def as_file(table):
    rows = table.rename_axis(index="period", columns="region").stack().dropna().rename("value")
    return rows.reset_index().assign(indicator="storage").to_csv(index=False)


@pytest.fixture
def deliver(load):
    load(as_file(PAST))
    return lambda table: load(as_file(table))


def test_sound_months_load_and_their_checks_are_recorded(deliver, query):
    assert [deliver(NEW[n : n + 1]).status for n in range(3)] == ["loaded"] * 3
    checks = query("select * from analytics.checks where batch_id = 4")
    step = checks.set_index(["column_name", "expectation"]).loc["storage", "step"]
    assert checks["success"].all() and step["expected"].startswith("at most a factor of 1.")


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (NEW[:1] * 1000, "jumps from one period to the next: a factor of 1,"),
        (NEW[:1].assign(R3=NEW["R3"] / 2.54), "storage in R3: jumps"),
        (pd.concat([NEW[:6], NEW[6:] / 1000]), "2020-07-01"),
        (-NEW[:1], "far from its season's usual value"),
        (STORAGE * 1.233, "as if its unit had changed"),
        (STORAGE.shift(), "as if a column had shifted"),
        (PAST.rename(columns={"R0": "R1", "R1": "R0"}), "storage in R0, storage in R1: has the values"),
        (NEW[:1].set_axis(NEW.columns[::-1], axis=1) ** 0.3 * 160, "out of its usual order"),
        (PAST[-1:].set_axis(NEW.index[:1]), "seems frozen, as do the other regions"),
        (NEW[:6].assign(R2=PAST["R2"].iloc[-1]), "storage in R2: seems frozen"),
    ],
)
def test_a_fault_is_held_and_the_last_good_values_stay(deliver, values, query, table, reason):
    before = values("storage", "R0")
    report = deliver(table)
    findings = query("select finding from analytics.checks where not success")["finding"]
    assert report.status == "held" and findings.str.contains(reason, regex=False).any()
    assert values("storage", "R0") == before


def test_an_ordinary_revision_of_every_value_loads(deliver):
    assert deliver(STORAGE * np.random.default_rng(1).lognormal(0.05, 0.03, STORAGE.shape)).status == "loaded"


def test_revised_values_that_are_coarse_enough_to_equal_others_load(load):
    rates = pd.DataFrame(np.random.default_rng(2).integers(40, 50, (48, 30)) / 10, MONTHS[:48]).add_prefix(
        "C"
    )
    load(as_file(rates))
    assert load(
        as_file((rates + np.random.default_rng(3).choice([-0.1, 0.1], rates.shape)).round(1))
    ).rows_loaded


def test_a_series_that_is_often_revised_far_may_be_again(deliver, engine):
    random = np.random.default_rng(4)

    def revised(factor):
        return PAST[["R0"]] * random.lognormal(np.log(factor), 0.02, (len(PAST), 1))

    held = deliver(revised(1.4))
    with engine.begin() as connection:
        release_held(connection, held.batch_id)
    assert deliver(revised(1)).status == "loaded"


def test_a_released_leap_is_the_new_level(deliver, engine):
    held = deliver(NEW[:1] * 3)
    with engine.begin() as connection:
        release_held(connection, held.batch_id)
    assert deliver(NEW[1:2] * 3).status == "loaded"


@pytest.mark.parametrize(
    ("table", "warning"), [(NEW[1::2], "far more blanks"), (NEW[["R0"]], "usual regions")]
)
def test_missing_values_warn_and_the_others_load(deliver, table, warning):
    report = deliver(table)
    assert report.status == "loaded" and warning in report.notes[-1]


def test_a_single_mistyped_value_is_quarantined_and_can_be_loaded_alone(load, engine, values):
    table = STORAGE[["R0"]].copy()
    table.iloc[100] *= 100
    report = load(as_file(table))
    assert (report.status, report.rows_loaded, report.rows_quarantined) == ("loaded", len(table) - 1, 1)
    with engine.begin() as connection:
        release_held(connection, load(as_file(table[100:101])).batch_id)
    assert len(values("storage", "R0")) == len(table)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["california_drought", "california_water_index", "murray_allocation_prices", "new_york_rent_index"],
)
def test_real_series_raise_no_alarm_year_by_year(load, query, shared, name):
    table = pd.read_csv(shared / "data" / "prices" / f"{name}.csv", index_col=0).select_dtypes("number")
    weeks = pd.to_datetime(table.index, format="mixed").to_period("W")
    table = table[~weeks.duplicated()].add_prefix("series ")  # One of the weekly series turns daily.
    for _, year in table.groupby(pd.to_datetime(table.index, format="mixed").year):
        rows = year.rename_axis(index="period", columns="indicator").stack().dropna().rename("value")
        options = {"constants": {"region": "ALL"}, "date_order": "month-first"}
        report = load(rows.reset_index().to_csv(index=False), **options)
        assert report.status == "loaded", report.message
    assert query("select reason from analytics.quarantine")["reason"].tolist() == []
    assert query("select finding from analytics.checks where not success")["finding"].tolist() == []
