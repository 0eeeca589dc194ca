"""Up to version 0.2.0, `init` wrote the preset terms of trades as if the operator had chosen them."""

from typing import Any

COMMENT = "# The terms of trade files that do not state their own. Check them before the first import."
LINES = {"unit": 'unit = "acre-foot"  # or ML, GL, m3', "currency": 'currency = "USD"'}


def with_presets_apart(document: dict[str, Any], text: str) -> dict[str, Any]:
    """Move each such line to `trades.us_states`, if it still stands unchanged under that `init`'s comment.

    `document` is the parsed `text` of pricegrove.toml. The operator's file is never rewritten.
    """
    trades = document.get("trades")
    if not isinstance(trades, dict) or "us_states" in trades:
        return document
    section = text.partition(COMMENT)[2].partition("\n[")[0].splitlines()
    presets = {term: trades[term] for term, line in LINES.items() if line in section and term in trades}
    if not presets:
        return document
    chosen = {key: value for key, value in trades.items() if key not in presets}
    return document | {"trades": chosen | {"us_states": presets | {"from_older_init": True}}}
