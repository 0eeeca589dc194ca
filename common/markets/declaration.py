"""What every market declares, whatever its family."""

from typing import ClassVar

from pydantic import Field

from common.markets.policy import MarketSettings
from common.read_options import InboxFolder
from common.settings import Cron


class Declaration(MarketSettings):
    """A table `[markets.NAME]`. The markets `rent` and `water` are put together from their own tables."""

    family: ClassVar[str]  # the package of modeling.markets that prices it
    observations: ClassVar[str]  # as in "120 listings"; also its table in `core`, and the kind of its batches
    entities: ClassVar[str]  # as in "80 unseen dwellings"
    key: ClassVar[str]  # the table's primary key
    date_field: ClassVar[str]
    price_name: ClassVar[str]  # what users call the price

    name: str
    kind: str
    schedule: Cron = "0 6 * * *"
    inbox: InboxFolder = Field(default_factory=InboxFolder)
