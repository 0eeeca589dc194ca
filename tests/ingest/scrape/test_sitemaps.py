import gzip

import pytest

from ingest.scrape.errors import LayoutError
from ingest.scrape.settings import PageProfile
from ingest.scrape.sitemaps import read_sitemap

ONE, TWO = "https://homes.test/rentals/1", "https://homes.test/rentals/2"
TEXT = f"\ufeff{ONE}\r\n\r\n{TWO}\r\n".encode()
RSS = f"""<rss version="2.0"><channel><link>https://homes.test/</link>
    <item><link>{ONE}</link></item><item><guid>{TWO}</guid></item></channel></rss>""".encode()
ATOM = f"""<feed xmlns="http://www.w3.org/2005/Atom"><link href="https://homes.test/"/>
    <entry><link rel="enclosure" href="/photo.jpg"/><link href="{ONE}"/></entry>
    <entry><link rel="alternate" href="/rentals/2"/></entry></feed>""".encode()


def addresses(body):
    return [result.url for result in read_sitemap(body, "https://homes.test/map", PageProfile()).postings]


@pytest.mark.parametrize(
    "body", [TEXT, gzip.compress(TEXT, mtime=0), RSS, ATOM], ids=["text", "gzip", "rss", "atom"]
)
def test_each_form_of_sitemap_gives_its_postings(body):
    assert addresses(body) == [ONE, TWO]


@pytest.mark.parametrize(
    "body",
    [b"", b"Service unavailable", b"<html><body>Sorry</body></html>", RSS[:-9], gzip.compress(TEXT)[:-12]],
    ids=["empty", "message", "page", "cut feed", "cut gzip"],
)
def test_an_error_page_or_a_cut_file_is_no_sitemap(body):
    with pytest.raises(LayoutError, match="is not a"):
        addresses(body)
