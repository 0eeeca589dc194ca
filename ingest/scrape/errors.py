"""The ways in which a crawl ends early."""

from common.errors import PricegroveError


class LayoutError(PricegroveError):
    """A page does not hold what its site's profile expects."""


class BlockedError(PricegroveError):
    """The site does not want more requests now."""

    def __init__(self, cause: str, url: str, body: bytes = b"", wait_seconds: float = 0) -> None:
        super().__init__(f"{cause}; the crawl stopped")
        self.url, self.body, self.wait_seconds = url, body, wait_seconds


class OffLimitsError(PricegroveError):
    """An address that asking again will not open."""


class CapReachedError(PricegroveError):
    """The run has used its pages or its time."""
