"""Which rows are versions of one post, and which version stands for it.

Files that name no source are all matched with each other, so an id alone proves little:

- A long id must come with roughly the same place. If its rows show that it covers more than one dwelling,
  it is treated like a short one.
- A short id may be a row number, so it must come with the same place and size.
- A web or street address may be a whole building's, so it must come with the same size.
- With no id, the place, size and date must agree, and the price too unless a unit id does.

Rows with different unit ids are never one post.
"""

import json

import numpy as np
import pandas as pd

from common.attributes import attributes_text
from ingest.listings.identity import (
    differ_in_place_and_size,
    differ_in_size,
    group_numbers,
    is_address,
    is_counter,
    names_a_unit,
    place_keys,
    sites,
    split_at_gaps,
    split_by_place,
    spread,
)

SAME_PLACE_DEGREES = 0.01
LOCATION = ["lat", "lon", "is_coarse"]
SIZE = ("sqft", "bedrooms", "rooms")


def number_posts(versions: pd.DataFrame, is_stored: pd.Series, id_reuse_days: int) -> pd.Series:
    """A number that the versions of one post share. A post has at most one stored row."""
    no_id = versions["source_id"].isna()
    weak = no_id | is_counter(versions["source_id"])
    posts = group_numbers(
        versions["source_id"],
        sites(versions).where(weak, 0),
        *(versions[name].where(no_id) for name in ("posted_on", "unit_id", "building_id")),
        versions["price"].where(no_id & ~names_a_unit(versions)),
    )
    repeated = posts.duplicated(keep=False)
    if repeated.any():
        rivals = versions[repeated]
        numbers = _tell_apart(rivals, posts[repeated], weak[repeated])
        numbers = _split_long_runs(numbers, rivals["posted_on"], pd.Timedelta(days=id_reuse_days))
        numbers = _split_dwellings(numbers, rivals, is_stored[repeated])
        posts[repeated] = len(versions) + _one_stored_row_each(numbers, rivals, is_stored[repeated])
    return posts


