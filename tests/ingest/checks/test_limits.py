import numpy as np
import pytest

from ingest.checks.limits import FALSE_ALARM_RATE, highest_share


@pytest.mark.parametrize(("share", "variation", "size"), [(0.02, 0, 30), (0.3, 0.03, 300), (0.6, 0.08, 3000)])
def test_sound_periods_pass_the_limit_at_the_stated_rate(share, variation, size):
    random = np.random.default_rng(0)
    periods = random.binomial(size, random.normal(share, variation, (4000, 25)).clip(0, 1)) / size
    alarms = [
        new > highest_share(np.array(past), np.full(24, size), False, size, 1) for *past, new in periods
    ]
    assert np.mean(alarms) <= 3 * FALSE_ALARM_RATE


def test_a_source_that_varies_more_gets_a_wider_limit():
    steady, varying = (
        highest_share(np.tile(shares, 10), np.full(20, 500), False, 500, 50)
        for shares in ([0.3, 0.3], [0.4, 0.2])
    )
    assert 0.3 < steady < 0.42 < varying
