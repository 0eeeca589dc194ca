"""The failure that a user can act on."""


class PricegroveError(Exception):
    """An expected failure. Its message is one line that names the cause and, if there is one, the fix."""
