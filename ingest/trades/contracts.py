"""What is traded: region, direction, duration, quantity and attributes. Trades and proposals share this."""

import re

import pandas as pd
import us

from ingest.files.cells import keyword, map_distinct
from ingest.files.layout import Layout, faults
from ingest.trades.fields import DIRECTION_FLAGS, OWN_NAMES
from ingest.trades.terms import Vocabulary
from ingest.trades.units import CUBIC_METRES, UNIT_SPELLINGS, committed_quantity, read_unit

STATE_CODES = {keyword(name): state.abbr for state in us.STATES for name in (state.name, state.abbr)}
SECTORS = {
    "ag": "ag|agri|agriculture|agricultural|irrigation|farm",
    "urban": "urban|municipal|city|industrial|industry|mi",
    "env": "env|enviro|enivo|environment|environmental|instream",
}
SALE_WORDS = "sale|permanent|perpetual|perpetuity|entitlement|purchase"
LEASE_WORDS = "lease|temporary|rental|allocation"
DURATION_UNITS = dict.fromkeys(["y", "yr", "yrs", "year", "years"], 1.0) | dict.fromkeys(
    ["mo", "month", "months"], 1 / 12
)


def parse_contracts(
    raw: pd.DataFrame, layout: Layout, vocabulary: Vocabulary, discount_rate: float
) -> pd.DataFrame:
    """The fields in the workspace's unit, with `fault`, and `scale`: workspace units in one of the row's."""
    unit_cells = layout.text(raw, "unit")
    units = map_distinct(unit_cells, read_unit)
    vocabulary.unit = vocabulary.unit or next(iter(units.dropna()), None)
    scale = units.map(CUBIC_METRES).astype(float) / CUBIC_METRES.get(vocabulary.unit or "", 1)
    read = [("unit", unit_cells, units)]

    amounts = {}
    for name in ("quantity", "committed_quantity"):
        cells = layout.text(raw, name)
        amounts[name] = layout.numbers(cells, unit_suffixes(layout)) * scale
        read.append((name, cells.where(units.notna()), amounts[name]))

    duration_cells = layout.text(raw, "duration_years")
    duration_cells = duration_cells.mask(duration_cells.str.fullmatch(SALE_WORDS, case=False))
    is_sale, is_lease, is_neither = _contract_kinds(raw, layout)
    duration = layout.numbers(duration_cells, DURATION_UNITS).mask(is_sale)
    read.append(("duration_years", duration_cells.mask(is_sale), duration))

    direction = _direction(raw, layout)
    states_direction = any(map(layout.has, ["direction", *DIRECTION_FLAGS]))
    own_committed = amounts["committed_quantity"].where(amounts["committed_quantity"] > 0)
    fault = faults(raw, read)
    for failing, reason in (
        (is_neither, "neither a sale nor a lease"),
        (is_lease & duration.isna(), "a lease without a duration"),
        (duration <= 0, "duration is not above zero; a sale has none"),
        (direction.isna() & states_direction, "unknown direction"),
        (units.isna(), "no unit"),
    ):
        fault = fault.mask(failing & fault.isna(), reason)
    return pd.DataFrame(
        {
            "region": map_distinct(layout.text(raw, "region"), _region).astype("str"),
            "direction": direction,
            "duration_years": duration,
            "quantity": amounts["quantity"],
            "committed_quantity": own_committed.fillna(
                committed_quantity(amounts["quantity"], duration, discount_rate)
            ),
            "attributes": _attributes(raw, layout, vocabulary),
            "scale": scale,
            "fault": fault,
        }
    )


def unit_suffixes(layout: Layout) -> dict[str, float]:
    """A cell may repeat the file's unit, as in `17 ML` or `$1,250/ML`, but not name another."""
    spellings = UNIT_SPELLINGS.get(read_unit(layout.constants.get("unit", "")) or "", ())
    return {prefix + spelling: 1.0 for spelling in spellings for prefix in ("", "per")}


def _region(cell: str) -> str:
    return STATE_CODES.get(keyword(cell)) or " ".join(cell.upper().split()).rstrip(".")


def _flag(raw: pd.DataFrame, layout: Layout, name: str) -> pd.Series:
    return layout.text(raw, name).str.fullmatch(r"1([.,]0+)?|true|yes|y|x", case=False)


def _contract_kinds(raw: pd.DataFrame, layout: Layout) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Rows marked as sales, as leases, and as something else. A row that is not marked goes by its duration."""
    words = layout.text(raw, "contract")
    is_sale = words.str.contains(SALE_WORDS, case=False) | _flag(raw, layout, "sale")
    is_lease = words.str.contains(LEASE_WORDS, case=False) | _flag(raw, layout, "lease")
    is_marked = words.notna() | (layout.has("sale") and layout.has("lease"))
    return is_sale & ~is_lease, is_lease & ~is_sale, is_marked & (is_sale == is_lease)


def _direction(raw: pd.DataFrame, layout: Layout) -> pd.Series:
    if layout.has("direction"):
        return map_distinct(layout.text(raw, "direction"), _read_direction).astype("str")
    flags = pd.DataFrame({name: _flag(raw, layout, name) for name in DIRECTION_FLAGS})
    return flags.idxmax(axis=1).astype("str").where(flags.sum(axis=1) == 1)


def _read_direction(cell: str) -> str | None:
    for seller, seller_words in SECTORS.items():
        for buyer, buyer_words in SECTORS.items():
            if re.fullmatch(f"({seller_words})(to|2)?({buyer_words})", keyword(cell)):
                return f"{seller}_to_{buyer}"
    return None


def _attributes(raw: pd.DataFrame, layout: Layout, vocabulary: Vocabulary) -> pd.Series:
    names = sorted(name for name in {*layout.columns, *layout.constants} if name not in OWN_NAMES)
    cells = pd.DataFrame({name: layout.text(raw, name) for name in names}, raw.index)
    for name in names:
        for value in cells[name].value_counts().index:  # the commonest spelling becomes the workspace's
            vocabulary.spell(name, value)
    spelt = [
        {
            name: vocabulary.spell(name, value)
            for name, value in zip(names, row, strict=True)
            if pd.notna(value)
        }
        for row in cells.to_numpy(object)
    ]
    return pd.Series(spelt, raw.index, object)
