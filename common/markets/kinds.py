"""The kinds of market that can be declared, and the rules for a market's name."""

import re

from common.markets.declaration import BUILT_IN, Declaration
from common.markets.dwellings import HomeSales, Rentals
from common.markets.water import Water

KINDS: dict[str, type[Declaration]] = {"rentals": Rentals, "home-sales": HomeSales, "water": Water}

# A name begins the names of views, which PostgreSQL cuts at 63 characters, and is a folder of the inbox.
NAME = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+)*")
MAX_NAME_LENGTH = 30
INBOX_FOLDERS = ("listings", "trades", "done", "failed")


def check_name(name: str) -> None:
    """Raises ValueError, saying what is wrong. Clashes with views are found when it is registered."""
    if not NAME.fullmatch(name) or len(name) > MAX_NAME_LENGTH:
        raise ValueError(
            f"{name!r} cannot name a market: use up to {MAX_NAME_LENGTH} lower-case letters a-z, digits and "
            "single underscores, starting with a letter, as in flats_pl"
        )
    if name in BUILT_IN:
        raise ValueError(f"the market {name} is always there, and its settings are under [{name}]")
    if name in INBOX_FOLDERS:
        raise ValueError(f"{name!r} cannot name a market: the inbox has a folder of that name")
