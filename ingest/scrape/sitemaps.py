"""Sitemaps in each form that the protocol allows: XML and its indexes, RSS, Atom and plain text."""

import codecs
import re
import zlib
from dataclasses import dataclass

from lxml import etree

from ingest.scrape.errors import LayoutError
from ingest.scrape.reading import Result, posting_key, resolve
from ingest.scrape.settings import PageProfile

MAX_SITEMAP_MB = 50  # the protocol's own limit
_ADDRESS_LINE = re.compile(r"https?://\S", re.IGNORECASE)

Entry = tuple[str | None, str | None]  # an address, and when it last changed


@dataclass(frozen=True)
class Sitemap:
    postings: list[Result]
    sitemaps: list[str]


def read_sitemap(body: bytes, url: str, layout: PageProfile) -> Sitemap:
    """With an `id_pattern`, addresses that do not match it are not postings."""
    try:
        kind, listed = _entries(_unzipped(body).removeprefix(codecs.BOM_UTF8).lstrip())
    except (zlib.error, etree.XMLSyntaxError, UnicodeDecodeError):
        raise LayoutError(f"{url} is not a whole sitemap of at most {MAX_SITEMAP_MB} MB") from None
    if listed is None:
        raise LayoutError(f"{url} is not a sitemap")
    entries = [(address, changed) for link, changed in listed if link and (address := resolve(url, link))]
    if kind == "sitemapindex":
        return Sitemap([], [address for address, _ in entries])
    postings = [
        Result(posting_key(address, layout), address, {}, changed_at)
        for address, changed_at in entries
        if re.search(layout.id_pattern or "", address)
    ]
    return Sitemap(postings, [])


def _unzipped(body: bytes) -> bytes:
    if not body.startswith(b"\x1f\x8b"):
        return body
    unzipper = zlib.decompressobj(wbits=31)
    text = unzipper.decompress(body, MAX_SITEMAP_MB * 2**20)
    if not unzipper.eof:  # plain text has no closing tag to miss
        raise zlib.error
    return text


def _entries(body: bytes) -> tuple[str, list[Entry] | None]:
    if not body.startswith((b"<", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        lines = [line.strip() for line in body.decode().splitlines() if line.strip()]
        is_list = bool(lines) and all(map(_ADDRESS_LINE.match, lines))
        return "text", [(line, None) for line in lines] if is_list else None
    root = etree.fromstring(body, etree.XMLParser(resolve_entities=False))
    match kind := etree.QName(root).localname:
        case "urlset" | "sitemapindex":
            entries = root.iterchildren("{*}url", "{*}sitemap")
            return kind, [(entry.findtext("{*}loc"), entry.findtext("{*}lastmod")) for entry in entries]
        case "rss" | "RDF":
            return kind, [(_rss_link(item), item.findtext("{*}pubDate")) for item in root.iter("{*}item")]
        case "feed":
            entries = root.iterchildren("{*}entry")
            return kind, [(_atom_link(entry), entry.findtext("{*}updated")) for entry in entries]
    return kind, None


def _rss_link(item: etree._Element) -> str | None:
    links = [link.text for link in item.iterchildren("{*}link")]
    links += [guid.text for guid in item.iterchildren("guid") if guid.get("isPermaLink") != "false"]
    return next(filter(None, links), None)


def _atom_link(entry: etree._Element) -> str | None:
    links = entry.iterchildren("{*}link")
    return next((link.get("href") for link in links if link.get("rel", "alternate") == "alternate"), None)
