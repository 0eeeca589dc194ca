from ingest.checks.counts import _check


def test_a_figure_just_beyond_its_limit_gets_the_decimals_that_show_it():
    check = _check("share", 0.5834, 0, 0.5811, ".0%")
    assert check.finding == "the share is 58.3%, where 0.0% to 58.1% is expected"
