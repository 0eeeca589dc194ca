"""The fields that one file of trades may have: the declared ones, and the market's attributes."""

import difflib
from collections.abc import Collection, Iterable
from dataclasses import replace

from common.errors import PricegroveError
from common.fields import Field
from common.markets.trade_terms import TradeProfile, TradeSettings
from common.privacy import FREE_TEXT, private_header
from common.read_options import ReadOptions
from common.trade_fields import ADJUSTED_PRICES, CONTRACT_FIELDS, NOMINAL_PRICES, OUTCOME_FIELDS, PRICE
from ingest.files.profiles import shipped_profiles

SHIPPED_PROFILES = shipped_profiles("ingest.trades", TradeProfile)
ATTRIBUTE_SPELLINGS = {"zone": "trading zone"}
OWN_NAMES = [field.name for field in (*CONTRACT_FIELDS, PRICE, *OUTCOME_FIELDS)]


def trade_profiles(settings: TradeSettings) -> dict[str, TradeProfile]:
    """The operator's are tried first, and replace a shipped one of the same name."""
    return settings.profiles | SHIPPED_PROFILES | settings.profiles


def trade_fields(attributes: Iterable[str], adjusted: bool) -> list[Field]:
    """A sheet may have prices both ways. The column preferred is the one in the money that was stated."""
    price = replace(PRICE, spellings=f"{ADJUSTED_PRICES}, {NOMINAL_PRICES}") if adjusted else PRICE
    return [*CONTRACT_FIELDS, price, *OUTCOME_FIELDS, *attribute_fields(attributes)]


def attribute_fields(names: Iterable[str]) -> list[Field]:
    return [Field(name, "text", ATTRIBUTE_SPELLINGS.get(name, "")) for name in names if name not in OWN_NAMES]


def attribute_names(known: Collection[str], options: ReadOptions) -> list[str]:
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
    for name in names:
        # A buyer or a seller may be a kind of user, such as a city, and a title may be a kind of right.
        holds = private_header(name.lower().replace("_", " "))
        if holds and holds != FREE_TEXT and name not in ("buyer", "seller") and name not in known:
            raise PricegroveError(f"{name!r} cannot be an attribute, as it holds {holds}")
    return list(dict.fromkeys(names))
