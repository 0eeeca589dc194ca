"""Reads a site's result pages or sitemaps, and queues the postings that are new or changed."""

from dataclasses import asdict
from urllib.parse import parse_qsl, urlencode, urlsplit

from sqlalchemy import Connection, Engine

from common.markets.declaration import SCRAPED_MARKET
from common.remedies import Parameter
from db.engine import execute
from ingest.scrape.errors import BlockedError, CapReachedError, LayoutError
from ingest.scrape.fetcher import GONE_STATUSES, Fetcher
from ingest.scrape.fill_rates import FEWEST_PAGES
from ingest.scrape.hosts import host_of
from ingest.scrape.offers import observe
from ingest.scrape.pages import keep_page
from ingest.scrape.passes import Pass
from ingest.scrape.reading import Page, Result
from ingest.scrape.runs import CrawlRun
from ingest.scrape.settings import Site
from ingest.scrape.sitemaps import MAX_SITEMAP_MB, read_sitemap

RESULTS_AT_ONCE = 1000
FOLLOW_DAYS = 90
LISTED = """jsonb_to_recordset(cast(:listed as jsonb) -> 'results')
            as r (key text, url text, "row" jsonb, changed_at text)"""


class Discovery:
    def __init__(self, engine: Engine, site: Site, fetcher: Fetcher, state: Pass, run: CrawlRun) -> None:
        self._engine, self._site, self._fetcher, self._state, self._run = engine, site, fetcher, state, run
        self._previous_keys: set[str] = set()
        self._sitemaps_list_postings = False

    def read_lists(self, sweep_days: float, accept: bool) -> None:
        """Finish the pass. If a cap interrupts it, its place is saved."""
        state, site = self._state, self._site
        is_resumed = state.frontier is not None
        frontier = state.frontier or [["results", u] for u in site.start] + [
            ["sitemap", u] for u in site.sitemap
        ]
        state.frontier = None
        self._save()
        visited: dict[str, str] = {}
        try:
            while frontier:
                kind, url = frontier[0]
                onward = []
                if url not in visited:
                    onward = self._read_results(url) if kind == "results" else self._read_sitemap(url)
                    visited[url] = kind
                    state.pages_read += 1
                frontier[:1] = [[kind, address] for address in onward]
        except CapReachedError:
            # Reading the last page again catches postings that deletions move up in the meantime.
            overlap = [[kind, url] for url, kind in list(visited.items())[1:][-1:] if kind == "results"]
            state.frontier, state.pages_read = overlap + frontier, state.pages_read - len(overlap)
            self._save()
            raise
        if site.sitemap and not (self._sitemaps_list_postings or is_resumed or accept):
            raise LayoutError(
                "the sitemap lists no posting; check `sitemap` and `id_pattern`, or use ", Parameter("accept")
            )
        starts = len(site.start)
        if (
            state.is_whole
            and state.pages_read == starts
            and state.pages_when_whole > 2 * starts
            and not accept
        ):
            raise LayoutError(
                f"the results end on their first page, after {state.pages_when_whole} pages before; "
                "mend `next_page`, or use ",
                Parameter("accept"),
            )
        with self._engine.begin() as connection:
            if state.is_whole:
                self._queue_absent(connection, sweep_days)
            state.finish(connection)

    def _save(self) -> None:
        with self._engine.begin() as connection:
            self._state.save(connection)

    def _fetch(self, url: str, accept: tuple[int, ...] = (), max_mb: float = 0) -> tuple[bytes, str, int]:
        reply = self._fetcher.get(url, accept=accept, max_mb=max_mb)
        self._run.counts["result_pages"] += 1
        with self._engine.begin() as connection:
            keep_page(connection, self._run.source, url, reply.body)
        return reply.body, reply.url, reply.status

    def _read_results(self, url: str) -> list[str]:
        site = self._site
        # Counting pages upward, the only sign of the end may be a page too many.
        may_be_past_end = bool(site.page_parameter) and url not in site.start
        body, address, status = self._fetch(url, GONE_STATUSES if may_be_past_end else ())
        page = Page(body, address)
        results = [] if status in GONE_STATUSES else page.results(site)
        if results is None:
            if page.is_challenge():
                raise BlockedError(f"{url} is a challenge page", url, body)
            if not may_be_past_end or page.is_shell():
                raise LayoutError(f"{url} {page.why_empty('search results (`result`, `link`)')}")
        keys = {result.key for result in results or ()}
        if not results or (url not in site.start and keys == self._previous_keys):
            return []
        self._previous_keys = keys
        has_news = self._note(url, results)
        following = _next_number(url, site.page_parameter) if site.page_parameter else page.next_page(site)
        if following and site.newest_first and not (has_news or self._state.is_sweep):
            self._state.is_whole = False
            return []
        return [following] if following else []

    def _read_sitemap(self, url: str) -> list[str]:
        body, address, _ = self._fetch(url, max_mb=MAX_SITEMAP_MB)
        try:
            sitemap = read_sitemap(body, address, self._site)
        except LayoutError:
            if Page(body[:100_000]).is_challenge():
                raise BlockedError(f"{url} is a challenge page", url, body) from None
            raise
        for start in range(0, len(sitemap.postings), RESULTS_AT_ONCE):
            self._note(url, sitemap.postings[start : start + RESULTS_AT_ONCE])
            self._sitemaps_list_postings = True
        return sitemap.sitemaps

    def _note(self, url: str, results: list[Result]) -> bool:
        """Record the results; true if any was unknown when the pass began."""
        own = {result.key: result for result in results if host_of(result.url) in self._fetcher.hosts}
        if not own:
            raise LayoutError(
                f"the results of {url} lead to {host_of(results[0].url)}, which is not in `hosts`"
            )
        self._run.counts["skipped"] += len({result.key for result in results} - own.keys())
        source, since = self._run.source, self._state.started_at
        listed: dict[str, object] = {"results": [asdict(result) for result in own.values()]}
        with self._engine.begin() as connection:
            changed = self._compare_rents(connection, url, listed)
            is_new = execute(
                connection,
                f"""insert into core.scrape_postings as p (source, key, url, card, changed_at)
                    select :source, key, url, "row", changed_at from {LISTED}
                    on conflict (source, key) do update
                    set url = excluded.url, card = p.card || excluded.card, seen_at = now(), missed_at = null,
                        changed_at = coalesce(excluded.changed_at, p.changed_at),
                        state = case
                            when p.state = 'stored'
                                and (p.key = any (:changed) or p.changed_at <> excluded.changed_at)
                                or p.state = 'gone' and p.missed_at is not null
                                or p.state in ('gone', 'skipped') and :is_sweep and p.seen_at < :since
                            then 'queued' else p.state end
                    returning first_seen_at >= :since""",
                source=source,
                listed=listed,
                changed=changed,
                is_sweep=self._state.is_sweep,
                since=since,
            )
            return any(is_new.scalars().all())

    def _compare_rents(self, connection: Connection, url: str, listed: dict[str, object]) -> list[str]:
        """Record new prices shown in the list; returns the postings whose own page must settle the matter."""
        rows = execute(
            connection,
            f"""select key, p.card -> 'rent' as old, r."row" -> 'rent' as new,
                       p.card -> 'rent' = to_jsonb(o.rent) and exists (
                           select from core.listings l
                           where (market, l.source, l.source_id) = ('{SCRAPED_MARKET}', o.source, o.source_id)
                       ) as list_gives_rent
                from {LISTED} join core.scrape_postings p using (key)
                left join core.offers o on (o.source, o.source_id) = (p.source, p.key)
                where p.source = :source and p.state = 'stored'""",
            source=self._run.source,
            listed=listed,
        ).all()
        priced = [row for row in rows if row.old is not None]
        if (
            "rent" in self._site.results
            and len(priced) >= FEWEST_PAGES
            and all(r.new is None for r in priced)
        ):
            raise LayoutError(f"the results of {url} no longer yield a rent (`results.rent`)")
        changed = [row for row in rows if row.new is not None and row.new != row.old]
        direct = {row.key: row.new for row in changed if row.list_gives_rent and isinstance(row.new, float)}
        offers = [(key, {"id": key, "rent": rent}) for key, rent in direct.items()]
        self._run.counts["price_changes"] += observe(connection, self._run.source, offers)
        return [row.key for row in changed if row.key not in direct]

    def _queue_absent(self, connection: Connection, sweep_days: float) -> None:
        """Absence from the lists proves nothing, since they shift and may be cut short: ask the page."""
        execute(
            connection,
            """update core.scrape_postings set state = 'queued', missed_at = now(), failures = 0
               where source = :source and state = 'stored'
                 and seen_at < :since and seen_at > now() - :follow_days * interval '1 day'
                 and coalesce(missed_at, case when :lists_everything then '-infinity' else seen_at end)
                     <= now() - :sweep_days * interval '1 day'""",
            source=self._run.source,
            since=self._state.started_at,
            follow_days=FOLLOW_DAYS,
            lists_everything=self._site.lists_everything,
            sweep_days=sweep_days,
        )


def _next_number(url: str, parameter: str) -> str:
    parts = urlsplit(url)
    query = parse_qsl(parts.query, keep_blank_values=True)
    number = dict(query).get(parameter, "1")
    if not number.isdecimal():
        raise LayoutError(f"`page_parameter` {parameter} is not a page number in {url}")
    following = [pair for pair in query if pair[0] != parameter] + [(parameter, str(int(number) + 1))]
    return parts._replace(query=urlencode(following)).geturl()
