"""What a user can do about a failure, as data: an option to give or a command to run.

A remedy is worded for whoever reads it. The terminal's wording is the default, and a flow chooses another
where its reader has a form or a settings file in place of a command line.
"""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


class Remedy:
    def __str__(self) -> str:
        return _wording.get()(self)

    def typed(self) -> str:
        """As it is typed in a terminal."""
        raise NotImplementedError


class Option(Remedy):
    """An option of `import`, with the values to choose from: `Option("decimal", ".", ",")`."""

    def __init__(self, name: str, *values: object) -> None:
        self.name, self.values = name, list(map(str, values))

    def typed(self) -> str:
        return " or ".join(f"--{self.name} {shlex.quote(value)}" for value in self.values) or f"--{self.name}"


@dataclass(frozen=True)
class Parameter(Remedy):
    """A parameter of a flow, which is also an option of its command."""

    name: str

    def typed(self) -> str:
        return f"--{self.name.replace('_', '-')}"


@dataclass(frozen=True)
class Command(Remedy):
    """A command that is also a deployment. Its subject is a market's name or a batch's number."""

    name: str
    subject: str | int
    switch: Parameter | None = None

    def typed(self) -> str:
        name = "retract batch" if self.name == "retract" else self.name
        return f"`pricegrove {name} {self.subject}" + (f" {self.switch.typed()}`" if self.switch else "`")


Wording = Callable[[Remedy], str]
_wording: ContextVar[Wording] = ContextVar("wording", default=lambda remedy: remedy.typed())


@contextmanager
def worded_by(wording: Wording) -> Iterator[None]:
    """Within the block, this words every remedy that becomes text."""
    token = _wording.set(wording)
    try:
        yield
    finally:
        _wording.reset(token)
