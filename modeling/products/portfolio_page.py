"""A portfolio's page for its owner: the total, its outlook and history, what moved, the gaps, and a map."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup
from sqlalchemy import Connection, Engine

from common.confidence import GRADES, meaning
from common.words import capitalized, shortened
from db.analysts.portfolios import Portfolio, latest_valuation
from db.engine import execute
from db.frames import read_frame
from db.markets import StoredMarket, stored_market
from modeling.products.portfolio_figures import history_chart, portfolio_map
from modeling.reports.page import MISSING, facts, footnote, heading, note, paragraph, render_page, table
from modeling.reports.places.atlas import Atlas
from modeling.reports.places.regions import market_title
from modeling.reports.quarterly.parts import amount, change, count, day_name
from modeling.reports.water.region import region_name
from modeling.reports.words import day_words

ROWS_SHOWN = 10
NOTES_SHOWN = 5
LONGEST_REFERENCE = 40
# Each effect has its label for the total, and its header in the table of properties.
EFFECTS = {
    "effect_market": ("The market's level", "Market"),
    "effect_surroundings": ("The surroundings", "Surround\N{SOFT HYPHEN}ings"),
    "effect_own_data": ("The properties' own data", "Own data"),
    "effect_model": ("A change of model", "Model"),
    "effect_holdings": ("Properties added or ended", None),
}
VALUES = """select v.reference, v.predicted, predicted_low, predicted_high, confidence, v.current_price, gap,
                   note, predicted_total, v.lat, v.lon, r.region, r.quantity
            from core.published_values v join core.properties r using (property_id)
            where valuation_id = :id"""
MOVERS = f"""select * from analytics.portfolio_changes where valuation_id = :id and abs(change) >= 0.0005
             order by abs(change) desc, reference limit {ROWS_SHOWN}"""
OUTLOOK = "select * from analytics.portfolio_outlook where valuation_id = :id order by months_ahead"


class PortfolioPage(NamedTuple):
    headline: str
    html: str


def portfolio_page(
    engine: Engine, portfolio: Portfolio, simulated: bool, title: str | None = None
) -> PortfolioPage:
    """All its figures are of one moment, whatever is imported or refreshed meanwhile."""
    atlas = Atlas(simulated)
    with engine.execution_options(isolation_level="REPEATABLE READ").begin() as connection:
        page = _read(connection, portfolio)
        mapped = portfolio_map(connection, page.values, page.units.with_currency(page.price_words), atlas)
        market = market_title(connection, page.units, simulated)
    total = page.total
    blocks = [
        facts(page.figures()),
        paragraph(page.headline()),
        *map(note, page.caveats()),
        *_section("In 6 and 12 months", *page.future()),
        *_section("History", *page.history()),
        *_section("What moved", *page.moves()),
        *page.gaps(),
        *_section("Where they are", *mapped, *page.regions()),
        *_section("How sure the values are", *page.grades()),
    ]
    subtitle = (
        f"Valued on {day_name(total['valued_on'])} by model {total['model_id']}, "
        f"from prices known by {day_name(total['known_through'])}."
    )
    subtitle += "" if portfolio.is_shared else " This portfolio is private."
    title = title or f"Portfolio {portfolio.name}: {market}"
    html = render_page(title, blocks, simulated=simulated, subtitle=subtitle, credits=atlas.credits)
    return PortfolioPage(page.headline(), html)


@dataclass(frozen=True)
class _Page:
    units: StoredMarket
    total: pd.Series  # This is the latest valuation's row of `totals`.
    totals: pd.DataFrame  # These are indexed by valuation, in the order of their dates.
    values: pd.DataFrame
    movers: pd.DataFrame
    outlook: pd.DataFrame
    problem: str | None
    awaiting_refresh: bool

    @property
    def price_words(self) -> str:
        unit = self.units.volume_unit
        return f"Price per {unit}" if unit else capitalized(self.units.declared_as.price_words)

    @property
    def total_words(self) -> str:
        return "Total monthly rent" if self.units.declared_as.price_name == "rent" else "Total value"

    def figures(self) -> dict[str, str]:
        total, labelled = self.total, self.units.with_currency
        likely = _range(total["predicted_low"], total["predicted_high"], _large)
        figures = {
            labelled(self.total_words): _large(total["predicted"]),
            "Likely range (80%)": likely.replace(" ", "\N{NO-BREAK SPACE}"),
        }
        if pd.notna(total["gap"]):
            figures["Current prices against the market"] = change(total["gap"])
        return figures | {"Properties valued": f"{total['valued']:,} of {total['properties']:,}"}

    def headline(self) -> str:
        total, money, day = self.total, self.units.money, day_name(self.total["priced_on"])
        if not total["valued"]:
            return f"On {day} no property had a value."
        text = f"On {day} the {self.total_words.lower()} at market prices was "
        text += money(amount(total["predicted"]))
        if pd.notna(total["predicted_low"]):
            text += f" (80% range {_range(total['predicted_low'], total['predicted_high'])})"
        if pd.isna(total["gap"]):
            return f"{text}."
        compared = self.values["gap"].count()
        whose = "" if compared == total["valued"] else f" of the {compared:,} that have one"
        side = "under" if total["gap"] < 0 else "over"
        return (
            f"{text}. The current prices{whose} add up to {money(amount(total['current_price']))}, "
            f"which is {abs(total['gap']):.1%} {side} the market."
        )

    def caveats(self) -> list[str]:
        caveats = [f"{capitalized(self.problem)}."] if self.problem else []
        if self.awaiting_refresh:
            caveats.append(
                "The portfolio has changed since this valuation. The next refresh values it again."
            )
        noted = self.values[self.values["note"].notna()]
        groups = noted.groupby([noted["predicted"].isna(), "note"])["reference"].agg(["size", "min"])
        groups = groups.sort_values("size", ascending=False, kind="stable")
        for (is_unvalued, text), (size, first) in groups.head(NOTES_SHOWN).iterrows():
            which = _short(first) + (f" and {size - 1:,} more" if size > 1 else "")
            caveats.append(f"{'No value for' if is_unvalued else 'Note on'} {which}: {text}.")
        if others := groups["size"].iloc[NOTES_SHOWN:].sum():
            caveats.append(f"{others:,} more have notes of their own, which the workbook lists.")
        return caveats

    def future(self) -> list[Markup]:
        if (rows := self.outlook).empty:
            return []
        ranges = rows["predicted_low"].combine(rows["predicted_high"], partial(_range, written=_large))
        cells = {
            "On": rows["priced_on"].map(day_words),
            "Total": rows["predicted"].map(_large),
            "80% range": ranges,
            "Change": rows["change"].map(change),
        }
        caption = (
            f"{self.units.with_currency(self.total_words)} of the same properties, by the market's outlook. "
            f"The months count from the newest prices, of {day_name(self.total['known_through'])}."
        )
        return [table(pd.DataFrame(cells), caption, labels=1)]

    def history(self) -> list[Markup]:
        days = self.totals[self.totals["stands"] & (self.totals["valued_on"] <= self.total["valued_on"])]
        if len(days) < 2:
            return [paragraph("This is the first day on which it was valued. Each later one is added here.")]
        shown = days.groupby(days["valued_on"].dt.to_period("M")).tail(1) if len(days) > 12 else days
        shown = shown.tail(12).iloc[::-1]
        cells = {
            "Valued on": shown["valued_on"].map(day_words),
            "Total": shown["predicted"].map(_large),
            "80% range": shown["predicted_low"].combine(
                shown["predicted_high"], partial(_range, written=_large)
            ),
            "Valued": shown["valued"].map(count),
        }
        caption = "As published on each day." if len(days) <= 12 else "The last valuation of each month."
        label = self.units.with_currency(self.total_words)
        return [history_chart(days, label), table(pd.DataFrame(cells), caption, labels=1)]

    def moves(self) -> list[Markup]:
        steps = self._steps_of_a_year()
        if steps.empty:
            return []
        columns = {"Cause": [*(label for label, _ in EFFECTS.values()), "Change in the total"]}
        for span in (steps.head(1), steps):
            factors = span[list(EFFECTS)].prod()
            since = f"Since {day_words(span['previous_on'].iloc[-1])}"
            columns[since] = [change(factor - 1) for factor in (*factors, factors.prod())]
        caption = (
            "The parts multiply to the change. The surroundings are the prices, amenities and conditions "
            "around each property, beyond the market's level. They include the property's own sales or "
            "lettings, and the effect of data that was withdrawn."
        )
        blocks = [table(pd.DataFrame(columns), caption, labels=1)]
        if len(movers := self.movers):
            cells = {"Property": movers["reference"].map(_short), "Change": movers["change"].map(change)}
            cells |= {
                header: (movers[name] - 1).map(change) for name, (_, header) in EFFECTS.items() if header
            }
            caption = f"The properties that moved most since {day_name(self.total['previous_on'])}."
            blocks.append(table(pd.DataFrame(cells), caption, labels=1))
        return blocks

    def gaps(self) -> list[Markup]:
        compared = self.values.dropna(subset=["gap", "predicted_low"])
        if compared.empty:
            advice = "No property has both a current_price and a range, so none can be compared."
            return _section("Against the market", paragraph(advice))
        under = compared[compared["current_price"] < compared["predicted_low"]]
        over = compared[compared["current_price"] > compared["predicted_high"]]
        chance = footnote("Even at market prices, about 1 in 10 would lie under its range, and 1 in 10 over.")
        return [
            *_section("Furthest under the market", self._gap_table(under, len(compared), "under")),
            *_section("Furthest over the market", self._gap_table(over, len(compared), "over")),
            *[chance] * bool(len(over)),
        ]

    def regions(self) -> list[Markup]:
        sums = (
            self.values.dropna(subset="predicted").groupby("region")["predicted_total"].agg(["size", "sum"])
        )
        if sums.empty:
            return []
        sums = sums.sort_values("sum", ascending=False)
        cells = {
            "Region": [capitalized(region_name(code, self.units)) for code in sums.index],
            "Properties": sums["size"].map(count),
            self.units.with_currency("Value"): sums["sum"].map(_large),
            "Share": (sums["sum"] / sums["sum"].sum()).map("{:.0%}".format),
        }
        return [table(pd.DataFrame(cells), "The value in each region.", labels=1)]

    def grades(self) -> list[Markup]:
        counts = self.values["confidence"].value_counts()
        rows = [(name, capitalized(meaning(name)), count(counts[name])) for name in GRADES if name in counts]
        total = (
            "The total's range is for the prices that the properties would fetch over the following month. "
            "It allows for the errors that neighbours share, and for that in the market's level, as measured "
            "on past months."
        )
        cells = pd.DataFrame(rows, columns=["Grade", "Meaning", "Properties"])
        return [table(cells, labels=2), paragraph(total)] if rows else []

    def _steps_of_a_year(self) -> pd.DataFrame:
        """Return the valuations that lead up to the latest within a year, the latest first."""
        steps, step = [], self.total
        while pd.notna(step["effect_market"]):
            steps.append(step)
            step = self.totals.loc[step["compared_with"]]
            is_older = step["previous_on"] < self.total["valued_on"] - pd.DateOffset(years=1)
            if is_older or step["previous_on"] == step["valued_on"]:
                break
        return pd.DataFrame(steps)

    def _gap_table(self, beyond: pd.DataFrame, compared: int, side: str) -> Markup:
        if beyond.empty:
            return paragraph(f"No current price lies {side} its range.")
        shown = beyond.loc[beyond["gap"].abs().nlargest(ROWS_SHOWN).index]
        cells = {
            "Property": shown["reference"].map(_short),
            "Gap": shown["gap"].map(change),
            "Current": shown["current_price"].map(amount),
            "Value": shown["predicted"].map(amount),
            "80% range": [_range(*ends) for ends in shown[["predicted_low", "predicted_high"]].to_numpy()],
            "Grade": shown["confidence"],
        }
        caption = f"{len(beyond):,} of {compared:,} current prices lie {side} their range. "
        return table(pd.DataFrame(cells), f"{caption}{self.units.with_currency(self.price_words)}.", labels=1)


def _read(connection: Connection, portfolio: Portfolio) -> _Page:
    latest, id_ = latest_valuation(connection, portfolio), portfolio.portfolio_id
    sql = "select * from core.valuation_totals where portfolio_id = :id order by valued_on, valuation_id"
    totals = read_frame(connection, sql, id=id_).set_index("valuation_id")
    sql = "select problem, awaiting_refresh from analytics.portfolios where portfolio_id = :id"
    return _Page(
        stored_market(connection, portfolio.market),
        totals.loc[latest],
        totals,
        read_frame(connection, VALUES, id=latest),
        read_frame(connection, MOVERS, id=latest),
        read_frame(connection, OUTLOOK, id=latest),
        *execute(connection, sql, id=id_).one(),
    )


def _section(title: str, *blocks: Markup) -> list[Markup]:
    return [heading(title), *blocks] if blocks else []


def _short(reference: str) -> str:
    return shortened(reference, LONGEST_REFERENCE)


def _large(value: float) -> str:
    """Write a total in millions or billions if it is that large, since its last digits say nothing."""
    if value >= 1e9:
        return f"{value / 1e9:,.2f}\N{NO-BREAK SPACE}bn"
    return f"{value / 1e6:,.1f}\N{NO-BREAK SPACE}m" if value >= 1e7 else amount(value)


def _range(low: float, high: float, written: Callable[[float], str] = amount) -> str:
    if pd.isna(low):
        return MISSING
    first, last = written(low), written(high)
    unit = last.lstrip("0123456789,.")
    return f"{first.removesuffix(unit)} to {last}"
