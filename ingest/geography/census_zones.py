"""Zones for a list of counties: census blocks with their jobs and their share of the block group's counts."""

import logging
from typing import Any

import pandas as pd

from common.errors import PricegroveError
from common.us_states import CODE_OF_FIPS
from db.layers import FRINGE, ZONE_FIELDS
from ingest.batches.batch import Batch
from ingest.geography import acs, lodes
from ingest.geography.area import Area
from ingest.geography.downloads import Services
from ingest.geography.landing import Draft
from ingest.geography.zone_files import zones_draft

log = logging.getLogger(__name__)

CREDIT = "Jobs and households: US Census Bureau, LODES and American Community Survey"
CENTRES_PATH = "geo/docs/reference/cenpop2020/blkgrp/CenPop2020_Mean_BG.txt"


def census_zones(services: Services, radius_m: float, last_recipe: dict[str, Any] | None) -> Draft | None:
    """The zones of the counties and of all within `radius_m` of them; None if no source has changed."""
    counties = sorted(set(services.settings.counties))
    home_states = {CODE_OF_FIPS[county[:2]] for county in counties}
    recipe: dict[str, Any] = {"counties": counties, "radius_m": radius_m}
    last = last_recipe or {}
    same_area = all(last.get(key) == value for key, value in recipe.items())
    releases = {
        s: lodes.find_release(services, s) for s in sorted(last["lodes"] if same_area else home_states)
    }
    year = acs.find_year(services)
    if same_area:
        if last == recipe | _vintages(year, releases):
            return None
        _refuse_older(services, last, year, releases)

    crosswalks = {state: lodes.read_blocks(services, release) for state, release in releases.items()}
    area = Area(_in_counties(pd.concat([blocks for blocks, _ in crosswalks.values()]), counties, check=True))
    for state in sorted(set() if same_area else _states_near(services, area, radius_m) - home_states):
        releases[state] = lodes.find_release(services, state)
        crosswalks[state] = lodes.read_blocks(services, releases[state])

    batches: list[Batch] = []
    states = []
    for state, (blocks, batch) in crosswalks.items():
        batches.append(batch)
        states.append(_with_workers(services, releases[state], blocks, batches))
    blocks = pd.concat(states).sort_index()
    blocks = blocks.assign(near=area.reaches(blocks, radius_m), group=acs.group_key(blocks.index.to_series()))
    # Whole counties are spread before any block is clipped, so that each block gets its true share.
    blocks = blocks[blocks["county_code"].isin(blocks.loc[blocks["near"], "county_code"].unique())]
    codes = {*blocks["county_code"].unique(), *blocks.index.str[:5].unique()}
    groups, tables = acs.read_block_groups(services, year, codes, pd.Index(blocks["group"].unique()))
    batches += tables
    if unknown := int(groups.isna().all(axis=1).sum()):
        batches[0].notes.append(f"{unknown:,} block groups have no row in the ACS; their counts stay unknown")

    counts = spread(groups, blocks["group"], blocks["resident_workers"]).assign(jobs=blocks["jobs"])
    inside = blocks.index.isin(_in_counties(blocks, counties).index)
    totals = ", ".join(f"{name} {total:,.0f}" for name, total in counts[inside].sum().items())
    batches[-1].notes.append(f"totals of the listed counties: {totals}")
    zones = blocks.assign(zone_id=blocks.index)[list(ZONE_FIELDS)].join(counts).assign(**{FRINGE: ~inside})
    zones = zones[blocks["near"] & (counts != 0).any(axis=1)].reset_index(drop=True)
    origin = f"ACS {year}; LODES " + ", ".join(f"{state} {r.year}" for state, r in sorted(releases.items()))
    draft = zones_draft(zones, batches, origin, {}, recipe=recipe | _vintages(year, releases), credit=CREDIT)
    draft.summary["county_totals"] = counts[inside].sum().round(6).to_dict()
    return draft


def spread(groups: pd.DataFrame, group_of_block: pd.Series, weights: pd.Series) -> pd.DataFrame:
    """Each group's counts shared among its blocks by weight, and equally where the group has no weight."""
    weights = weights.where(weights.groupby(group_of_block).transform("sum") > 0, 1)
    shares = weights / weights.groupby(group_of_block).transform("sum")
    counts = groups.reindex(group_of_block).set_axis(group_of_block.index).mul(shares, axis=0)
    return counts.mask(shares == 0, 0, axis=0)


def _with_workers(
    services: Services, release: lodes.LodesRelease, blocks: pd.DataFrame, batches: list[Batch]
) -> pd.DataFrame:
    jobs, batch = lodes.read_jobs(services, release, blocks.index)
    batches.append(batch)
    residents = lodes.read_resident_workers(services, release, blocks.index)
    if residents is None:
        batch.notes.append("LODES has no file of workers' homes, so households are spread evenly over blocks")
        return blocks.assign(jobs=jobs, resident_workers=0.0)
    batches.append(residents[1])
    return blocks.assign(jobs=jobs, resident_workers=residents[0])


def _in_counties(blocks: pd.DataFrame, counties: list[str], check: bool = False) -> pd.DataFrame:
    """A block's own code keeps the county of 2020, while the crosswalk may name a newer one."""
    then, now = blocks.index.str[:5], blocks["county_code"]
    if check and (unknown := set(counties) - {*then.unique(), *now.unique()}):
        raise PricegroveError(f"geography.counties: the Census Bureau's blocks have no county {min(unknown)}")
    return blocks[then.isin(counties) | now.isin(counties)]


def _states_near(services: Services, area: Area, radius_m: float) -> set[str]:
    """A metro's jobs do not stop at the state line."""
    with services.table("census", f"{services.address('census_url')}/{CENTRES_PATH}") as (path, _):
        columns = {"STATEFP": "str", "LATITUDE": float, "LONGITUDE": float}
        centres = pd.read_csv(path, usecols=list(columns), dtype=columns, encoding="utf-8-sig")
        near = area.reaches(centres.rename(columns={"LATITUDE": "lat", "LONGITUDE": "lon"}), radius_m)
        if not near.any():
            raise PricegroveError("no block group lies in the counties, so the file is incomplete")
    return {CODE_OF_FIPS[fips] for fips in centres.loc[near, "STATEFP"].unique() if fips in CODE_OF_FIPS}


def _vintages(year: int, releases: dict[str, lodes.LodesRelease]) -> dict[str, Any]:
    return {"acs": year, "lodes": {state: [r.year, r.vintage] for state, r in releases.items()}}


def _refuse_older(
    services: Services, last: dict[str, Any], year: int, releases: dict[str, lodes.LodesRelease]
) -> None:
    """A file that has gone missing from a service is no reason to go back a year."""
    found = [("acs_year", "the ACS", year, last["acs"])]
    found += [("lodes_year", f"LODES {s}", r.year, last["lodes"][s][0]) for s, r in releases.items()]
    for setting, what, newest, loaded in found:
        if newest < loaded and getattr(services.settings, setting) is None:
            raise PricegroveError(
                f"{what} no longer offers {loaded}; set geography.{setting} to go back to {newest}"
            )
