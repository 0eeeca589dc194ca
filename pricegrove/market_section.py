"""The commented section of pricegrove.toml that declares a market."""

import json

from jinja2 import StrictUndefined, Template

from common.markets.kinds import KINDS
from pricegrove.settings_file import TEMPLATE


def market_section(name: str, kind: str) -> str:
    declared_as = KINDS[kind]

    def default(key: str) -> str:
        return f"{key} = {json.dumps(declared_as.model_fields[key].default)}"

    source = (TEMPLATE / "markets" / f"{declared_as.family}.toml").read_text(encoding="utf-8")
    template = Template(source, undefined=StrictUndefined, keep_trailing_newline=True)
    return template.render(name=name, kind=kind, default=default)
