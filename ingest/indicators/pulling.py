"""Pulling a source: each of its parts is fetched if it changed, and loaded as a batch of its own."""

import logging
import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import product

from sqlalchemy import Connection, Engine, Row

from common.errors import PricegroveError
from common.read_options import ReadOptions
from common.remedies import Command
from db.engine import exclusive, execute, to_json
from ingest.batches.batch import Delivery, run_batch
from ingest.batches.reports import BatchReport, batch_report
from ingest.files.dates import today as current_day
from ingest.http import HttpClient
from ingest.http_settings import HttpSettings
from ingest.indicators import store
from ingest.indicators.loading import Load, load_payload
from ingest.indicators.registry import source_named
from ingest.indicators.settings import IndicatorSettings
from ingest.indicators.source import AgencyServer, Part, Source
from ingest.settings import FileLimits

log = logging.getLogger(__name__)
# Sources are fetched side by side and land in turn. Queued in the database, they would each log a wait.
_landing = threading.Lock()

CHECK_SECONDS = 12


@dataclass
class Pull:
    source: str
    reports: list[BatchReport] = field(default_factory=list)  # `repeated` where nothing had changed
    faults: list[str] = field(default_factory=list)

    @property
    def changed_data(self) -> bool:
        return any(report.changed_data for report in self.reports)

    def summary(self) -> str:
        loaded = sum(report.rows_loaded for report in self.reports if not report.repeated)
        refused = sum(report.rows_quarantined for report in self.reports if not report.repeated)
        said = [f"{loaded:,} values loaded"] if loaded else [] if self.faults else ["nothing new"]
        said += [f"{refused:,} quarantined"] if refused else []
        return f"{self.source}: {'; '.join(said + self.faults)}"


def pull_source(
    engine: Engine,
    name: str,
    settings: IndicatorSettings,
    http: HttpSettings,
    limits: FileLimits,
    today: date | None = None,
) -> Pull:
    """Faults are returned and recorded, not raised, so that one part or source never stops another."""
    source, pull = source_named(name), Pull(name)
    with exclusive(engine, f"pull {name}"), _client(source, http) as client:
        fetches = _last_fetches(engine, name)
        by_request = {fetch.request: fetch.validators for fetch in fetches.values()}
        site = AgencyServer(
            client,
            _base(source, settings),
            settings,
            today or current_day(),
            lambda address: by_request.get(_request(address, name, settings), {}),
            partial(store.last_payload, engine, name),
        )
        parts = None
        try:
            parts = source.parts(site)
        except Exception as error:
            pull.faults.append(_cause(error))
        for part in parts or ():
            try:
                report = _pull_part(engine, source, site, part, limits, fetches.get(part.name))
            except Exception as error:
                pull.faults.append(f"{part.name}: {_cause(error)}")
                continue
            pull.reports.append(report)
            if report.status in ("held", "failed"):
                pull.faults.append(f"{part.name}: {fate(report)}")
        with engine.begin() as connection:
            _record(connection, pull, parts)
    return pull


def check_source(name: str, settings: IndicatorSettings, http: HttpSettings) -> tuple[bool, str]:
    """Whether the source answers a small request sensibly, and what it gave. Nothing is stored."""
    source = source_named(name)
    brief = {"retries": 0, "timeout_seconds": CHECK_SECONDS, "deadline_seconds": CHECK_SECONDS}
    with _client(source, http.model_copy(update=brief)) as client:
        site = AgencyServer(
            client, _base(source, settings), settings, current_day(), lambda _: {}, lambda: None
        )
        try:
            return True, _printable(source.check(site))
        except Exception as error:
            return False, _cause(error)


def fate(report: BatchReport) -> str:
    """Why a batch did not load, on one line."""
    reasons = _printable("; ".join((report.message or "").splitlines()))
    if report.status != "held":
        return f"batch {report.batch_id} failed: {reasons}"
    remedy = f"if it is right, run {Command('release', report.batch_id)}"
    return f"batch {report.batch_id} is held ({reasons}), and the last good values stay in use; {remedy}"


