"""Indicator files that an operator brings: their own series, or an agency's files downloaded by hand."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy import Engine

from common.read_options import ReadOptions
from db.archive import bundle, unbundle
from ingest.batches.batch import Batch, Delivery, admit_file, attempt, run_batch
from ingest.batches.reports import BatchReport
from ingest.files.dates import today
from ingest.files.failures import decoding
from ingest.files.limits import check_content, open_bytes
from ingest.files.table import naming
from ingest.indicators import store
from ingest.indicators.catalog import OWN_SOURCE
from ingest.indicators.loading import Load, load_payload
from ingest.indicators.registry import source_named
from ingest.indicators.settings import IndicatorSettings
from ingest.settings import FileLimits


def groups_of_files(paths: Sequence[Path], source: str | None) -> list[list[Path]]:
    """The files of each batch."""
    is_pooled = source is not None and source_named(source).pools_files
    return [list(paths)] if is_pooled else [[path] for path in paths]


def import_indicators(
    engine: Engine,
    paths: Sequence[Path],
    source: str | None,
    settings: IndicatorSettings,
    limits: FileLimits,
    options: ReadOptions,
) -> BatchReport:
    """Load one of `groups_of_files`. Without a source it is an operator's own series."""
    agency = None if source is None else source_named(source)
    origin = paths[0].name + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
    stated = options.model_dump(exclude_defaults=True)
    if agency:
        stated |= settings.model_dump(mode="json", include={"states", "fred_series"})
        stated["file"] = (
            paths[0].name if source == "fred" else None
        )  # its name can be all that names the series
    load = Load(agency, settings, limits, options, today())
    delivery = Delivery(store.KIND, source or OWN_SOURCE, origin, stated)
    for path in paths:
        own = replace(delivery, origin=path.name)
        with naming(path.name):
            admit_file(engine, own, path, limits)
            if agency and agency.pools_files:
                with attempt(engine, Batch(own)), decoding():
                    check_content(path, limits, "max_in_memory_mb")
    with naming(origin):
        payload = _pooled(engine, agency.name, paths, limits) if agency and agency.pools_files else paths[0]
        return run_batch(engine, delivery, payload, partial(load_payload, load, "files.zip", payload))


def _pooled(engine: Engine, source: str, paths: Sequence[Path], limits: FileLimits) -> bytes:
    files = unbundle(store.last_payload(engine, source))
    for path in paths:
        with open_bytes(path) as stream:
            data = stream.read()
        files.setdefault(f"{hashlib.sha256(data).hexdigest()[:16]}.json", data)
    return bundle(files)
