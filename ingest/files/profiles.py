"""Recognising a known export by its headers, and the options that its profile stands in for."""

import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, TypeVar

from common.fields import Field
from common.file_profiles import FileProfile
from ingest.files.cells import keyword
from ingest.files.headers import header_keywords, open_fields
from ingest.files.layout import Layout

Profile = TypeVar("Profile", bound=FileProfile)


def shipped_profiles(package: str, model: type[Profile] = FileProfile) -> dict[str, Profile]:  # type: ignore[assignment]
    """The tables of the package's profiles.toml, by name."""
    tables: dict[str, Any] = tomllib.loads((files(package) / "profiles.toml").read_text(encoding="utf-8"))
    for name, table in tables.items():
        if base := tables.get(table.pop("based_on", None)):  # an earlier profile, whose tables it adds to
            merged = {
                key: base[key] | table[key]
                for key in ("columns", "constants")
                if key in base and key in table
            }
            tables[name] = base | table | merged
    return {name: model.model_validate(table) for name, table in tables.items()}


def recognise(headers: Sequence[str], profiles: Mapping[str, FileProfile]) -> str | None:
    """The name of the first profile that fits."""
    present = set(map(keyword, headers))
    for name, profile in profiles.items():
        found = sum(keyword(header) in present for header in profile.recognised_by)
        if found >= (profile.headers_needed or len(profile.recognised_by)):
            return name
    return None


def with_profile(
    layout: Layout, name: str, profile: FileProfile, headers: Sequence[str], fields: Sequence[Field]
) -> tuple[Layout, dict[str, str]]:
    """The layout with what the options left open, and the constants for fields that may have no column."""
    undecided = {field.name for field in open_fields(fields, layout)}
    taken = set(map(keyword, (*layout.columns.values(), *layout.ignore)))
    columns = {
        field: header
        for field, header in _profile_columns(profile, headers).items()
        if field in undecided and keyword(header) not in taken
    }
    update = {
        "profile": name,
        "columns": columns | layout.columns,
        "recodes": {
            field: cells for field, cells in profile.recodes.items() if field not in layout.constants
        },
    }
    constants = {field: value for field, value in profile.constants.items() if field in undecided}
    return layout.model_copy(update=update), constants


def _profile_columns(profile: FileProfile, headers: Sequence[str]) -> dict[str, str]:
    """By field, the header as this file spells it."""
    spelt = {header_keywords(header)[form]: header for form in (1, 0) for header in reversed(headers)}
    columns = {}
    for name, choices in profile.columns.items():
        words = map(keyword, [choices] if isinstance(choices, str) else choices)
        if header := next((spelt[word] for word in words if word in spelt), None):
            columns[name] = header
    return columns
