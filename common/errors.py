"""The failure that a user can act on."""

from collections.abc import Sequence


class PricegroveError(Exception):
    """An expected failure. Its message is one line that names the cause and, if there is one, the fix.

    The message is its arguments joined. Each is text, or a `Remedy` that is worded when the error is read:
    `PricegroveError("the text is UTF-16; give ", Option("encoding", "utf-16"))`.
    """

    def __str__(self) -> str:
        return "".join(map(str, self.args))


class PartialFailure(PricegroveError):
    """Some files or sources failed. `lines` say what became of the others, and are printed first."""

    def __init__(self, cause: str, lines: Sequence[str] = ()) -> None:
        super().__init__(cause)
        self.lines = lines


class ClusterUnavailable(PricegroveError):
    """Work could not be spread over the cluster. The work itself is not at fault."""


class ReportedFailure(PricegroveError):
    """The cause has an incident of its own, so the run that fails with this opens no other."""
