"""Which hosts a site's crawl may touch."""

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from ingest.scrape.settings import Site

DEFAULT_PORTS = {"http": 80, "https": 443}


def host_of(url: str) -> str | None:
    """The host, with its port if unusual, by the parser that makes the connection."""
    try:
        parts = parse_url(url)
    except LocationParseError:
        return None
    if parts.scheme not in DEFAULT_PORTS or parts.auth or not parts.host:
        return None
    return parts.host if parts.port in (None, DEFAULT_PORTS[parts.scheme]) else parts.netloc


def hosts_of(site: Site) -> set[str]:
    named = {host for url in (*site.start, *site.sitemap) if (host := host_of(url))}
    return named | {host.lower() for host in site.hosts}
