"""Which rows are versions of one post, and which version stands for it.

All files share one source by default, so an id alone proves little. A long id must come with roughly
the same place. A short one, which may be a row number, must come with the same place, area and bedrooms.
With no id, date and rent must agree as well. A web or street address may be a whole building's, so it must
come with the same area and bedrooms. Any id is free again after 180 days.
"""

import numpy as np
import pandas as pd

from ingest.listings.dwellings import LAPSE, is_counter

SAME_PLACE_DEGREES = 0.01
ADDRESS = r"^https?://|^www\.|\s"
DETAILS = ["bedrooms", "bathrooms", "repost_of"]


def number_posts(versions: pd.DataFrame) -> pd.Series:
    """A number that the versions of one post share. A post has at most one row that has a `listing_id`."""
    no_id = versions["source_id"].isna()
    weak = no_id | is_counter(versions["source_id"])
    keys = [
        versions["source_id"],
        versions["place_key"].where(weak, 0),
        versions["posted_on"].where(no_id),
        versions["price"].where(no_id),
    ]
    posts = versions.groupby(keys, dropna=False, sort=False).ngroup()
    repeated = posts.duplicated(keep=False)
    if repeated.any():
        posts[repeated] = len(versions) + _tell_apart(versions[repeated], posts[repeated], weak[repeated])
    return posts


def first_versions(versions: pd.DataFrame, posts: pd.Series) -> pd.DataFrame:
    """For each post its earliest version, the fullest of that day, with gaps filled from the others."""
    repeated = posts.duplicated(keep=False)
    rivals = versions[repeated].assign(post=posts[repeated])
    gaps = rivals[["bedrooms", "bathrooms"]].isna().sum(axis=1)
    rivals = rivals.iloc[np.lexsort((rivals["listing_id"].isna(), gaps, rivals["known_on"]))]
    rivals[DETAILS] = rivals.groupby("post")[DETAILS].bfill()
    return pd.concat([versions.assign(post=posts)[~repeated], rivals.drop_duplicates("post")]).sort_index()


def _tell_apart(versions: pd.DataFrame, posts: pd.Series, weak: pd.Series) -> pd.Series:
    bedrooms = versions["bedrooms"].fillna(versions["bedrooms"].groupby(posts).transform("first"))
    is_address = versions["source_id"].str.contains(ADDRESS)
    posts = _split(posts, bedrooms.where(weak | is_address).fillna(0), 0)
    posts = _split(posts, versions["sqft"].round().where(is_address, 0), 0)
    posts = _split(posts, versions["lat"], SAME_PLACE_DEGREES)
    posts = _split(posts, versions["lon"], SAME_PLACE_DEGREES)
    posts = _split(posts, versions["posted_on"], LAPSE.to_timedelta64())
    # New rows may bridge two stored posts. Each then goes with the latest that is not after it.
    stored = (
        versions["listing_id"]
        .notna()
        .iloc[np.lexsort((versions["listing_id"].isna(), versions["posted_on"]))]
    )
    return _split(posts, stored.groupby(posts).cumsum().clip(lower=1).reindex(posts.index), 0)


def _split(groups: pd.Series, values: pd.Series, gap: float | np.timedelta64) -> pd.Series:
    """Cut each group wherever its sorted values are more than `gap` apart."""
    order = np.lexsort((values, groups))
    cuts = (np.diff(groups.to_numpy()[order]) != 0) | (np.diff(values.to_numpy()[order]) > gap)
    return pd.Series(np.append(0, cuts.cumsum()), groups.index[order]).reindex(groups.index)
