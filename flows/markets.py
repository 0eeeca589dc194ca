"""The markets' names, as flows and commands take them."""

from typing import Literal, get_args

MarketName = Literal["rent", "water"]
MARKETS: tuple[MarketName, ...] = get_args(MarketName)
