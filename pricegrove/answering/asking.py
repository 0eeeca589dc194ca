"""How `predict` and `quote` use the answering process when it is there."""

import json
from contextlib import closing
from datetime import date
from typing import Any

from sqlalchemy import Engine

from common.errors import PricegroveError
from db.analysts.answering import is_answering
from pricegrove.client import ClientError, NotAnswering
from pricegrove.client.exchange import Answer, exchange


def ask(
    engine: Engine, kind: str, market: str, arguments: dict[str, Any], content: bytes = b""
) -> Answer | None:
    """None if the command must do the work itself."""
    with engine.connect() as connection:
        if not is_answering(connection):
            return None
    # As text within the arguments, which keeps the order of keys and any character that jsonb would refuse.
    request = {"command": json.dumps(arguments), "today": str(date.today())}
    raw: Any = engine.raw_connection()
    raw.detach()
    with closing(raw):
        raw.dbapi_connection.autocommit = True
        try:
            return exchange(raw.dbapi_connection, kind, market, request, content)
        except NotAnswering:
            return None
        except ClientError as error:
            raise PricegroveError(str(error)) from None
