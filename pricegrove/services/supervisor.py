"""Stay up: keep the servers running, and do the chores that no flow run can be trusted to do for itself."""

import fcntl
import logging
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import click

from common.errors import PricegroveError
from db.analysts.answering import is_answering
from db.journal.runs import first_line
from operations.context import Context
from operations.webhook import post
from pricegrove.services.addresses import describe_addresses
from pricegrove.services.answering import AnsweringProcess
from pricegrove.services.daemon import Daemon, file_lock, wait_until
from pricegrove.workspace import Workspace

log = logging.getLogger(__name__)

TICK_SECONDS = 2
# A server that is back sooner is in the log only; PostgreSQL's own crash recovery takes about this long.
OUTAGE_SECONDS = 30
ANSWERING_START_SECONDS = 30


def supervise(
    workspace: Workspace, db_only: bool = False, worker: bool = True, passwords: bool = True
) -> None:
    """Run until Ctrl-C or SIGTERM. Only a terminal is shown passwords, as other output may be a log."""
    if db_only and not workspace.owns_database:
        raise PricegroveError(
            "--db-only serves the workspace's own database, but PRICEGROVE_DATABASE_URL is set"
        )
    with suppress(KeyboardInterrupt), _stop_signals() as hold_signals, ExitStack() as stack:
        if not db_only:
            stack.enter_context(_only_scheduler(workspace))
        _follow_access_settings(workspace)
        context = stack.enter_context(workspace.session(prefect=not db_only))
        servers: list[Daemon] = [workspace.cluster] if workspace.owns_database else []
        answering = stack.enter_context(AnsweringProcess(workspace.state).while_supervised())
        chores = status_page = None
        if not db_only:
            from pricegrove.services.scheduler import Scheduler

            servers += [workspace.prefect_server()] if workspace.owns_prefect else []
            scheduler = stack.enter_context(Scheduler(workspace, context, worker))
            chores, status_page = scheduler.tick, scheduler.status.path
        servers.append(answering)
        stack.callback(hold_signals)
        wait_until(lambda: _is_answering(context) or not answering.is_running(), ANSWERING_START_SECONDS)
        click.echo(
            describe_addresses(workspace, context.engine, status_page, passwords and sys.stdout.isatty())
        )
        log.info("Running. Ctrl-C stops everything.")
        _keep_running(context, servers, chores)


def _is_answering(context: Context) -> bool:
    with context.engine.connect() as connection:
        return is_answering(connection)


def _keep_running(context: Context, servers: list[Daemon], chores: Callable[[], None] | None) -> None:
    """Never gives up: whatever went wrong, such as a full disk, may be put right in time."""
    outage = _Outage(context.settings.simulated)
    while True:
        try:
            for server in servers:
                server.keep_running()
            if chores:
                chores()
        except Exception as error:
            outage.goes_on(first_line(error))
        else:
            outage.is_over()
        time.sleep(TICK_SECONDS)


class _Outage:
    """Reports straight to the webhook, since the database that holds the outbox may be what is down."""

    def __init__(self, simulated: bool) -> None:
        self._simulated = simulated
        self._since: float | None = None
        self._is_reported = False

    def goes_on(self, cause: str) -> None:
        if self._since is None:
            self._since = time.monotonic()
            log.warning("Services are interrupted: %s", cause)
        elif not self._is_reported and time.monotonic() - self._since > OUTAGE_SECONDS:
            self._is_reported = post("incident", f"services down: {cause}", self._simulated)

    def is_over(self) -> None:
        if self._since is not None:
            self._since = None
            log.info("Services are back.")
        if self._is_reported:
            self._is_reported = not post("recovery", "services down: recovered", self._simulated)


@contextmanager
def _only_scheduler(workspace: Workspace) -> Iterator[None]:
    workspace.state.create()
    with ExitStack() as stack:

        def acquired() -> bool:
            with suppress(BlockingIOError):
                return bool(stack.enter_context(file_lock(workspace.up_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)))
            return False

        # `status` tests this lock by taking it for an instant.
        if not wait_until(acquired, 1):
            raise PricegroveError("`pricegrove up` is already running in this workspace")
        yield


def _follow_access_settings(workspace: Workspace) -> None:
    cluster = workspace.cluster
    if workspace.owns_database and cluster.is_running() and not cluster.listens_as_set():
        log.info("Restarting the database, as [access] has changed")
        workspace.prefect_server().stop_if_unused()
        cluster.stop()


@contextmanager
def _stop_signals() -> Iterator[Callable[[], None]]:
    """Make SIGTERM and a closed terminal act as Ctrl-C. The function yielded shuts out a second one."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # not under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}

    def hold() -> None:
        log.info("Stopping")
        for number in numbers:
            signal.signal(number, lambda *_: None)

    try:
        yield hold
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
