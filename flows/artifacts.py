"""Artifacts for the Prefect UI, in which outside text stays text."""

import base64
import re
from collections.abc import Iterable, Sequence

from prefect.artifacts import create_markdown_artifact
from slugify import slugify

from flows.context import current

SIMULATED_LABEL = "**Simulated data.** These figures say nothing of real-world accuracy.\n\n"
# The UI links web and mail addresses even when they are written as entities, but not inside code.
_ACTIVE = re.compile(
    r"(?P<address>(?:https?://|www\.)[^\s`|\\<>()\[\]]*|@[\w.-]+)|[!-/:-@\[-`{-~]", re.IGNORECASE
)


def text(value: object) -> str:
    """Markdown that shows `value` literally, on one line: no markup, HTML or automatic link."""
    line = " ".join(str(value).split())
    return _ACTIVE.sub(lambda found: f"`{found[0]}`" if found["address"] else f"&#{ord(found[0])};", line)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[text(name) for name in header], ["---"] * len(header)]
    lines += [["" if cell is None else text(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n"


def publish_markdown(key: str, markdown: str, description: str) -> None:
    label = SIMULATED_LABEL if current().settings.simulated else ""
    create_markdown_artifact(label + markdown, key=slugify(key), description=text(description))


def markdown_chart(png: bytes, description: str) -> str:
    return f"![{text(description)}](data:image/png;base64,{base64.b64encode(png).decode()})"


def publish_chart(key: str, png: bytes, description: str) -> None:
    # An image artifact would print its whole data: address under the picture.
    publish_markdown(key, markdown_chart(png, description), description)
