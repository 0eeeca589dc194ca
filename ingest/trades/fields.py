"""The fields of a trade, and their headers in the water paper's workbook and Victoria's register."""

import difflib
from collections.abc import Iterable

from common.errors import PricegroveError
from common.read_options import ReadOptions
from common.trade_fields import COMMITTED_QUANTITY, DIRECTION, DURATION_YEARS, QUANTITY, REGION
from ingest.files.headers import Field

# The paper's workbook has a 0/1 column for each direction, misspelt in places.
DIRECTION_FLAGS = {
    "ag_to_ag": "",
    "ag_to_urban": "",
    "ag_to_env": "agtoenviro, agtoenivo",
    "urban_to_ag": "",
    "urban_to_urban": "",
    "urban_to_env": "urbantoenviro, urbantoenivo",
    "env_to_ag": "envirotoag",
    "env_to_urban": "envirotourban",
    "env_to_env": "envirotoenviro",
}
NOMINAL_PRICES = (
    "total price, contract total, price per annual unit, price per committed unit, price per unit, "
    "unit price, price per ml, price per af, price per acre foot, price per annual acre foot, "
    "price per committed acre foot"
)
ADJUSTED_PRICES = (
    "inflation adjusted price per annual acre foot, inflation adjusted price per committed acre foot, "
    "inflation adjusted price, adjusted price, real price"
)
ATTRIBUTE_SPELLINGS = {"zone": "trading zone source, trading zone"}

CONTRACT_FIELDS = (
    Field("id", "text", "trade id, id code, transaction id, application id, reference, water share id"),
    Field(
        "traded_on",
        "date",
        "trade date, date traded, transaction date, approved refused date, approval date, approved date, "
        "date, year",
        required=True,
    ),
    REGION,
    DIRECTION,
    DURATION_YEARS,
    Field("contract", "text", "contract type, transfer type, trade type, transaction type, type"),
    QUANTITY,
    COMMITTED_QUANTITY,
    Field("unit", "text", "units, volume unit, quantity unit"),
    *(Field(name, "number", spellings) for name, spellings in DIRECTION_FLAGS.items()),
    Field("sale", "number"),
    Field("lease", "number"),
    Field("attributes"),
)
OUTCOME_FIELDS = (
    Field(
        "known_on", "date", "recorded rejected date, recorded date, date recorded, published on, reported on"
    ),
    Field("issue", "text", "water strategist issue"),
    Field("status", "text", "trade status, application status, transaction status, approval status"),
    Field("price_basis", "text", "basis"),
    Field("currency"),
    Field("money"),
)
OWN_NAMES = [field.name for field in (*CONTRACT_FIELDS, *OUTCOME_FIELDS)] + ["price"]


def trade_fields(attributes: Iterable[str], adjusted: bool) -> list[Field]:
    """A sheet may have prices both ways. The column preferred is the one in the money that was stated."""
    prices = [ADJUSTED_PRICES, NOMINAL_PRICES] if adjusted else [NOMINAL_PRICES, ADJUSTED_PRICES]
    price = Field("price", "number", ", ".join(prices), required=True)
    return [*CONTRACT_FIELDS, price, *OUTCOME_FIELDS, *attribute_fields(attributes)]


def attribute_fields(names: Iterable[str]) -> list[Field]:
    return [Field(name, "text", ATTRIBUTE_SPELLINGS.get(name, "")) for name in names if name not in OWN_NAMES]


def attribute_names(known: Iterable[str], options: ReadOptions) -> list[str]:
    """A name in --map or --set that is no field's is an attribute, unless it looks like a slip."""
    names = list(known)
    for name in (*options.columns, *options.constants):
        if name not in names and name not in OWN_NAMES:
            close = difflib.get_close_matches(name.lower(), OWN_NAMES, 1, 0.8)
            if meant := close or [own for own in OWN_NAMES if own.startswith(f"{name.lower()}_")]:
                raise PricegroveError(
                    f"there is no field {name!r}; write {meant[0]}, or list {name!r} in trades.attributes"
                )
            names.append(name)
    return list(dict.fromkeys(names))
