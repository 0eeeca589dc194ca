"""The Python client. It imports none of the other packages, and its libraries only when they are used."""

from pricegrove.client.client import Client, connect
from pricegrove.client.errors import ClientError, NotAnswering

__all__ = ["Client", "ClientError", "NotAnswering", "connect"]
