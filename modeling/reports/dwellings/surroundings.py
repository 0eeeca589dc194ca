"""What a quote shows of a dwelling's surroundings: the streets, and what is within reach."""

import numpy as np
import pandas as pd
import shapely

from common.earth import METRES_PER_DEGREE
from common.words import capitalized
from features.geography.accessibility import Geography
from features.geography.settings import DEFAULT_DEFINITIONS
from modeling.markets.dwellings.features import ACCESS_PREFIX
from modeling.reports.dwellings.words import count_words, reach_words
from modeling.reports.presentation import QuoteTable
from modeling.reports.words import significant

# Who the neighbours are is left off a client's page. The operator's own variables follow these.
VARIABLES_SHOWN = ("jobs_1500_walk", "jobs_10000", "jobs_25000", "units_1500_walk")
MOST_VARIABLES = 7
MIN_MAP_M = 400
MAP_WIDTHS = 2  # a map reaches at most this many times the span of its points from their middle
ALL_STREETS_M = 4000  # on a wider map only main roads are drawn


def within_reach(geography: Geography, located: pd.Series, peers: pd.DataFrame) -> QuoteTable:
    """The dwelling's accessibility beside that of `peers`, a sample of recent listings."""
    own = [name for name in geography.variables if name not in DEFAULT_DEFINITIONS]
    rows = []
    for name in (*VARIABLES_SHOWN, *own):
        if pd.isna(here := located.get(ACCESS_PREFIX + name)):
            continue
        variable, others = geography.variables[name], peers[ACCESS_PREFIX + name].dropna()
        what = " per ".join(map(count_words, variable.columns))
        what = f"average {what}" if variable.statistic == "mean" else what
        rows.append(
            {
                "what": capitalized(f"{what} {reach_words(variable.radius_m, variable.network == 'walk')}"),
                "here": significant(here),
                "typical": significant(others.median()),
                "above": np.clip(((others < here).mean() + (others <= here).mean()) / 2, 0.01, 0.99),
            }
        )
    headers = {
        "what": "Within reach",
        "here": "Here",
        "typical": "Market median",
        "above": "Share of homes with fewer",
    }
    formats = {"here": ",.10g", "typical": ",.10g", "above": ".0%"}
    return QuoteTable(pd.DataFrame(rows[:MOST_VARIABLES], columns=list(headers)), headers, formats)


def streets_around(geography: Geography, points: pd.DataFrame) -> shapely.Geometry:
    """Lines in degrees that fill a map of these points."""
    spots = points[["lon", "lat"]].to_numpy(float)
    metres = METRES_PER_DEGREE * np.array([np.cos(np.radians(spots[0, 1])), 1])
    span = max(*(np.ptp(spots, axis=0) * metres), MIN_MAP_M)
    wanted = "walk" if span < ALL_STREETS_M else "drive"
    network = geography.networks.get(wanted) or next(iter(geography.networks.values()))
    nodes = network.nodes[["lon", "lat"]].to_numpy(float)
    middle = (spots.min(axis=0) + spots.max(axis=0)) / 2
    is_near = (np.abs(nodes - middle) * metres < MAP_WIDTHS * span).all(axis=1)
    ends = network.edges[["tail", "head"]].to_numpy()
    each_once = np.unique(np.sort(ends[is_near[ends].any(axis=1)], axis=1), axis=0)
    return shapely.MultiLineString(list(nodes[each_once]))