def number_copies(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Number the posts among rows so vague that equal ones may be different dwellings.

    Equal rows seen on one day are separate posts. Those seen on another day are the same posts again.
    """
    alike = group_numbers(*(rows[name] for name in columns))
    return group_numbers(alike, alike.groupby([alike, rows["known_on"]]).cumcount())


def first_versions(versions: pd.DataFrame, posts: pd.Series, details: list[str]) -> pd.DataFrame:
    """Return each post's earliest version, with gaps in `details` and attributes filled from the others.

    Of one day's versions the latest correction stands, or else the fullest.
    """
    versions = versions.set_axis(posts.to_numpy())
    repeated = versions.index.duplicated(keep=False)
    if not repeated.any():
        return versions
    rivals = versions[repeated]
    stated = rivals[details].assign(attributes=rivals["attributes"].mask(rivals["attributes"] == "{}"))
    order = np.lexsort(
        (
            rivals["batch_id"],
            stated.drop(columns="source_id").isna().sum(axis=1) + rivals["is_coarse"],
            -rivals["batch_id"].where(rivals["is_correction"], 0),
            rivals["known_on"],
        )
    )
    rivals, stated = rivals.iloc[order], stated.iloc[order]
    firsts = rivals[~rivals.index.duplicated()].copy()
    firsts[stated.columns] = stated.groupby(level=0).first().fillna({"attributes": "{}"})
    firsts.update(_joined_attributes(stated["attributes"].dropna()))
    by_precision = rivals[LOCATION].sort_values("is_coarse", kind="stable")
    firsts[LOCATION] = by_precision[~by_precision.index.duplicated()]
    merged = pd.concat([versions[~repeated], firsts.assign(place_key=place_keys(firsts))])
    return merged.loc[versions.index.unique()]


def _joined_attributes(texts: pd.Series) -> pd.Series:
    """For each post whose versions differ, all the attributes that they state, each from the first."""
    texts = texts[texts.groupby(level=0).transform("nunique") > 1]
    joined: dict[int, dict[str, object]] = {}
    for post, text in zip(texts.index, texts.tolist(), strict=True):
        joined[post] = json.loads(text) | joined.get(post, {})
    return pd.Series(map(attributes_text, joined.values()), list(joined), "str", "attributes")


def differs_from_post(versions: pd.DataFrame, posts: pd.Series) -> pd.Series:
    """Whether each version states another place or size than the first version of its post that has one."""
    versions = versions[posts.duplicated(keep=False)]
    site = sites(versions).astype(float)
    stated = versions[["bedrooms", "bathrooms", "rooms"]].assign(
        area=versions["sqft"].round(),
        site=site.mask(versions["is_coarse"]),
        neighbourhood=site.where(versions["is_coarse"]),
    )
    differs = (stated.notna() & (stated != stated.groupby(posts[stated.index]).transform("first"))).any(
        axis=1
    )
    return differs.reindex(posts.index, fill_value=False)


def _tell_apart(versions: pd.DataFrame, posts: pd.Series, weak: pd.Series) -> pd.Series:
    """Split rows that share an id by their unit and rough place, and by size if the id proves little."""
    needs_size = weak | is_address(versions["source_id"])
    described = _completed(versions, posts)
    sizes = (described[name].where(needs_size) for name in SIZE)
    return split_by_place(group_numbers(posts, described["unit_id"], *sizes), described, SAME_PLACE_DEGREES)


def _split_dwellings(posts: pd.Series, versions: pd.DataFrame, is_stored: pd.Series) -> pd.Series:
    """Split a post by exact place and size if its rows cannot all be versions of one dwelling."""
    one_day = group_numbers(posts, versions["batch_id"], versions["known_on"])
    offers = versions[["price"]].assign(
        site=sites(versions).mask(versions["is_coarse"]), area=versions["sqft"]
    )
    varies = spread(offers, one_day) > 0
    # A file shows one version of a post on any one day, so rows that disagree then are separate offers.
    disagree = differ_in_size(one_day, versions) | varies["price"] & (varies["site"] | varies["area"])
    is_mixed = (
        disagree.groupby(posts).transform("any")
        | differ_in_place_and_size(posts, versions)
        | (is_stored.groupby(posts).transform("sum") > 1)
    )
    if not is_mixed.any():
        return posts
    mixed = _completed(versions[is_mixed], posts[is_mixed])
    dwellings = group_numbers(place_keys(mixed), *(mixed[name] for name in SIZE))
    return group_numbers(posts, dwellings.reindex(posts.index))


def _completed(versions: pd.DataFrame, posts: pd.Series) -> pd.DataFrame:
    """Each version's place, size and unit id. What it lacks is taken from another version of its post."""
    # A neighbourhood's centre may be far from where another version puts the same post.
    stated = versions[["lat", "lon"]].mask(versions["is_coarse"]).join(versions[[*SIZE, "unit_id"]])
    completed = stated.fillna(stated.groupby(posts).transform("first")).fillna(versions[["lat", "lon"]])
    return completed.round({"sqft": 0})


def _split_long_runs(posts: pd.Series, days: pd.Series, longest: pd.Timedelta) -> pd.Series:
    """Begin a new post wherever a version is dated more than `longest` after the post's first date."""
    runs, late = pd.Series(0, posts.index), posts.index
    while len(late):
        first = days[late].groupby(posts[late]).transform("min")
        late = late[days[late] - first > longest]
        runs[late] += 1
    return group_numbers(posts, runs)


def _one_stored_row_each(posts: pd.Series, versions: pd.DataFrame, is_stored: pd.Series) -> pd.Series:
    """Keep stored posts apart where new rows join them. A new row goes with the latest one not after it."""
    in_order = is_stored.iloc[np.lexsort((~is_stored, versions["posted_on"]))]
    return split_at_gaps(posts, in_order.groupby(posts).cumsum().clip(lower=1).reindex(posts.index), 0)
