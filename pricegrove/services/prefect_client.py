"""Point this process's Prefect at a server, and keep it quiet and private."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module

from common.memory import lasting_imports
from pricegrove.services.state import LOOPBACK, StateFolder

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def client_defaults(state: StateFolder) -> dict[str, str]:
    """To be in the environment before Prefect is first imported."""
    unproxied = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]))
    return NO_TELEMETRY | {
        "PREFECT_HOME": os.environ.get("PREFECT_HOME") or str(state.path / "prefect"),
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
        "no_proxy": unproxied,
    }


def import_ahead(modules: Sequence[str] = ()) -> None:
    """Import Prefect and these modules in one go, which can be done while a server starts."""
    for name in ("prefect.flow_engine", "prefect.task_engine", "flows.runtime", *modules):
        if name not in sys.modules:
            with lasting_imports():
                import_module(name)


@contextmanager
def connected(variables: Mapping[str, str]) -> Iterator[None]:
    """Use the server that `variables` name, and hand it all logs and task states before leaving."""
    with environment(variables):
        from prefect.context import refresh_global_settings_context
        from prefect.events.worker import EventsWorker
        from prefect.logging.configuration import ensure_logging_setup
        from prefect.logging.handlers import APILogWorker, PrefectConsoleHandler

        refresh_global_settings_context()
        ensure_logging_setup()
        # The UI has Prefect's own log. The terminal gets our progress and a one-line cause.
        for handler in logging.getLogger().handlers:
            if isinstance(handler, PrefectConsoleHandler):
                handler.setLevel(logging.WARNING)
                handler.addFilter(lambda record: not record.name.startswith("prefect"))
        try:
            yield
        finally:
            APILogWorker.drain_all(timeout=10)
            EventsWorker.drain_all(timeout=10)
