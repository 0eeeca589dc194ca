"""Standard input and named pipes, as files that can be read more than once."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from ingest.files.limits import MEGABYTE, check_limit
from ingest.files.table import naming
from ingest.settings import FileLimits

STANDARD_INPUT = Path("-")


@contextmanager
def as_regular_file(path: Path, limits: FileLimits) -> Iterator[Path]:
    if path != STANDARD_INPUT and not path.is_fifo():
        yield path
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, "standard input" if path == STANDARD_INPUT else path.name)
        source = nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb")
        with naming(copy.name), source as stream, copy.open("wb") as target:
            while block := stream.read(MEGABYTE):
                target.write(block)
                check_limit(target.tell() / MEGABYTE, "MB", limits, "max_file_mb")
        yield copy
