import csv
import io

import pytest

from common.errors import PricegroveError
from operations.settings import Settings
from pricegrove.demo.site import POSTING_PATH, site_profile
from pricegrove.services.daemon import wait_until
from tests.support.unreliable_site import LASTING_FAULTS, PASSING_FAULTS, UnreliableSite

SETTINGS = """offline = true
simulated = true
http = { backoff_seconds = 0 }

[scrape]
delay_seconds = 0
max_pages = 1_000_000
max_page_seconds = 1

[scrape.sites.city]
"""


def postings_asked(site):
    return {path.removeprefix(POSTING_PATH) for path in list(site.requests) if path.startswith(POSTING_PATH)}


@pytest.mark.slow
def test_a_killed_crawl_of_an_unreliable_site_stores_each_live_posting_once(cli, start_server, homes, rows):
    site = UnreliableSite(one_in=40, stall_seconds=1.2)
    site.publish(homes[:120])
    cli.configure(SETTINGS + site_profile(start_server(site)))
    with cli.start("scrape") as process:
        assert wait_until(lambda: len(postings_asked(site)) > 50, 120)
        process.kill()
    before = site.requests.copy()
    assert len(postings_asked(site)) < 120

    assert f"{len(site.live())} loaded" in cli("scrape", "city").stdout
    assert sorted(rows("select source_id from analytics.listings")) == sorted((key,) for key in site.live())
    assert set(site.faults) == {*PASSING_FAULTS, *LASTING_FAULTS}
    assert len([path for path in site.requests - before if path in before and "rentals" in path]) <= 1


@pytest.mark.slow
def test_a_dry_run_prints_one_page_and_stores_nothing(cli, web, homes, rows):
    web.site.publish(homes[:2])
    cli.configure(SETTINGS + site_profile(web.url))
    results = list(csv.DictReader(io.StringIO(cli("scrape", "city", "--dry-run").stdout)))
    assert [result["url"] for result in results] == [web.url + path for path in reversed(web.paths)]
    [posting] = csv.DictReader(
        io.StringIO(cli("scrape", "city", "--dry-run", "--page", results[1]["url"]).stdout)
    )
    assert float(posting["sqft"]) == homes["sqft"].iloc[0]
    assert rows("select count(*) from core.payloads") == [(0,)]

    web.crawl()
    assert "datePosted" in cli("scrape", "city", "--kept", results[0]["url"]).stdout


def test_a_failing_site_stops_no_other_and_fails_the_flow(run_flows, web, homes, rows):
    from flows.scrape import scrape

    web.site.publish(homes[:2])
    web.pages["/moved"] = "<p>We have moved.</p>"
    sites = {"old": web.profile | {"start": f"{web.url}/moved"}, "city": web.profile}
    settings = Settings(offline=True, scrape={"delay_seconds": 0, "sites": sites})
    with run_flows(settings), pytest.raises(PricegroveError, match=r"old: .*/moved yields no search results"):
        scrape()
    assert rows("select source, status, rows_loaded from analytics.scrape_runs order by 1") == [
        ("city", "ok", 2),
        ("old", "failed", 0),
    ]
