"""An alert as each kind of webhook wants it. Alerts may contain scraped text, which must stay text."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

DISCORD_CHARACTERS = 2000
TEAMS_CHARACTERS = 2000  # of up to 12 bytes each in JSON, within a message's 28 KB
GOOGLE_CHAT_CHARACTERS = 4000  # within a message's 4,096, with the heading
_TEAMS_HOSTS = (".logic.azure.com", ".powerplatform.com", ".powerautomate.com", ".office.com")


@dataclass(frozen=True)
class Alert:
    kind: str
    message: str
    simulated: bool
    number: int | None = None
    at: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def heading(self) -> str:
        return f"pricegrove{' (simulated data)' if self.simulated else ''} {self.kind}"


def _slack(alert: Alert) -> dict[str, Any]:
    """Slack reads `text`. The other keys are for programs."""
    return {
        "id": alert.number,
        "kind": alert.kind,
        "message": alert.message,
        "at": alert.at.isoformat(),
        "simulated": alert.simulated,
        "text": f"{alert.heading}: {_without_mentions(html.escape(alert.message, quote=False))}",
        "mrkdwn": False,
    }


def _discord(alert: Alert) -> dict[str, Any]:
    literal = re.sub(r"[\\*_~`|<>\[\]#]", r"\\\g<0>", _without_mentions(alert.message))
    return {
        "content": _shortened(f"{alert.heading}: {literal}", DISCORD_CHARACTERS),
        "allowed_mentions": {"parse": []},
        "flags": 4,  # no previews of links
    }


def _teams(alert: Alert) -> dict[str, Any]:
    # A TextBlock reads Markdown; a TextRun does not.
    message = {"type": "TextRun", "text": _shortened(alert.message, TEAMS_CHARACTERS)}
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [
            {"type": "TextBlock", "text": alert.heading, "weight": "Bolder", "wrap": True},
            {"type": "RichTextBlock", "inlines": [message]},
        ],
    }
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": card,
    }
    return {"type": "message", "attachments": [attachment]}


def _google_chat(alert: Alert) -> dict[str, Any]:
    """Google Chat refuses a body with any key that it does not know."""
    # It has no escapes. A code block turns formatting off, and mentions and links need a true "<".
    literal = alert.message.replace("`", "'").replace("<", "\N{FULLWIDTH LESS-THAN SIGN}")
    literal = _shortened(_without_mentions(literal), GOOGLE_CHAT_CHARACTERS)
    return {"text": f"{alert.heading}:\n```\n{literal}\n```"}


FORMATS: dict[str, Callable[[Alert], dict[str, Any]]] = {
    "slack": _slack,
    "discord": _discord,
    "teams": _teams,
    "google-chat": _google_chat,
}


def usual_format(address: str) -> str:
    """Paths count as well as hosts, since a relay or a national cloud keeps only those."""
    parts = urlsplit(address)
    if re.search(r"/api/(v\d+/)?webhooks/\d+/[^/]+/?$", parts.path):
        return "discord"
    if re.search(r"/v1/spaces/[^/]+/messages/?$", parts.path) or parts.hostname == "chat.googleapis.com":
        return "google-chat"
    is_workflow = re.search(r"/workflows/[^/]+/triggers/", parts.path)
    return "teams" if is_workflow or (parts.hostname or "").endswith(_TEAMS_HOSTS) else "slack"


def _without_mentions(text: str) -> str:
    return text.replace("@", "@\N{ZERO WIDTH SPACE}")


def _shortened(text: str, limit: int) -> str:
    units = text.encode("utf-16-le")  # in which an emoji counts twice
    return text if len(units) <= 2 * limit else units[: 2 * (limit - 1)].decode("utf-16-le", "ignore") + "…"
