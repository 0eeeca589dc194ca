"""A market of dwellings as its model card shows it."""

import pandas as pd

from common.words import spelt_out
from db.markets import StoredMarket
from modeling.reports.cards.subject import CardSubject
from modeling.reports.ratios.groups import attribute_columns

MIN_LEVEL_SHARE = 0.03  # A rarer level of an attribute cannot be a group of the sketch.


def card_subject(units: StoredMarket, rows: pd.DataFrame, attributes: list[str]) -> CardSubject:
    price = units.declared_as.price_words
    terms = {
        "latitude": rows["lat"],
        "longitude": rows["lon"],
        f"floor area in {units.area_label}": (rows["sqft"] / units.sqft_per_area_unit).round(),
        **rows[["bedrooms", "rooms", "bathrooms"]],
    }
    for name, values in attribute_columns(rows).filter(attributes).items():
        label = spelt_out(str(name))
        if pd.api.types.infer_dtype(values) == "boolean":
            terms.setdefault(label, values.eq(True))
        elif pd.api.types.is_numeric_dtype(values):
            terms.setdefault(label, values)
        else:
            counts = values.value_counts()
            for level in counts.index[counts >= MIN_LEVEL_SHARE * len(rows)]:
                terms[f"{label}: {level}"] = values.eq(level)
    return CardSubject(
        price + (f" in {units.currency}" if units.currency else ""),
        "the recent median price for a unit of floor area, among homes with as many rooms in the district",
        [
            f"It learns from each {price} as it was loaded, and knows nothing of a home's condition, terms "
            "or concessions that the data does not state.",
            "Race, ethnicity, age, family status and other protected traits are barred from new models.",
        ],
        pd.DataFrame(terms).dropna(axis=1, how="all"),
        places=rows[["lat", "lon"]],
    )
