"""Ways in which a delivery goes wrong. Each is drawn once, and then applied to some rows of some deliveries.

The checks were developed on the first set. The second was written without sight of them, and run afterwards.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.scenes import Scene

Corrupt = Callable[[pd.DataFrame], pd.DataFrame]
Corruptions = dict[str, Corrupt]


def developed_on(scene: Scene, past: pd.DataFrame, random: np.random.Generator) -> Corruptions:
    """`past` has the rows that came before the accident."""
    return (
        _wrong_values(scene, past, random)
        | _wrong_shapes(scene, past, random)
        | _wrong_exports(scene, past, random)
        | _wrong_handling(scene, past, random)
    )


def _wrong_values(scene: Scene, past: pd.DataFrame, random: np.random.Generator) -> Corruptions:
    factor = np.exp(random.choice([-1, 1]) * np.exp(random.uniform(np.log(0.06), np.log(2.5))))
    blanked = random.choice([*_sizes(past), *scene.attributes])
    latest = past[past["date"] > past["date"].max() - pd.Timedelta(days=28)]
    found: Corruptions = {
        f"prices times {factor:.2f}": lambda rows: rows.assign(price=rows["price"] * factor),
        "prices with 14% of charges": lambda rows: rows.assign(price=rows["price"] * 1.14),
        "rows lost": lambda rows: rows[:0],
        "old rows dated anew": lambda rows: _renumbered(
            _drawn(latest, len(rows)).assign(date=rows["date"].array)
        ),
        "repeated by a second source": lambda rows: pd.concat(
            [rows, _renumbered(rows).assign(source="second")]
        ),
        "three years mistyped": lambda rows: rows.assign(
            date=rows["date"].mask(np.arange(len(rows)) < 3, rows["date"] + pd.DateOffset(years=1))
        ),
    }
    if scene.kind == "water":
        return found | {
            "totals as prices": lambda rows: rows.assign(price=rows["price"] * rows["quantity"]),
            "volumes in another unit": lambda rows: rows.assign(quantity=rows["quantity"] * 1000),
        }
    rooms, step, unit = _rooms(past), random.choice([-1, 1]), random.choice([0.8, 1.25, 1 / 10.764])
    found |= {
        f"{blanked} blank": lambda rows: rows.assign(**{blanked: None}),
        f"{rooms} off by {step}": lambda rows: rows.assign(**{rooms: (rows[rooms] + step).clip(lower=0)}),
        f"floor area times {unit:.2f}": lambda rows: rows.assign(sqft=(rows["sqft"] * unit).round()),
        "prices per room": lambda rows: rows.assign(price=rows["price"] / rows[rooms].clip(lower=1)),
        "rooms in shared flats mixed in": lambda rows: pd.concat([rows, _as_single_rooms(rows[::4], rooms)]),
    }
    if "year_built" in past:
        found["year built as age"] = lambda rows: rows.assign(
            year_built=rows["date"].dt.year - rows["year_built"]
        )
    if "lat" in past:
        centres, north = past.groupby("district")[["lat", "lon"]].median(), random.uniform(0.01, 0.06)
        found["placed at the centre"] = lambda rows: rows.assign(
            **{name: rows["district"].map(centres[name]) for name in centres}
        )
        found["moved north"] = lambda rows: rows.assign(lat=rows["lat"] + north)
    return found


def _wrong_shapes(scene: Scene, past: pd.DataFrame, random: np.random.Generator) -> Corruptions:
    typical, cap = past["price"].tail(2000).quantile([0.5, random.uniform(0.5, 0.8)])
    start, monthly = past["date"].max(), random.uniform(0.04, 0.3)
    column = random.choice([*_sizes(past), *scene.attributes])

    def shuffled(name: str) -> Corrupt:
        return lambda rows: rows.assign(**{name: rows[name].sample(frac=1, random_state=0).array})

    found: Corruptions = {
        "prices sorted alone": shuffled("price"),
        f"{column} sorted alone": shuffled(column),
        "one price for all": lambda rows: rows.assign(price=typical),
        "prices capped": lambda rows: rows.assign(price=rows["price"].clip(upper=cap)),
        "dear rows filtered out": lambda rows: rows[rows["price"] <= cap],
        "prices cut to their first digit": lambda rows: rows.assign(
            price=rows["price"] - rows["price"] % 10 ** np.floor(np.log10(rows["price"].clip(lower=1)))
        ),
        f"inflating {monthly:.0%} a month": lambda rows: rows.assign(
            price=rows["price"] * (1 + monthly) ** ((rows["date"] - start).dt.days / 30)
        ),
        f"one {column} for all": lambda rows: rows.assign(**{column: past[column].mode().iloc[0]}),
        "dated a year early": lambda rows: rows.assign(date=rows["date"] - pd.DateOffset(years=1)),
        "dear rows sent thrice": lambda rows: pd.concat(
            [rows, *(_renumbered(rows[rows["price"] > cap], n) for n in (1, 2))]
        ),
    }
    if scene.kind == "water":
        swapped = {"High": "Low", "Low": "High"}
        return found | {
            "reliability swapped": lambda rows: rows.assign(reliability=rows["reliability"].map(swapped))
        }
    if "bathrooms" in past:
        found["bedrooms and bathrooms swapped"] = lambda rows: rows.assign(
            bedrooms=rows["bathrooms"], bathrooms=rows["bedrooms"]
        )
    if "lat" in past:
        found["coordinates rounded"] = lambda rows: rows.round({"lat": 1, "lon": 1})
        found["longitude sorted alone"] = shuffled("lon")
    return found


def _wrong_exports(scene: Scene, past: pd.DataFrame, random: np.random.Generator) -> Corruptions:
    size = "quantity" if scene.kind == "water" else "sqft"
    places = [name for name in ("lat", "lon", "city", "neighborhood", "region") if name in past]
    zeroed, recoded = random.choice(_sizes(past)), random.choice(scene.attributes)
    codes = {value: code for code, value in enumerate(sorted(past[recoded].dropna().unique()), start=1)}
    dummy = past.dropna(subset=places).sample(1, random_state=int(random.integers(2**31)))
    rates = past.groupby("district")["price"].median()
    step, fee = int(random.integers(3, 9)), past["price"].median() * random.uniform(0.08, 0.3)
    required = str(random.choice([*_sizes(past), *scene.attributes]))
    dropped = past[required].mode().iloc[0]

    def with_test_records(rows: pd.DataFrame) -> pd.DataFrame:
        dates = rows["date"].iloc[::step]
        copies = [_renumbered(dummy.assign(date=date), n) for n, date in enumerate(dates)]
        return pd.concat([rows, *copies], ignore_index=True)

    def day_for_month(rows: pd.DataFrame) -> pd.DataFrame:
        swapped = pd.to_datetime(rows["date"].dt.strftime("%Y-%d-%m"), format="%Y-%m-%d", errors="coerce")
        return rows.assign(date=swapped.fillna(rows["date"]))

    found: Corruptions = {
        "test records left in": with_test_records,
        "price on request as 9999999": lambda rows: rows.assign(
            price=rows["price"].mask(np.arange(len(rows)) % step == 0, 9_999_999)
        ),
        "flat fee added to prices": lambda rows: rows.assign(price=rows["price"] + fee),
        "prices imputed from the district": lambda rows: rows.assign(
            price=rows["district"].map(rates).fillna(rates.median())
        ),
        f"{zeroed} defaults to zero": lambda rows: rows.assign(**{zeroed: 0}),
        f"{recoded} exported as lookup codes": lambda rows: rows.assign(
            **{recoded: rows[recoded].map(codes)}
        ),
        "export sorted by size and cut short": lambda rows: rows.sort_values(size, kind="stable").head(
            (len(rows) + 1) // 2
        ),
        "place filled down from merged cells": lambda rows: rows.assign(
            **{name: rows[name].to_numpy()[np.arange(len(rows)) // 25 * 25] for name in places}
        ),
        f"{size} read as the price": lambda rows: rows.assign(price=rows[size]),
        f"inner join loses the usual {required}": lambda rows: rows[rows[required] != dropped],
    }
    if not scene.is_monthly:
        found["day and month swapped"] = day_for_month
    if scene.kind == "water":
        found["temporary trades mixed in"] = lambda rows: pd.concat(
            [rows, rows[::2].assign(price=rows["price"].to_numpy()[::2] * 0.07)], ignore_index=True
        )
    else:
        rooms = _rooms(past)
        found[f"{rooms} of three or more collapsed"] = lambda rows: rows.assign(
            **{rooms: rows[rooms].clip(upper=3)}
        )
        found["floor area cut at the thousands comma"] = lambda rows: rows.assign(
            sqft=rows["sqft"].mask(rows["sqft"] >= 1000, rows["sqft"] // 1000)
        )
    if "lat" in past:
        found["latitude and longitude swapped"] = lambda rows: rows.assign(lat=rows["lon"], lon=rows["lat"])
    if keys := [name for name in ("id", "unit_key") if name in past]:
        found["ids restart on every page"] = lambda rows: rows.assign(
            **{name: (np.arange(len(rows)) % 50 + 1).astype(str) for name in keys}
        )
    return found


def _wrong_handling(scene: Scene, past: pd.DataFrame, random: np.random.Generator) -> Corruptions:
    size, step = "quantity" if scene.kind == "water" else "sqft", int(random.integers(3, 9))
    joined, dragged = str(random.choice([*_sizes(past), *scene.attributes])), str(random.choice(_sizes(past)))
    matches, edges = past[joined].value_counts().index[:2], past[size].quantile([0.05, 0.4, 0.8]).to_numpy()
    limit, archive = 10 ** np.floor(np.log10(past["price"].quantile(0.98))), past.head(len(past) // 2 + 1)
    silent = random.choice(past["district"].value_counts().index[:2])

    def with_subtotals(rows: pd.DataFrame) -> pd.DataFrame:
        groups = rows.groupby(np.arange(len(rows)) // (5 * step))
        totals = groups.tail(1).assign(**{name: groups[name].sum().array for name in ("price", size)})
        return pd.concat([rows, _renumbered(totals)], ignore_index=True)

    def in_bundles(rows: pd.DataFrame) -> pd.DataFrame:
        deal, member = np.divmod(np.arange(len(rows)), 2 * step)
        whole = rows["price"].where(member < 3).groupby(deal).transform("sum")
        return rows.assign(price=np.where(member < 3, whole, rows["price"]))

    def in_bands(rows: pd.DataFrame) -> pd.DataFrame:
        """The source now gives a range, such as 500-749, of which only the first number is read."""
        band = (np.searchsorted(edges, rows[size], side="right") - 1).clip(min=0)
        return rows.assign(**{size: rows[size].mask(rows[size].notna(), edges[band])})

    def counted_up(rows: pd.DataFrame) -> pd.DataFrame:
        """A cell is dragged down the sheet, which adds one on each row that it overwrites."""
        counts = rows[dragged].fillna(past[dragged].median()).head(1).sum() + np.arange(len(rows))
        return rows.assign(**{dragged: rows[dragged].mask(np.arange(len(rows)) < 25 * step, counts)})

    found: Corruptions = {
        "leading digit of long prices lost": lambda rows: rows.assign(price=rows["price"] % limit),
        "subtotal rows left in": with_subtotals,
        "bundle price on each of its parts": in_bundles,
        f"join on {joined} fans out": lambda rows: pd.concat(
            [rows, *(rows[rows[joined] != value].assign(**{joined: value}) for value in matches)]
        ),
        "dated on the day of the export": lambda rows: rows.assign(date=rows["date"].max()),
        "archive appended to the delivery": lambda rows: pd.concat([rows, archive.tail(len(rows))]),
        "scraper stuck on the first page": lambda rows: rows.iloc[np.arange(len(rows)) % (5 * step)],
        "duplicates removed on the price alone": lambda rows: rows.drop_duplicates("price"),
        "office of a large district stops reporting": lambda rows: rows[rows["district"] != silent],
        f"{size} as the lower edge of its band": in_bands,
        f"{dragged} counted up by the fill handle": counted_up,
    }
    if scene.kind == "water":
        found["decimal point lost in volumes"] = lambda rows: rows.assign(
            quantity=pd.to_numeric(rows["quantity"].map("{:g}".format).str.replace(".", ""), errors="coerce")
        )
    if "year_built" in past:
        found["year built in two digits"] = lambda rows: rows.assign(year_built=rows["year_built"] % 100)
    if place := next((name for name in ("region", "neighborhood", "city") if name in past), None):
        found[f"{place} cut to a narrow field"] = lambda rows: rows.assign(**{place: rows[place].str[:5]})
    return found


def not_developed_on(scene: Scene, past: pd.DataFrame, random: np.random.Generator) -> Corruptions:
    size, seed = "quantity" if scene.kind == "water" else "sqft", int(random.integers(2**31))
    share, markup, lag = random.uniform(0.1, 0.4), random.uniform(1.05, 1.25), int(random.integers(45, 120))
    level = random.choice([random.uniform(0.5, 0.8), random.uniform(1.25, 1.8)])
    names = [name for name in ("city", "neighborhood", "region") if name in past]
    places = [*names, *(name for name in ("lat", "lon") if name in past)]
    offer = past.tail(2000).dropna(subset=[size]).sample(1, random_state=seed)
    table = past.dropna(subset=places).groupby("district")[places].first()
    next_entries = table.iloc[np.roll(np.arange(len(table)), -1)].set_axis(table.index)

    def chances(rows: pd.DataFrame) -> np.ndarray:
        return np.random.default_rng([seed, len(rows)]).random(len(rows))

    def struck(rows: pd.DataFrame) -> np.ndarray:
        """Pick a share of the rows, and at least one."""
        drawn = chances(rows)
        return drawn <= max(share, drawn.min())

    def transposed(rows: pd.DataFrame) -> pd.DataFrame:
        digits = rows["price"].map("{:.0f}".format).str.replace(r"^(\d)(\d)", r"\2\1", regex=True)
        return rows.assign(price=rows["price"].mask(struck(rows), pd.to_numeric(digits, errors="coerce")))

    def run_together(rows: pd.DataFrame) -> pd.DataFrame:
        """A reduced offer shows its old price crossed out, and the digits of both are read as one number."""
        price = rows["price"].astype(float).round()
        both = (price * markup).round() * 10 ** (np.floor(np.log10(price.clip(lower=1))) + 1) + price
        return rows.assign(price=price.mask(struck(rows), both))

    def with_reversals(rows: pd.DataFrame) -> pd.DataFrame:
        """The ledger has a wrong entry, the entry that cancels it, and the right one."""
        wrong = rows[struck(rows)]
        entries = [_renumbered(wrong.assign(price=wrong["price"] * markup * sign), sign) for sign in (1, -1)]
        return pd.concat([rows, *entries], ignore_index=True)

    def averaged(rows: pd.DataFrame) -> pd.DataFrame:
        """A pivot table gives one row for each district, day and value of the first attribute."""
        groups = rows.groupby(["district", "date", scene.attributes[0]], dropna=False)
        means = rows.assign(**{name: groups[name].transform("mean").round(1) for name in ("price", size)})
        return means[groups.cumcount().to_numpy() == 0]

    def per_owner(rows: pd.DataFrame) -> pd.DataFrame:
        """Each of two parties has a row with half of the price and the size of the whole."""
        is_shared = struck(rows)
        halves = rows[is_shared].assign(price=rows["price"].to_numpy()[is_shared] / 2)
        return pd.concat([rows[~is_shared], halves, _renumbered(halves)], ignore_index=True)

    def with_another_market(rows: pd.DataFrame) -> pd.DataFrame:
        """The search also matches a distant place with a similar name and another level of prices."""
        dates = rows["date"][struck(rows)]
        others = _drawn(past, len(dates)).assign(date=dates.array)
        others = others.drop(columns=["parcel", "unit_key", "building_key"], errors="ignore")
        moved = {name: others[name] + (" North" if name in names else 1.5) for name in places}
        others = _renumbered(others).assign(price=others["price"] * level, **moved)
        return pd.concat([rows, others], ignore_index=True)

    def flooded(rows: pd.DataFrame) -> pd.DataFrame:
        """One seller posts the same offer again and again, with a slightly different price each time."""
        dates = rows["date"][struck(rows)]
        posts = _drawn(offer, len(dates)).reset_index(drop=True).assign(date=dates.array)
        keys = {name: posts[name] + "-" + posts.index.astype(str) for name in ("id",) if name in posts}
        posts = posts.assign(price=posts["price"] * (0.96 + 0.08 * chances(posts)), **keys)
        return pd.concat([rows, _renumbered(posts)], ignore_index=True)

    def from_old_records(rows: pd.DataFrame) -> pd.DataFrame:
        """A lookup on the district and the size returns the price of the oldest match."""
        oldest = past.dropna(subset=[size]).groupby(["district", size], as_index=False)["price"].first()
        prices = rows[["district", size]].merge(oldest, how="left")["price"].to_numpy()
        return rows.assign(price=np.where(np.isnan(prices), rows["price"], prices))

    def in_minutes(degrees: pd.Series) -> pd.Series:
        """The source gives 47 degrees and 36 minutes, which is read as 47.36."""
        return np.trunc(degrees) + (degrees - np.trunc(degrees)) * 0.6

    found: Corruptions = {
        "first two digits of prices transposed": transposed,
        "old and new price run together": run_together,
        "cancelled entries and their reversals left in": with_reversals,
        "averages in place of records": averaged,
        "price split between two parties": per_owner,
        "another market mixed in": with_another_market,
        "one seller floods the feed": flooded,
        "prices looked up in old records": from_old_records,
        "table of places off by one row": lambda rows: rows.assign(
            **{name: rows["district"].map(next_entries[name]) for name in places}
        ),
        "dated by the first application": lambda rows: rows.assign(
            date=rows["date"] - pd.to_timedelta((lag * (0.25 + chances(rows))).astype(int), unit="D")
        ),
    }
    if scene.kind != "water":
        found["the 2 of the unit joins the floor area"] = lambda rows: rows.assign(sqft=rows["sqft"] * 10 + 2)
    if "lat" in past:
        found["minutes of arc read as decimals"] = lambda rows: rows.assign(
            lat=in_minutes(rows["lat"]), lon=in_minutes(rows["lon"])
        )
    if key := next((name for name in ("parcel", "unit_key", "id") if name in past), None):
        found[f"{key} loses its last digits in a spreadsheet"] = lambda rows: rows.assign(
            **{key: rows[key].astype(str).str.replace(r"\.0$", "", regex=True).str[:-3] + "000"}
        )
    return found


def _rooms(rows: pd.DataFrame) -> str:
    return "rooms" if "rooms" in rows else "bedrooms"


def _sizes(rows: pd.DataFrame) -> list[str]:
    return [name for name in ("sqft", "rooms", "bedrooms", "bathrooms", "quantity") if name in rows]


def _drawn(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    return rows.sample(count, replace=count > len(rows), random_state=0)


def _renumbered(rows: pd.DataFrame, copy: int = 1) -> pd.DataFrame:
    """Give the rows other ids, if they have any."""
    return rows.assign(id=rows["id"] + rows["date"].dt.strftime(f"-{copy}-%j")) if "id" in rows else rows


def _as_single_rooms(rows: pd.DataFrame, rooms: str) -> pd.DataFrame:
    """Each is one room of the dwelling, advertised with the floor area of the whole or of the room."""
    share = 1 / (rows[rooms].clip(lower=2) + 0.3)
    sqft = rows["sqft"].where(np.arange(len(rows)) % 2 == 0, (rows["sqft"] * share * 0.7).round())
    others = rows.drop(columns=["unit_key", "parcel"], errors="ignore")
    return _renumbered(others).assign(price=rows["price"] * share, sqft=sqft, **{rooms: 1})