def record_pull(engine: Engine, sources_on: list[str]) -> None:
    """A source that was switched off is no longer expected to be current."""
    with engine.begin() as connection:
        sql = """update core.indicator_sources set pulled = false, last_error = null
                 where source <> all (cast(:on as text[]))"""
        execute(connection, sql, on=sources_on)


def _pull_part(
    engine: Engine, source: Source, site: AgencyServer, part: Part, limits: FileLimits, last: Row | None
) -> BatchReport:
    document = part.fetch()
    request = _request(document.address, source.name, site.settings)

    def unchanged(connection: Connection, delivery: Delivery, sha256: str) -> int | None:
        return last.batch_id if last and (last.request, last.payload_sha256) == (request, sha256) else None

    if document.data is not None:
        required = list(product(part.indicators, part.regions))
        load = Load(source, site.settings, limits, ReadOptions(), site.today, part.name, required)
        delivery = Delivery(store.KIND, source.name, document.address, {"part": part.name})
        loader = partial(load_payload, load, document.name, document.data)
        with _landing:
            report = run_batch(engine, delivery, document.data, loader, unchanged)
    elif last is None:
        raise PricegroveError("the server says that a file which was never fetched has not changed")
    with engine.begin() as connection:
        if document.data is None and last:
            report = batch_report(connection, last.batch_id, repeated=True)
        execute(
            connection,
            """insert into core.indicator_fetches
               values (:source, :part, :request, :validators, :batch, :today)
               on conflict (source, part) do update
               set request = excluded.request, validators = excluded.validators,
                   batch_id = excluded.batch_id, fetched_on = excluded.fetched_on""",
            source=source.name,
            part=part.name,
            request=request,
            validators=last.validators if last and document.data is None else document.validators,
            batch=report.batch_id,
            today=site.today,
        )
    return report


def _last_fetches(engine: Engine, source: str) -> Mapping[str, Row]:
    with engine.connect() as connection:
        fetches = execute(
            connection,
            """select part, request, validators, batch_id, payload_sha256
               from core.indicator_fetches f join core.batches using (batch_id) where f.source = :source""",
            source=source,
        )
        return {fetch.part: fetch for fetch in fetches}


def _record(connection: Connection, pull: Pull, parts: list[Part] | None) -> None:
    execute(
        connection,
        """insert into core.indicator_sources as s
           values (:source, true, :ended, now(), case when :ok then now() end, :error)
           on conflict (source) do update
           set pulled = true, last_attempt_at = now(), last_error = excluded.last_error,
               last_success_at = coalesce(excluded.last_success_at, s.last_success_at)""",
        source=pull.source,
        ended=source_named(pull.source).has_ended,
        ok=not pull.faults,
        error="\n".join(pull.faults) or None,
    )
    if parts:  # what is no longer pulled, or never was, cannot make the source overdue
        where = "where source = :source and (part is null or part <> all (:parts))"
        given = {"source": pull.source, "parts": [part.name for part in parts]}
        execute(
            connection,
            f"update core.indicator_series set due_after_days = null, part = null {where}",
            **given,
        )
        execute(connection, f"delete from core.indicator_fetches {where}", **given)


def _client(source: Source, http: HttpSettings) -> HttpClient:
    key = os.environ.get(source.key_variable) if source.key_variable else None
    return HttpClient(http, secrets=[key], retry_statuses=source.retry_statuses)


def _base(source: Source, settings: IndicatorSettings) -> str:
    addresses: Mapping = settings.addresses
    return addresses.get(source.name, source.address).rstrip("/")


def _request(address: str, source: str, settings: IndicatorSettings) -> str:
    return to_json([address, settings.fred_series if source == "fred" else settings.states])


def _cause(error: Exception) -> str:
    if isinstance(error, PricegroveError):
        return _printable(str(error))
    log.error("unexpected fault", exc_info=error)
    return _printable(f"unexpected {type(error).__name__}: {str(error)[:200]}")


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, " ".join(text.split())))
