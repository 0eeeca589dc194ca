"""Artifacts for the Prefect UI, in which outside text stays text."""

import base64
import re
from collections.abc import Iterable, Sequence

from prefect.artifacts import create_image_artifact, create_markdown_artifact
from slugify import slugify

from flows.context import current

SIMULATED_LABEL = "**Simulated data.** These figures say nothing of real-world accuracy.\n\n"


def text(value: object) -> str:
    """Markdown that shows `value` literally, on one line: no markup, HTML or automatic link."""
    return re.sub(r"[!-/:-@\[-`{-~]", lambda mark: f"&#{ord(mark[0])};", " ".join(str(value).split()))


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
    label = "Simulated data. " if current().settings.simulated else ""
    address = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    create_image_artifact(address, key=slugify(key), description=text(label + description))
