import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from werkzeug.test import EnvironBuilder
from werkzeug.utils import redirect
from werkzeug.wrappers import Request, Response

from ingest.scrape.hosts import host_of
from tests.support.replies import RawRedirect

CHALLENGE = "<title>Just a moment...</title><p>Checking your browser</p><script src='/c.js'></script>"


def test_robots_txt_is_obeyed_also_after_a_redirect(web, homes):
    web.site.publish(homes[:3])
    web.pages["/robots.txt"] = f"User-agent: pricegrove\nDisallow: {web.paths[0]}$\nDisallow: /private"
    web.pages[web.paths[1]] = redirect("/private/1")
    run = web.crawl()
    assert (run.counts["loaded"], run.counts["skipped"]) == (1, 2)
    assert web.requests[2:] == web.paths[1:]
    assert web.user_agent.startswith("pricegrove/") and "ops@example.org" in web.user_agent


@pytest.mark.parametrize(
    "robots", ["User-agent: *\nDisallow: /", Response(status=503), Response(status=403), CHALLENGE]
)
def test_nothing_is_fetched_without_permission(web, robots):
    web.pages["/robots.txt"] = robots
    assert web.crawl().status == "failed"
    assert set(web.requests) == {"/robots.txt"}


def test_a_missing_robots_txt_forbids_nothing(web):
    web.pages["/robots.txt"] = Response("Disallow: /", status=404)
    assert web.crawl().status == "ok"


def test_crawl_delay_spaces_the_requests_and_the_time_cap_holds(web, homes):
    web.site.publish(homes[:2])
    web.pages["/robots.txt"] = "User-agent: *\nCrawl-delay: 0.2"
    times = []
    web.edit = lambda html: times.append(time.monotonic()) or html
    web.crawl()
    assert times[1] - times[0] >= 0.2
    web.pages["/robots.txt"] = "User-agent: *\nCrawl-delay: 86400"
    assert "max_minutes" in web.crawl().cause()


@pytest.mark.parametrize(
    "block", [Response(status=403), Response(status=429), CHALLENGE, Response(CHALLENGE, status=503)]
)
def test_a_block_stops_the_crawl_and_loses_nothing(web, homes, rows, block):
    web.site.publish(homes[:4])
    web.pages[web.paths[1]] = block
    assert "the crawl stopped" in web.crawl().cause()
    assert web.requests[-1] == web.paths[1]
    web.pages.clear()
    assert web.crawl().counts["postings"] == 3
    assert rows("select count(*) from analytics.listings") == [(4,)]


def test_one_closed_posting_does_not_hold_up_the_rest(web, homes):
    web.site.publish(homes[:3])
    web.pages[web.paths[0]] = Response(status=403)
    assert [web.crawl().counts["loaded"] for _ in range(2)] == [0, 2]


def test_a_long_retry_after_outlasts_the_run(web):
    web.pages["/search"] = Response(status=429, headers={"Retry-After": "7200"})
    web.crawl()
    assert web.requests == ["/robots.txt", "/search"]
    assert "asked for no requests before" in web.crawl().cause()
    assert web.requests == []


def test_links_and_redirects_stay_on_the_configured_hosts(web, homes, start_server):
    visits = []
    other = start_server(
        Request.application(lambda request: visits.append(request.path) or Response(status=404))
    )
    web.site.publish(homes[:2])
    links = [*web.paths, f"{other}/rentals/elsewhere"]
    web.pages["/search"] = "".join(f'<li class="home"><a href="{link}">Home</a></li>' for link in links)
    web.pages[web.paths[0]] = redirect(f"{other}/moved")
    run = web.crawl()
    assert (run.counts["loaded"], run.counts["skipped"], visits) == (1, 2, [])
    web.profile["hosts"] = [host_of(other)]
    web.crawl(full=True)
    assert visits == ["/robots.txt", "/rentals/elsewhere", "/moved"]


def test_an_oversized_page_is_refused(web):
    web.pages["/search"] = "x" * 200_000
    assert "the limit" in web.crawl(max_page_mb=0.1).cause()


def test_two_runs_never_ask_one_host_at_once(web, homes, rows):
    busy, overlaps = threading.Lock(), []

    def slowly(html):
        overlaps.append(busy.locked())
        with busy:
            time.sleep(0.05)
        return html

    web.site.publish(homes[:4])
    web.edit = slowly
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: web.crawl(), range(2)))
    assert overlaps == [False] * 4
    assert sorted(run.counts["loaded"] for run in runs) == [0, 4]


@pytest.mark.parametrize(
    ("name", "is_ours"),
    [("pricegrove/0.1", True), ("PriceGrove 2 # a note", True), ("price", False), ("pricegrove-news", False)],
)
def test_a_robots_group_is_ours_by_its_whole_name_whatever_the_version(web, name, is_ours):
    web.pages["/robots.txt"] = f"User-agent: {name}\r\nDisallow: /\r\n\r\nUser-agent: *\r\nAllow: /"
    web.crawl()
    assert ("/search" not in web.requests) == is_ours


def test_a_wait_of_days_is_kept_in_full(web, rows):
    web.pages["/search"] = Response(status=429, headers={"Retry-After": str(3 * 86_400)})
    web.crawl()
    assert rows("select round(extract(epoch from not_before - now()) / 3600) from core.scrape_passes") == [
        (72,)
    ]


def test_a_posting_is_followed_to_an_address_beyond_ascii(web, homes):
    web.site.publish(homes[:1])
    posting = Response.from_app(web.site, EnvironBuilder(web.paths[0]).get_environ(), buffered=True)
    web.pages["/łódź"] = posting
    web.pages[web.paths[0]] = RawRedirect("/łódź".encode())
    assert web.crawl().counts["loaded"] == 1
