"""What is traded: region, direction, duration, quantity and attributes. Trades and proposals share this."""

import re

import pandas as pd
import us

from common.remedies import Option
from common.trade_fields import DIRECTION_FLAGS
from ingest.files.cells import cell_text, clean, json_object, keyword, map_distinct
from ingest.files.layout import Layout, faults, with_faults
from ingest.trades.fields import OWN_NAMES
from ingest.trades.terms import TradeVocabulary
from ingest.trades.units import CUBIC_METRES, UNIT_SPELLINGS, committed_quantity, read_unit

STATE_CODES = {keyword(name): state.abbr for state in us.STATES for name in (state.name, state.abbr)}
SECTORS = {
    "ag": "ag|agri|agriculture|agricultural|irrigation|farm",
    "urban": "urban|municipal|city|industrial|industry|mi",
    "env": "env|enviro|enivo|environment|environmental|instream",
}
SALE_WORDS = "sale|permanent|perpetual|perpetuity|entitlement|purchase"
LEASE_WORDS = "lease|temporary|rental|allocation"
PERPETUAL_YEARS = 99
YEARS_IN = {"year": 1, "yr": 1, "month": 1 / 12, "week": 1 / 52, "day": 1 / 365}
DURATION_UNITS = {unit + plural: years for unit, years in YEARS_IN.items() for plural in ("", "s")}


def parse_contracts(
    raw: pd.DataFrame, layout: Layout, vocabulary: TradeVocabulary, discount_rate: float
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
    stated_years, lacks_unit = _years(raw, layout, duration_cells)
    duration = stated_years.mask(is_sale)
    read.append(("duration_years", duration_cells.mask(is_sale | lacks_unit), duration))

    direction = _direction(raw, layout)
    attribute_cells = layout.text(raw, "attributes")
    listed = map_distinct(attribute_cells, json_object)
    read.append(("attributes", attribute_cells, listed))
    own_committed = amounts["committed_quantity"].where(amounts["committed_quantity"] > 0)
    in_years = Option("set", "duration_unit=years")
    checks = {
        f"the lease's duration has no known unit; give {in_years}, months or days": lacks_unit,
        "neither a sale nor a lease": is_neither,
        # A column of "purchase" and "sale" may only say which side the owner of the sheet took.
        "a sale with a duration": (
            is_sale & layout.has("contract") & stated_years.between(0, PERPETUAL_YEARS, inclusive="neither")
        ),
        "a lease without a duration": is_lease & duration.isna(),
        "duration is not above zero; a sale has none": duration <= 0,
        "unknown direction": direction.isna() & layout.text(raw, "direction").notna(),
        "no unit": units.isna(),
    }
    return pd.DataFrame(
        {
            "region": map_distinct(layout.text(raw, "region"), _region).astype("str"),
            "direction": direction,
            "duration_years": duration,
            "quantity": amounts["quantity"],
            "committed_quantity": own_committed.fillna(
                committed_quantity(amounts["quantity"], duration, discount_rate)
            ),
            "attributes": _attributes(raw, layout, listed.dropna(), vocabulary),
            "scale": scale,
            "fault": with_faults(faults(raw, read), checks),
        }
    )


def unit_suffixes(layout: Layout) -> dict[str, float]:
    """A cell may repeat the file's unit, as in `17 ML` or `$1,250/ML`, but not name another."""
    spellings = UNIT_SPELLINGS.get(read_unit(layout.constants.get("unit", "")) or "", ())
    return {prefix + spelling: 1.0 for spelling in spellings for prefix in ("", "per")}


def _years(raw: pd.DataFrame, layout: Layout, cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Durations by the cell's own unit, `duration_unit` or the header's; and those whose unit is unknown."""
    header = keyword(layout.columns.get("duration_years", ""))
    usual = next((years for unit, years in YEARS_IN.items() if unit in header), 1)
    units = layout.text(raw, "duration_unit")
    factors = map_distinct(units, keyword).map(DURATION_UNITS).astype(float).where(units.notna(), usual)
    bare = layout.numbers(cells)
    years = layout.numbers(cells, DURATION_UNITS).where(bare.isna(), bare * factors)
    return years, bare.notna() & factors.isna()


def _region(cell: str) -> str:
    return STATE_CODES.get(keyword(cell)) or " ".join(cell.upper().split()).rstrip(".")


def _flag(raw: pd.DataFrame, layout: Layout, name: str) -> pd.Series:
    return layout.text(raw, name).str.fullmatch(r"1([.,]0+)?|true|yes|y|x", case=False)


def _contract_kinds(raw: pd.DataFrame, layout: Layout) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Find the rows labelled as sales, as leases, and as neither. Other rows go by their duration."""
    words = layout.text(raw, "contract")
    is_sale = words.str.contains(SALE_WORDS, case=False) | _flag(raw, layout, "sale")
    is_lease = words.str.contains(LEASE_WORDS, case=False) | _flag(raw, layout, "lease")
    is_labelled = words.notna() | (layout.has("sale") and layout.has("lease"))
    return is_sale & ~is_lease, is_lease & ~is_sale, is_labelled & (is_sale == is_lease)


def _direction(raw: pd.DataFrame, layout: Layout) -> pd.Series:
    if layout.has("direction"):
        return map_distinct(layout.text(raw, "direction"), _read_direction).astype("str")
    flags = pd.DataFrame({flag.name: _flag(raw, layout, flag.name) for flag in DIRECTION_FLAGS})
    return flags.idxmax(axis=1).astype("str").where(flags.sum(axis=1) == 1)


def _read_direction(cell: str) -> str | None:
    for seller, seller_words in SECTORS.items():
        for buyer, buyer_words in SECTORS.items():
            if re.fullmatch(f"({seller_words})(to|2)?({buyer_words})", keyword(cell)):
                return f"{seller}_to_{buyer}"
    return None


def _attributes(
    raw: pd.DataFrame, layout: Layout, listed: pd.Series, vocabulary: TradeVocabulary
) -> pd.Series:
    """From a column for each, and from one column of JSON objects, as `export` writes it."""
    named = [name for name in {*layout.columns, *layout.constants} if name not in OWN_NAMES]
    cells = (
        pd.DataFrame(listed.tolist(), listed.index, dtype=object)
        .map(cell_text)
        .apply(clean)
        .reindex(raw.index)
    )
    cells = cells.assign(**{name: layout.text(raw, name) for name in named})
    for name, column in cells.items():
        for value in column.value_counts().index:  # the commonest spelling becomes the workspace's
            vocabulary.spell(name, value)
    names = cells.columns.tolist()
    spelt = [
        {name: vocabulary.spell(name, cell) for name, cell in zip(names, row, strict=True) if pd.notna(cell)}
        for row in cells.to_numpy(object)
    ]
    return pd.Series(spelt, raw.index, object)
