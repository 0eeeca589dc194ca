"""Sitemaps and sitemap indexes, plain or gzipped."""

import re
import zlib
from dataclasses import dataclass

from lxml import etree

from ingest.scrape.errors import LayoutError
from ingest.scrape.reading import Result, posting_key, resolve
from ingest.scrape.settings import PageProfile

MAX_SITEMAP_MB = 50  # the protocol's own limit


@dataclass(frozen=True)
class Sitemap:
    postings: list[Result]
    sitemaps: list[str]


def read_sitemap(body: bytes, url: str, layout: PageProfile) -> Sitemap:
    """With an `id_pattern`, addresses that do not match it are not postings."""
    try:
        if body.startswith(b"\x1f\x8b"):
            body = zlib.decompressobj(wbits=31).decompress(body, MAX_SITEMAP_MB * 2**20)
        root = etree.fromstring(body.lstrip(), etree.XMLParser(resolve_entities=False))
    except (zlib.error, etree.XMLSyntaxError):
        raise LayoutError(f"{url} is not a whole sitemap of at most {MAX_SITEMAP_MB} MB") from None
    entries = [
        (address, entry.findtext("{*}lastmod"))
        for entry in root.iterchildren("{*}url", "{*}sitemap")
        if (location := entry.findtext("{*}loc")) and (address := resolve(url, location))
    ]
    kind = etree.QName(root).localname
    if kind == "sitemapindex":
        return Sitemap([], [address for address, _ in entries])
    if kind != "urlset":
        raise LayoutError(f"{url} is not a sitemap")
    postings = [
        Result(posting_key(address, layout), address, {}, changed_at)
        for address, changed_at in entries
        if re.search(layout.id_pattern or "", address)
    ]
    return Sitemap(postings, [])
