"""Time and peak memory of a stretch of work."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"


@dataclass
class Cost:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_mb: float = 0.0

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.peak_mb:.0f} MB"


@contextlib.contextmanager
def measure(label: str, children_only: bool = False, pid: int | None = None) -> Iterator[Cost]:
    """Print and yield the block's cost. Memory is that of this process and its children, or of `pid`."""
    cost, done, me = Cost(), threading.Event(), psutil.Process()
    alone = [psutil.Process(pid)] if pid else []

    def watch() -> None:
        while True:
            total = 0
            for process in alone or me.children(recursive=True) + ([] if children_only else [me]):
                with contextlib.suppress(psutil.Error):
                    total += process.memory_info().rss
            cost.peak_mb = max(cost.peak_mb, total / 1e6)
            if done.wait(0.1):
                return

    watcher = threading.Thread(target=watch, daemon=True)
    started, cpu_started = time.perf_counter(), sum(me.cpu_times()[:4])
    watcher.start()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - started
        cost.cpu_seconds = sum(me.cpu_times()[:4]) - cpu_started
        done.set()
        watcher.join()
    print(f"{label}: {cost}", flush=True)
