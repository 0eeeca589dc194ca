"""Logins take turns of a fraction of a second, so that a flood from one delays the others by one turn."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from common.errors import PricegroveError
from db.analysts import answering
from db.analysts.answering import Queue
from db.journal.marks import clear_mark, set_mark
from db.journal.runs import first_line
from modeling.markets.market import Market
from modeling.products.loaded import LoadedChampion, LoadedChampions
from modeling.products.requests import answer_login
from modeling.products.stamp import Stamp, read_stamp
from operations.context import Context
from pricegrove.answering.client_requests import Work, work_on
from pricegrove.client import NotAnswering

log = logging.getLogger(__name__)

REQUESTS_A_TURN = 500
# While a refresh runs, a login that has had BURST_SECONDS of work gets only this share of the time.
SHARE_BESIDE_REFRESH = 0.2
BURST_SECONDS = 2
RETRY_SECONDS = 5
RELOAD_SECONDS = 60  # after a champion has failed to load, unless something changes


class Turns:
    def __init__(self, connection: Connection, context: Callable[[], Context]) -> None:
        """`connection` commits by itself, and `context` gives the settings now in force."""
        self._connection, self._context = connection, context
        self._champions = LoadedChampions(connection)
        self._under_way: dict[int, Work] = {}
        self._served_at: dict[str | Queue, float] = {}  # of logins, and of their queues
        self._rests_until: dict[str | Queue, float] = {}
        self._unloadable: dict[str, tuple[Stamp, float, str]] = {}
        self._stamps: dict[str, Stamp] = {}

    def take_one(self) -> bool:
        """Serve the login that has waited longest. False if there is nothing to do just now."""
        queues, started = answering.waiting_queues(self._connection), time.monotonic()
        self._forget_all_but(queues)
        ready = [
            q for q in queues if all(self._rests_until.get(key, started) <= started for key in (q, q.login))
        ]
        if not ready:
            return False
        queue = min(ready, key=lambda q: (self._served_at.get(q.login, 0), self._served_at.get(q, 0)))
        self._served_at[queue.login] = self._served_at[queue] = started
        if not (self._answer_rows(queue) if queue.client_request_id is None else self._advance(queue)):
            self._rests_until[queue] = started + RETRY_SECONDS
        if answering.is_refreshing(self._connection):
            self._charge(queue.login, started)
        return True

    def load_ahead(self) -> None:
        """Load a champion that has changed and then lain still since the last call, before anyone asks."""
        context, is_refreshing = self._context(), answering.is_refreshing(self._connection)
        for name in self._champions.by_market.keys() - context.settings.declarations.keys():
            del self._champions.by_market[name]
        for market in map(context.market, context.settings.declarations):
            stamp = read_stamp(self._connection, market)
            has_lain_still, self._stamps[market.name] = self._stamps.get(market.name, stamp) == stamp, stamp
            if stamp.champion and has_lain_still and not is_refreshing:
                with suppress(Exception):  # a request would meet it too, and is told
                    champion = self._champion(market)
                    champion.forget_unused_past()
                    champion.warm_up()

    def _charge(self, login: str, started: float) -> None:
        """A token bucket, kept as the time at which the login is out of debt."""
        full = started - BURST_SECONDS / SHARE_BESIDE_REFRESH
        spent = min(time.monotonic() - started, 1)  # a longer turn has loaded a champion for everyone
        self._rests_until[login] = (
            max(self._rests_until.get(login, full), full) + spent / SHARE_BESIDE_REFRESH
        )

    def _forget_all_but(self, queues: list[Queue]) -> None:
        ids = {queue.client_request_id for queue in queues}
        self._under_way = {number: work for number, work in self._under_way.items() if number in ids}
        for times in (self._rests_until, self._served_at):
            for gone in [key for key in times if isinstance(key, Queue) and key not in queues]:
                del times[gone]

    def _champion(self, market: Market) -> LoadedChampion:
        """Never an outdated one. Why there is none is raised, and shown in analytics.health."""
        mark, stamp = answering.TROUBLE_PREFIX + market.name, read_stamp(self._connection, market)
        if failed := self._unloadable.get(market.name):
            if failed[0] == stamp and time.monotonic() < failed[1]:
                raise PricegroveError(failed[2])
            del self._unloadable[market.name]
            clear_mark(self._connection, mark)
        try:
            return self._champions.current(market, stamp)
        except OperationalError:
            raise
        except Exception as error:
            cause = first_line(error)
            if stamp.champion:
                log.warning("No prices for %s: %s", market.name, cause, exc_info=_is_unforeseen(error))
                set_mark(self._connection, mark, cause)
                self._unloadable[market.name] = (stamp, time.monotonic() + RELOAD_SECONDS, cause)
            raise PricegroveError(cause) from None

    def _answer_rows(self, queue: Queue) -> bool:
        """False if they must go on waiting."""
        context = self._context()
        try:
            champion, parse = self._champion(context.market(queue.market)), context.parser(queue.market)
            return answer_login(context.engine, champion, parse, queue.login, REQUESTS_A_TURN) > 0
        except OperationalError:
            raise
        except Exception as error:
            if _is_unforeseen(error):
                log.exception("The %s requests of %s wait.", queue.market, queue.login)
            return False

    def _advance(self, queue: Queue) -> bool:
        """False if the client holds a lock on its own request."""
        request_id, context, content = queue.client_request_id, self._context(), None
        assert request_id is not None
        outcome: dict[str, object]
        try:
            if request_id not in self._under_way:
                if (request := answering.start_client_request(self._connection, request_id)) is None:
                    return False
                champion = self._champion(context.market(queue.market))
                self._under_way[request_id] = work_on(request, context, champion)
            next(self._under_way[request_id])
            return True
        except StopIteration as done:
            outcome, content = {"notes": done.value.notes}, done.value.content
        except OperationalError:
            raise
        except PricegroveError as error:
            outcome = {"error": str(error)}
        except Exception as error:
            if not isinstance(error, NotAnswering):
                log.exception("A request of %s failed.", queue.login)
            outcome = {"failure": f"could not be priced: {first_line(error)}"}
        self._under_way.pop(request_id, None)
        return answering.finish_client_request(self._connection, request_id, outcome, content)


def _is_unforeseen(error: Exception) -> bool:
    return not isinstance(error, PricegroveError)
