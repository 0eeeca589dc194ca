"""A scenario as a few lines for the terminal, and as a page with a map."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from markupsafe import Markup
from scipy.spatial import KDTree

from common.positions import in_space
from common.words import capitalized
from modeling.products.scenarios.pricing import Scenario
from modeling.reports.dwellings.words import count_words
from modeling.reports.map_canvas import round_down
from modeling.reports.maps import Legend, area_map, cell_size, square_cells
from modeling.reports.page import (
    bullets,
    facts,
    geography_credits,
    heading,
    note,
    paragraph,
    render_page,
    table,
)

ASSOCIATION = (
    "This is an association, not proof of cause: it shows how {price}s differ today between places of "
    "differing accessibility. It leaves out what would follow, such as new building or people moving, and "
    "says nothing of how soon."
)
BANDS_KM = (1, 3, 10, 25)
SHOWN_BEDROOMS = 2
MOST_AREAS = 15
MAP_MARGIN_DEGREES = 0.02
MAP_SHARE = 0.03  # the map spans the zones whose change is at least this share of the largest
SMALLEST_CLASS = 1e-6


@dataclass(frozen=True)
class ScenarioReport:
    name: str
    scenario: Scenario
    changes: list[str]  # in words
    places: pd.DataFrame  # lat and lon of what was changed
    simulated: bool

    def lines(self) -> list[str]:
        zones = self.scenario.zones
        lines = ["Simulated data: these are no real prices."] * self.simulated + self.changes
        lines.append(
            f"Scenario {self.name} has {len(zones):,} zones in analytics.scenario_rents; "
            f"accessibility changes in {zones['is_reached'].sum():,}."
        )
        for row in self._by_distance().to_dict("records") if self._reached.any() else []:
            lines.append(
                f"  {row['Distance from the change']}: {row['Change']} (95% range {row['95% range']}) "
                f"in {row['Zones with homes']:,} zones with homes"
            )
        return lines + self._caveats()

    def page(self) -> str:
        baseline = self.scenario.baseline
        blocks = [facts(self._headlines()), *map(note, self._caveats())]
        blocks += [heading("What is changed"), bullets(self.changes)]
        blocks += [heading(f"Where {self._price}s change"), self._map()]
        if self._reached.any():
            caption = (
                f"Averages over zones with homes, for a home with {SHOWN_BEDROOMS} bedrooms. "
                "The range is that of the change alone."
            )
            money = dict.fromkeys(self._price_headers, ",.0f")
            blocks += [
                table(rows, caption, money) for rows in (self._by_distance(), self._by_area()) if len(rows)
            ]
        blocks += [heading("Method"), *self._method()]
        return render_page(
            f"Scenario: {self.name}",
            blocks,
            simulated=self.simulated,
            subtitle=f"Its effect on the {baseline.market.settings.price_words}, "
            f"as of {baseline.priced_on:%d %B %Y} (market: {baseline.market.name})",
            credits=geography_credits(baseline.credits),
        )

    @property
    def _price(self) -> str:
        return self.scenario.baseline.market.settings.price_name

    @property
    def _price_headers(self) -> list[str]:
        headers = f"{self._price.capitalize()} today", "In the scenario"
        return list(map(self.scenario.baseline.units.with_currency, headers))

    @property
    def _lived_in(self) -> pd.Series:
        zones = self.scenario.zones
        return (zones["has_homes"].fillna(True) & zones["is_priced"]).astype(bool)

    @property
    def _reached(self) -> pd.Series:
        return self._lived_in & self.scenario.zones["is_reached"]

    def _headlines(self) -> dict[str, str]:
        zones = self.scenario.zones
        figures = {"Zones whose accessibility changes": f"{zones['is_reached'].sum():,} of {len(zones):,}"}
        if not self._reached.any():
            return figures | {f"Change in {self._price}s": "None"}
        average, changes = self.scenario.average_change(self._reached), zones.loc[self._reached, "change"]
        return figures | {
            f"Average change in {self._price}s there, where people live": _percent(average["change"]),
            "Its 95% range": _range(average),
            "Largest change in a zone": _percent(changes[changes.abs().idxmax()]),
        }

    def _caveats(self) -> list[str]:
        scenario, zones = self.scenario, self.scenario.zones
        caveats = [ASSOCIATION.format(price=self._price)] * bool(zones["is_reached"].any())
        unclear = (zones["change_low"] <= 0) & (zones["change_high"] >= 0)
        if self._reached.any() and unclear[zones["is_reached"]].all():
            caveats.append(
                "The data show no clear response: in every zone, the 95% range includes no change."
            )
        if zones["is_reached"].any() and scenario.response.region_is_small:
            caveats.append(
                f"The listings span only {scenario.response.span_m / 1000:.0f} km, too little to show what "
                "accessibility across a region is worth. The true change may be well beyond its range."
            )
        if scenario.without_effect:
            caveats.append(
                f"The change in {', '.join(scenario.without_effect)} has no effect. A column counts only if "
                "an accessibility variable uses it, and never if it describes a protected trait."
            )
        if count := zones["extrapolated"].sum():
            caveats.append(
                f"In {count:,} of the zones, accessibility goes beyond that of any listing, so the change is "
                "less sure than its range."
            )
        if count := zones["partly_unknown"].sum():
            caveats.append(
                f"In {count:,} of the zones, part of the accessibility is known only with or only without "
                "the scenario, as when a new street first reaches a zone. That part is left out."
            )
        return caveats

    def _map(self) -> Markup:
        zones = self.scenario.zones[self.scenario.zones["is_priced"]]
        size, legend = zones["change"].abs(), Legend(f"Change in {self._price}", "+.1%", True, breaks=[])
        caption = "The average change of the zones in each square."
        if size.max() >= SMALLEST_CLASS:
            top = round_down(float(size[size >= MAP_SHARE * size.max()].quantile(0.98)))
            limits = [round_down(top / 10), round_down(top / 2.5), top]
            spec = f"+.{max(0, int(np.ceil(-np.log10(100 * limits[0]) - 1e-9)))}%"
            legend = Legend(legend.title, spec, True, breaks=sorted([*limits, *(-limit for limit in limits)]))
            core = zones[size >= MAP_SHARE * size.max()]
            inside = pd.Series(True, zones.index)
            for axis in ("lat", "lon"):
                margin = MAP_MARGIN_DEGREES + np.ptp(core[axis]) / 4
                inside &= zones[axis].between(core[axis].min() - margin, core[axis].max() + margin)
            if (beyond := size[~inside].max()) > 0:
                caption += f" Beyond the map, none changes by more than {_percent(beyond)[1:]}."
            elif not inside.all():
                caption += " Beyond the map, nothing changes."
            zones = zones[inside]
        if zones.empty:
            return paragraph("No zone has a price.")
        # Squares smaller than the zones' spacing would leave gaps between them.
        positions = in_space(zones["lat"], zones["lon"])
        spacing = np.median(KDTree(positions).query(positions, 2)[0][:, 1]) if len(zones) > 1 else 0
        metres = max(cell_size(zones), 1.3 * spacing)
        cells = square_cells(zones, metres).groupby("cell")
        means = cells.agg(geometry=("geometry", "first"), value=("change", "mean"))
        return area_map(means, legend, caption, _names(zones))

    def _by_distance(self) -> pd.DataFrame:
        zones = self.scenario.zones
        changed = KDTree(in_space(self.places["lat"], self.places["lon"]))
        km = changed.query(in_space(zones["lat"], zones["lon"]))[0] / 1000
        labels = [f"{near} to {far} km" for near, far in zip((0, *BANDS_KM), BANDS_KM, strict=False)]
        bands = pd.cut(km, [-1, *BANDS_KM, np.inf], labels=[*labels, f"Over {BANDS_KM[-1]} km"])
        return self._averages("Distance from the change", pd.Series(bands, zones.index))

    def _by_area(self) -> pd.DataFrame:
        zones = self.scenario.zones
        sizes = zones[self._lived_in].groupby("county")["change"].mean().abs()
        order = sizes[sizes > 0].sort_values(ascending=False).index[:MOST_AREAS]
        counties = zones["county"].where(zones["county"].isin(order))
        return self._averages("County", counties.astype(pd.CategoricalDtype(order)))

    def _averages(self, header: str, groups: pd.Series) -> pd.DataFrame:
        prices, zones = self.scenario.prices, self.scenario.zones
        today = zones["zone_id"].map(
            prices[prices["bedrooms"] == SHOWN_BEDROOMS].set_index("zone_id")["predicted"]
        )
        rows = []
        for group in groups.cat.categories:
            if (among := self._lived_in & (groups == group)).any():
                average = self.scenario.average_change(among)
                means = today[among].mean(), (today * (1 + zones["change"]))[among].mean()
                rows.append((group, int(among.sum()), *means, _percent(average["change"]), _range(average)))
        return pd.DataFrame(
            rows, columns=[header, "Zones with homes", *self._price_headers, "Change", "95% range"]
        )

    def _method(self) -> list[Markup]:
        response, price = self.scenario.response, self._price
        rows = []
        for term in response.associations().to_dict("records"):
            more = "10% more" if np.isnan(term["step"]) else f"{term['step']:,.3g} more"
            way = "on foot" if term["network"] == "walk" else "by road"
            rows.append(
                {
                    "In reach": f"{capitalized(count_words(term['label']))}: {more}",
                    f"Difference in {price}": _percent(term["change"]),
                    "95% range": _range(term),
                    "Reach that fits best": f"{term['reach_m'] / 1000:.1f} km {way}",
                }
            )
        return [
            paragraph(
                f"Today's {price}s are those published by model {self.scenario.baseline.model_id}. The "
                f"change comes from a regression of the {price}s of {response.dwellings:,} dwellings, "
                "adjusted for their size, attributes and date, on what lies in reach along the streets, with "
                "the near counting for more than the far. The ranges allow for neighbouring places being "
                "alike, and for doubt about the reach. They cannot allow for a cause that the zones do not "
                "count. Race, ethnicity, age and family status are not used."
            ),
            table(pd.DataFrame(rows), f"How {price}s go with each, the others being equal."),
        ]


def _names(zones: pd.DataFrame) -> pd.DataFrame:
    """Cities or neighbourhoods where the listings name them, or else counties; the largest first."""
    level = next((name for name in ("city", "place") if zones[name].nunique() > 1), "county")
    grouped = zones.groupby(level).agg(lat=("lat", "median"), lon=("lon", "median"), zones=("lat", "size"))
    return grouped.sort_values("zones", ascending=False).rename_axis("name").reset_index()


def _percent(change: float) -> str:
    """With decimals enough to tell a small change from none."""
    decimals = 1 + sum(abs(change) < limit for limit in (1e-2, 1e-3, 1e-5))
    return f"{change:+.{decimals}%}" if change else "0%"


def _range(average: pd.Series | dict) -> str:
    return f"{_percent(average['change_low'])} to {_percent(average['change_high'])}"
