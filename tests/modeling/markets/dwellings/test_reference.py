import numpy as np
import pandas as pd
import pytest

from modeling.learning.ensemble import NO_FOLD
from modeling.learning.market import Evidence
from modeling.markets.reference import Pricing
from tests.support.dwellings import NO_INDICATORS, START, anywhere, history_of, market, town, trained


@pytest.fixture(scope="module")
def found():
    """A large cheap town, and a dear one whose listings were all posted last."""
    dear = town(5200, days=2, seed=1, lat=50.1, price=2000)
    late = dear.assign(observed_on=dear["observed_on"] + pd.Timedelta(days=19))
    history = history_of(town(14_000, days=19), dear[:300].assign(observed_on=START), late[300:])
    flats, evidence = market(), Evidence(history, NO_INDICATORS)
    model = trained(history, max_training_rows=2000)
    featurize = flats.featurizer(evidence, model.parameters)

    def log_prices(rows):
        return model.estimate(featurize(rows), np.full(len(rows), NO_FOLD))[0]

    pricing = Pricing(
        evidence, model.parameters, lambda terms: anywhere(flats.rows_to_price(terms)), log_prices
    )
    reference = flats.reference(pricing)
    return history, reference, np.exp(log_prices(reference.row)[0])


def test_the_typical_home_is_priced_as_such_homes_are_whichever_came_last(found):
    history, reference, base_price = found
    such_homes = history[history["bedrooms"] == reference.row["bedrooms"].item()]
    assert base_price == pytest.approx(such_homes["price"].median(), rel=0.06)


def test_its_peers_stand_for_the_whole_market(found):
    history, reference, _ = found
    assert (reference.peers["lat"] > 50.1).mean() == pytest.approx((history["lat"] > 50.1).mean(), abs=0.04)
