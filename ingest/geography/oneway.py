"""Which way each edge of a file may be driven, by OpenStreetMap's codes or Geofabrik's."""

import pandas as pd

from common.errors import PricegroveError
from ingest.files.layout import Layout
from ingest.geography.landing import MAX_BAD_SHARE
from ingest.geography.osm_tags import ONEWAY, ROUNDABOUTS, Travel

YES_OR_NO = ONEWAY | {"y": Travel.FORWARD, "t": Travel.FORWARD, "n": Travel.BOTH_WAYS, "f": Travel.BOTH_WAYS}
GEOFABRIK = {"f": Travel.FORWARD, "t": Travel.BACKWARD, "b": Travel.BOTH_WAYS}
KNOWN_CODES = "write yes, no and -1 as OpenStreetMap does, or F, T and B as Geofabrik does"


def read_travel(raw: pd.DataFrame, layout: Layout) -> pd.Series:
    """A `Travel` for each row, or null where its code is unknown. With no codes, edges go as listed."""
    written = layout.text(raw, "oneway").str.removesuffix(".0")
    codes = written.str.lower()
    if codes.isna().all():
        return pd.Series(Travel.FORWARD, raw.index)
    travel = codes.map(GEOFABRIK if _is_geofabrik(written, raw.columns) else YES_OR_NO).astype(float)
    unknown = codes.notna() & travel.isna()
    if unknown.mean() > MAX_BAD_SHARE:  # more than slips, so the known codes may mean something else too
        row = unknown.idxmax()
        raise PricegroveError(
            f"oneway is {written[row][:40]!r} in row {row}, which is no known code; {KNOWN_CODES}"
        )
    is_implied = layout.text(raw, "highway").str.lower().eq("motorway")
    is_implied |= layout.text(raw, "junction").str.lower().isin(ROUNDABOUTS)
    return travel.mask(codes.isna(), is_implied.map({True: Travel.FORWARD, False: Travel.BOTH_WAYS}))


def _is_geofabrik(written: pd.Series, headers: pd.Index) -> bool:
    """Its F is one-way, and a database's f is false. Its B, and its column `fclass`, tell them apart."""
    codes = written.dropna().str.lower()
    if codes.isin(GEOFABRIK).mean() <= 0.5:
        return False
    if (codes == "b").any() or "fclass" in headers.str.lower():
        return True
    if written.isin(["F", "T"]).any():
        raise PricegroveError(
            "oneway holds F or T and never B, which could mean false and true, or Geofabrik's forward and "
            "reversed; write yes, no and -1 in their place"
        )
    return False
