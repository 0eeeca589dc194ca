"""Analysts write the terms of requests and portfolios, and no row of theirs may cost the others a price."""

from collections.abc import Callable

import pandas as pd
from sqlalchemy.exc import OperationalError

from common.errors import ClusterUnavailable
from modeling.lifecycle.state import StalePublication

MAX_NOTE_LENGTH = 1_000


def isolating_failures(
    price: Callable[[pd.DataFrame], pd.DataFrame], rows: pd.DataFrame, attempts: int
) -> list[pd.DataFrame]:
    """Price the rows in parts. A part that raises is halved until the cause stands alone, and gets a `note`.

    After that many failed attempts, the rows that are left are missing from the result.
    """
    parts, answers, failures = [rows], [], 0
    while parts and failures < attempts:
        part = parts.pop()
        try:
            answers.append(price(part))
        except (OperationalError, ClusterUnavailable, StalePublication):
            raise  # This is a server's or the market's trouble, and not the row's.
        except Exception as error:
            failures += 1
            if len(part) > 1:
                parts += [part.iloc[len(part) // 2 :], part.iloc[: len(part) // 2]]
            else:
                note = f"could not be priced: {error}"[:MAX_NOTE_LENGTH]
                answers.append(pd.DataFrame({"note": note}, part.index))
    return answers
