"""Which rows are versions of one post, and which version stands for it.

All files share one source by default, so an id alone proves little. A long id must come with roughly
the same place. A short one, which may be a row number, must come with the same place, area and bedrooms.
With no id the date must agree as well, and the price too unless a unit id does. A web or street address may
be a whole building's, so it must come with the same area and bedrooms. Different units are never one post.
"""

import json

import numpy as np
import pandas as pd

from common.attributes import attributes_text
from ingest.listings.identity import (
    group_numbers,
    is_address,
    is_counter,
    names_a_unit,
    place_keys,
    sites,
    split_at_gaps,
    split_by_place,
)

SAME_PLACE_DEGREES = 0.01
LOCATION = ["lat", "lon", "is_coarse"]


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
        posts[repeated] = len(versions) + _one_stored_row_each(numbers, rivals, is_stored[repeated])
    return posts


def number_copies(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Posts among rows whose equality proves nothing: each is its own, unless seen again on another day."""
    alike = group_numbers(*(rows[name] for name in columns))
    return group_numbers(alike, alike.groupby([alike, rows["known_on"]]).cumcount())


def first_versions(versions: pd.DataFrame, posts: pd.Series, details: list[str]) -> pd.DataFrame:
    """By post: its earliest version, with gaps in `details` and in its attributes filled from the others.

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


def _tell_apart(versions: pd.DataFrame, posts: pd.Series, weak: pd.Series) -> pd.Series:
    def completed(values: pd.Series) -> pd.Series:
        return values.fillna(values.groupby(posts).transform("first"))

    needs_more = weak | is_address(versions["source_id"])
    # A neighbourhood's centre may be far from where another version puts the same post.
    exact = versions[["lat", "lon"]].mask(versions["is_coarse"])
    location = exact.apply(completed).fillna(versions[["lat", "lon"]])
    numbers = group_numbers(
        posts,
        completed(versions["unit_id"]),
        completed(versions["bedrooms"]).where(needs_more),
        completed(versions["sqft"]).round().where(needs_more),
    )
    return split_by_place(numbers, location, SAME_PLACE_DEGREES)


def _split_long_runs(posts: pd.Series, days: pd.Series, longest: pd.Timedelta) -> pd.Series:
    """An id that is still dated anew so long after its first date begins another post."""
    runs, late = pd.Series(0, posts.index), posts.index
    while len(late):
        first = days[late].groupby(posts[late]).transform("min")
        late = late[days[late] - first > longest]
        runs[late] += 1
    return group_numbers(posts, runs)


def _one_stored_row_each(posts: pd.Series, versions: pd.DataFrame, is_stored: pd.Series) -> pd.Series:
    """New rows may bridge two stored posts. Each then goes with the latest that is not after it."""
    in_order = is_stored.iloc[np.lexsort((~is_stored, versions["posted_on"]))]
    return split_at_gaps(posts, in_order.groupby(posts).cumsum().clip(lower=1).reindex(posts.index), 0)
