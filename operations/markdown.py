"""Markdown for the pages of the UI, in which outside text stays text."""

import base64
import html
import re
from collections.abc import Iterable, Sequence

from operations.settings import Settings

TERMS = {
    "champion": "the model whose prices are published",
    "challenger": "a newly trained model, which replaces the champion only by winning a contest",
    "baseline": "a plain recent median, which every model must beat",
    "hold-out": "the latest rows, kept out of training so that models can be scored on them",
    "MdAPE": "median absolute percentage error: half of the predictions miss by less than this",
    "mean abs log error": "the average miss, which decides contests; 0.10 is about 10%",
    "live error": "the miss on rows that were priced as they arrived, unseen by the model",
    "coverage": "the share of actual prices within their 80% interval; it should be near 80%",
    "bias": "how far predictions are typically above (+) or below (-) actual prices",
    "MdAPE, seen": "the MdAPE on dwellings that were also listed before the hold-out",
    "quarantined": "refused by a rule and kept aside; `replay` or `release` can still load it",
    "holds": "rows whose prices were not as expected; they inform no price until released",
}
SIMULATED_LABEL = "**Simulated data.** These figures say nothing of real-world accuracy.\n\n"
# The UI links web and mail addresses even when they are written as entities, but not inside code.
_ACTIVE = re.compile(
    r"""(?P<address>(?:https?://|www\.)[^\s`|\\<>()\[\]]*|@[\w.-]+)
        | [\\`*\[\]<>&|~\#] | (?<![a-z0-9])_ | _(?![a-z0-9])  # markup anywhere
        | ^[-+=](?![0-9])  # lists and rules""",
    re.IGNORECASE | re.VERBOSE,
)


def text(value: object) -> str:
    """Markdown that shows `value` literally, on one line: no markup, HTML or automatic link."""
    line = " ".join(str(value).split())
    return _ACTIVE.sub(_inert, line)


def _inert(found: re.Match[str]) -> str:
    return f"`{found[0]}`" if found["address"] else f"&#{ord(found[0])};"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[text(name) for name in header], ["---"] * len(header)]
    lines += [["" if cell is None else text(cell) for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n"


def instruction(value: object) -> str:
    """Like `text`, but a plain name in backticks is shown as code."""
    pieces = re.split(r"(`[\w .-]+`)", " ".join(str(value).split()))
    return "".join(
        piece if position % 2 else _ACTIVE.sub(_inert, piece) for position, piece in enumerate(pieces)
    )


def finished_page(markdown: str, settings: Settings) -> str:
    """With the label of simulated data, and with the terms that it uses explained."""
    prose = html.unescape(re.sub(r"\(data:[^)]*\)", "", markdown))
    terms = [f"- **{term}**: {instruction(meaning)}" for term, meaning in terms_in(prose).items()]
    glossary = "\n".join(["\n\n#### Terms\n", *terms]) if terms else ""
    return (SIMULATED_LABEL if settings.simulated else "") + markdown + glossary


def markdown_chart(png: bytes, description: str) -> str:
    return f"![{text(description)}](data:image/png;base64,{base64.b64encode(png).decode()})"


def terms_in(text: str) -> dict[str, str]:
    return {term: meaning for term, meaning in TERMS.items() if re.search(rf"\b{term}\b", text, re.I)}
