"""What the client raises."""


class ClientError(Exception):
    """A refused request or query, or a lost connection. The message gives the cause."""


class NotAnswering(ClientError):
    """No answer came, through no fault of the request."""
