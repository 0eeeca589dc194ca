"""Artifacts for the Prefect UI, in which outside text stays text."""

import base64
import html
import re
from collections.abc import Iterable, Sequence

from prefect.artifacts import create_markdown_artifact
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter
from prefect.client.schemas.objects import Artifact
from prefect.client.schemas.sorting import ArtifactSort
from slugify import slugify

from flows.context import current
from flows.settings import Settings
from flows.wording import terms_in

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


def publish_markdown(key: str, markdown: str, description: str) -> None:
    page = finished_page(markdown, current().settings)
    create_markdown_artifact(page, key=slugify(key), description=text(description))


def latest_artifact(client: SyncPrefectClient, key: str, tag: str | None = None) -> Artifact | None:
    """With a workspace's `tag`, only from its runs: others on the server use the same keys."""
    found = client.read_artifacts(
        artifact_filter=ArtifactFilter.model_validate({"key": {"any_": [slugify(key)]}}),
        flow_run_filter=FlowRunFilter.model_validate({"tags": {"all_": [tag]}}) if tag else None,
        sort=ArtifactSort.CREATED_DESC,
        limit=1,
    )
    return found[0] if found else None


def artifact_path(artifact_id: object) -> str:
    """Without /v2 the address opens Prefect's former UI."""
    return f"/v2/artifacts/artifact/{artifact_id}"


def markdown_chart(png: bytes, description: str) -> str:
    return f"![{text(description)}](data:image/png;base64,{base64.b64encode(png).decode()})"


def publish_chart(key: str, png: bytes, description: str) -> None:
    # An image artifact would print its whole data: address under the picture.
    publish_markdown(key, markdown_chart(png, description), description)
