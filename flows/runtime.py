"""What every flow shares: how it is declared, how its steps become tasks, and where work is mapped."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from functools import partial, wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

import httpx
from prefect import Flow, flow, get_client, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler
from sqlalchemy.exc import DBAPIError

from common.errors import PricegroveError
from common.memory import return_freed_memory
from common.parallel import Mapper, map_in_threads
from common.remedies import worded_by
from common.words import shortened
from db.engine import exclusive
from db.journal.run_changes import changes_of
from db.journal.runs import Run, first_line, record_result, recorded, repeated_run
from flows.artifacts.publishing import publish_markdown
from flows.server.outcomes import ended_early, name_after
from flows.server.recovery import is_superseded, superseded
from operations.context import Context, current
from operations.health import scheduler_is_alive
from operations.jobs import scheduled_job
from operations.markdown import instruction
from operations.webhook import deliver
from operations.wording import for_forms

P = ParamSpec("P")
R = TypeVar("R")

CHANGES_CHARACTERS = 60  # The rest of a failed run's name is for the cause.


def operation(name: str, run_name: str) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """Declare a flow. `run_name` may use the flow's parameters, as in "refresh {market}".

    Its runs are recorded, open and close incidents, and send the notifications that they queued.
    """

    def declare(function: Callable[P, R]) -> Flow[P, R]:
        @wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> Any:
            flow_run = _running()
            if is_superseded(flow_run):
                return superseded()
            context = current()
            parameters = signature(function).bind(*args, **kwargs).arguments
            job = scheduled_job(context.settings, f"{function.__module__}.{function.__name__}", parameters)
            record = Run(flow_run.id, name, flow_run.name, job.name if job else None)
            try:
                return _run_once(context, record, parameters, partial(function, *args, **kwargs))
            finally:
                deliver(context.engine, context.settings.simulated)
                if flow_run.deployment_id:
                    _stand_in_for_scheduler(context)

        return flow(name=name, flow_run_name=run_name, persist_result=False)(run)

    return declare


def conclude(result: str, *details: str) -> None:
    """Tell the run's outcome: in a few words after its name, and in full in its log."""
    flow_run = _running()
    for line in "\n".join(details or [result]).splitlines():
        get_run_logger().info("%s", line)
    with current().engine.begin() as connection:
        record_result(connection, flow_run.id, result)
    _name_after(result)


def tell(key: str, description: str, outcome: str, filled_in: dict[str, Any] | None = None) -> str:
    """Publish what an operator's action did, and conclude the run with it."""
    publish_markdown(key, "\n\n".join(map(instruction, outcome.splitlines())), description, filled_in)
    conclude(outcome.partition("\n")[0].rstrip("."), outcome)
    return outcome


def _run_once(context: Context, record: Run, parameters: dict[str, Any], work: Callable[[], R]) -> R | None:
    """An action that is submitted twice, as by a double click, is done once."""
    flow_run = _running()
    is_action = bool(flow_run.deployment_id and parameters.get("who"))
    turn = exclusive(context.engine, f"action {record.flow}") if is_action else nullcontext()
    wording = worded_by(for_forms) if flow_run.deployment_id else nullcontext()
    with turn, wording, recorded(context.engine, record), _early_end_told(context):
        if is_action:
            # A form that is still open may have been given the next champion meanwhile.
            request = {name: given for name, given in parameters.items() if name != "leaving"}
            with context.engine.begin() as connection:
                earlier = repeated_run(connection, record, request, flow_run.created or datetime.now(UTC))
            if earlier:
                conclude(
                    "a repeat, nothing done",
                    f"The same form was submitted a moment ago, with the result: {earlier}.",
                    "Nothing more was done. To do it a second time, give another reason.",
                )
                return None
        return work()


@contextmanager
def _early_end_told(context: Context) -> Iterator[None]:
    """Name a run that fails or is stopped after that, and after what it had changed by then."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, PricegroveError):
            error.args = (str(error),)  # It is worded now, since Prefect reads it after the run has ended.
        with suppress(httpx.HTTPError, DBAPIError):  # The failure may be that a server is gone.
            with context.engine.connect() as connection:
                changes = changes_of(connection, _running().id)
            if not isinstance(error, Exception):
                _name_after(ended_early("stopped", changes))
            else:
                failure = f"failed: {re.split(r'[;.] ', first_line(error))[0]}"
                _name_after(
                    f"{shortened(changes, CHANGES_CHARACTERS)}, then {failure}" if changes else failure
                )
                if changes:
                    get_run_logger().warning("Before it failed, the run %s. That stays.", changes)
        raise


def _name_after(result: str) -> None:
    flow_run = _running()
    with get_client(sync_client=True) as client:
        name_after(client, flow_run.id, flow_run.name, result)


def _running() -> FlowRun:
    running = FlowRunContext.get()
    assert running and running.flow_run, "a flow is called through Prefect"
    return running.flow_run


def _stand_in_for_scheduler(context: Context) -> None:
    """Where deployments run without `up`, each run leaves the status current."""
    from flows.server.status_board import StatusBoard

    with suppress(DBAPIError, httpx.HTTPError):  # the run's own outcome matters more
        with context.engine.connect() as connection:
            is_alone = not scheduler_is_alive(connection)
        if is_alone:
            StatusBoard().update(context)


def step(name: str, function: Callable[..., R], *args: Any, **kwargs: Any) -> R:
    """Run a plain function as a named task."""
    results: list[R] = []

    # Arguments and result travel in the closure, so that Prefect never walks or stores large frames.
    @task(name=name, task_run_name=name.replace("{", "{{").replace("}", "}}"), cache_policy=NO_CACHE)
    def run() -> None:
        results.append(function(*args, **kwargs))

    run()
    return_freed_memory(collect_garbage=False)  # Otherwise each step's peak comes on top of the last one's.
    return results.pop()


@contextmanager
def work_mapper() -> Iterator[Mapper]:
    """Threads on this machine, or the Dask cluster that the settings name."""
    address = current().settings.compute.dask_address
    if address is None:
        yield map_in_threads
        return
    from flows.dask_mapper import cluster_mapper

    with cluster_mapper(address) as mapper:
        yield mapper


def _show_progress_in_ui() -> None:
    handler = APILogHandler()
    handler.addFilter(lambda _: FlowRunContext.get() is not None)
    for package in ("flows", "operations", "ingest", "features", "modeling", "db", "common"):
        logging.getLogger(package).addHandler(handler)
        logging.getLogger(package).setLevel(logging.INFO)
    for name in ("prefect.flow_runs", "prefect.task_runs"):
        logging.getLogger(name).addFilter(_without_needless_traceback)


def _without_needless_traceback(record: logging.LogRecord) -> bool:
    """A known cause is said in a line. A traceback is for faults in the program."""
    if record.exc_info and isinstance(error := record.exc_info[1], PricegroveError):
        record.msg, record.args, record.exc_info = "%s", (error,), None
    return True


_show_progress_in_ui()
