"""The application: command line, workspace, local services and demo. `connect` gives the Python client."""

from pricegrove.client import Client, ClientError, NotAnswering, connect

__all__ = ["Client", "ClientError", "NotAnswering", "connect"]
