"""What the settings files of version 0.2.0 and earlier may hold, and today's settings do not."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

log = logging.getLogger(__name__)

RETIRED_KEY = "services.preload_commands"
# The key may have a line of its own, or stand first or later in an inline table.
_ASSIGNMENT = rb"['\"]?preload_commands['\"]?\s*=\s*\w+"
_RETIRED = re.compile(rb"(?m)^[ \t]*(services\.)?%b.*\n?|, *%b|(?<=\{) *%b *,?" % ((_ASSIGNMENT,) * 3))
# `init` wrote the preset terms of trades as if the operator had chosen them.
COMMENT = "# The terms of trade files that do not state their own. Check them before the first import."
LINES = {"unit": 'unit = "acre-foot"  # or ML, GL, m3', "currency": 'currency = "USD"'}


def remove_retired_key(path: Path) -> str:
    """Take the key out of the file, if that can be written, and return the text without it."""
    content = _RETIRED.sub(b"", path.read_bytes())
    with suppress(OSError):
        path.write_bytes(content)
        log.info("Removed %s from %s, as it no longer has any effect.", RETIRED_KEY, path.name)
    return content.decode("utf-8-sig")


def with_presets_apart(document: dict[str, Any], text: str) -> dict[str, Any]:
    """Move each such line to `trades.us_states`, if it still stands unchanged under that `init`'s comment.

    `document` is the parsed `text` of pricegrove.toml. These lines stay in the file as they are.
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
