"""The failure that a user can act on."""


class PricegroveError(Exception):
    """An expected failure. Its message is one line that names the cause and, if there is one, the fix.

    The message is its arguments joined. Each is text, or a `Remedy` that is worded when the error is read:
    `PricegroveError("the text is UTF-16; give ", Option("encoding", "utf-16"))`.
    """

    def __str__(self) -> str:
        return "".join(map(str, self.args))
