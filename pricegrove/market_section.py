"""The commented section of pricegrove.toml that declares a market."""

import json

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from common.markets.kinds import KINDS
from pricegrove.settings_file import TEMPLATE


def market_section(name: str, kind: str) -> str:
    declared_as = KINDS[kind]

    def default(key: str) -> str:
        return f"{key} = {json.dumps(declared_as.model_fields[key].default)}"

    loader = FileSystemLoader(TEMPLATE / "markets")
    jinja = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    template = jinja.get_template(f"{declared_as.family}.toml")
    return template.render(name=name, kind=kind, observations=declared_as.observations, default=default)
