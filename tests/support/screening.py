"""A small rental market whose arriving files are screened in memory."""

import numpy as np
import pandas as pd

from modeling.lifecycle.screen.records import OUTLIERS, Release, ScreenInput
from modeling.lifecycle.screen.screen import screen
from tests.support.dwellings import START, history_of, market, town

PAST = town(2400, days=120)
TODAY = START + pd.Timedelta(days=120)


def arriving(count=300, days=7, seed=1, after=0, factor=1.0, **columns):
    rows = town(count, days, seed).assign(**columns)
    rows["observed_on"] += TODAY - START + pd.Timedelta(days=after)
    return rows.assign(price=rows["price"] * factor)


class Screened:
    """A market that goes through one screening after another, each file being a batch."""

    def __init__(self, past=PAST, **settings):
        self.market, self.retracted = market(**settings), []
        self.accepted, self.holds, self.releases = history_of(past), [], []
        self.outliers, self.last_id = self.accepted[:0], len(past)

    def take(self, *files, suspects=None):
        """Returns each row's standing: accepted, outliers or held."""
        parts = []
        for rows in map(history_of, files):
            ids = rows["observation_id"] + self.last_id
            parts.append(rows.assign(observation_id=ids, entity_id=ids, batch_id=self.last_id))
            self.last_id += len(rows)
        self.pending = pending = pd.concat(parts).sort_values("observation_id", ignore_index=True)
        earlier = (self.holds, self.releases, self.outliers, self.retracted)
        findings = screen(self.market, ScreenInput(self.accepted, pending, {}, *earlier, suspects))
        ids, self.holds = pending["observation_id"], findings.holds
        standing = pd.Series(
            np.select([findings.is_in_group(ids), findings.is_held(ids)], ["held", "outlier"], "accepted")
        )
        self.accepted = pd.concat([self.accepted, pending[standing == "accepted"]])
        self.outliers = pd.concat([self.outliers, pending[standing == "outlier"]])
        return standing

    def retract(self):
        self.retracted, self.holds = self.groups, []

    def release(self):
        self.releases.append(Release(self.holds.pop(), self.pending["observation_id"].tolist()))
        self.accepted = pd.concat([self.accepted, self.pending])

    @property
    def groups(self):
        return [hold for hold in self.holds if hold.grouping != OUTLIERS]
