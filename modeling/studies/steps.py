"""Run a study's independent steps on all cores, reporting progress and saving each as it ends."""

import logging
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from datetime import timedelta
from threading import Event
from typing import Any

from common.parallel import cores

log = logging.getLogger(__name__)

SECONDS_BETWEEN_REPORTS = 10


@dataclass
class Steps:
    """`finished` holds the results of earlier attempts by name. Results are plain JSON values."""

    finished: dict[str, Any] = field(default_factory=dict)
    save: Callable[[str, Any], None] | None = None
    # Set on an interruption or a failure, for long jobs to notice: a thread cannot be stopped from outside.
    abandoned: Event = field(default_factory=Event)

    def run(self, stage: str, jobs: Mapping[str, Callable[[], Any]]) -> list[Any]:
        """The jobs' results in order. Jobs run in threads, so their heavy parts must release the GIL."""
        waiting = [name for name in jobs if name not in self.finished]
        resumed = len(jobs) - len(waiting)
        log.info("%s: %d steps%s", stage, len(jobs), f", {resumed} of them done earlier" if resumed else "")
        started = reported = time.monotonic()
        pool = ThreadPoolExecutor(cores())
        try:
            futures = {pool.submit(jobs[name]): name for name in waiting}
            for count, future in enumerate(as_completed(futures), 1):
                name = futures[future]
                self.finished[name] = future.result()
                if self.save:
                    self.save(name, self.finished[name])
                if (now := time.monotonic()) - reported > SECONDS_BETWEEN_REPORTS:
                    reported = now
                    left = timedelta(seconds=round((now - started) / count * (len(waiting) - count)))
                    log.info("%s: %d of %d done, about %s left", stage, resumed + count, len(jobs), left)
        except BaseException:
            self.abandoned.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        return [self.finished[name] for name in jobs]
