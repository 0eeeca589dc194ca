"""Messages as they should read in the UI, which has forms and settings where a terminal has options."""

import json
import re

_PAIR = re.compile(r'--(map|set) (?:(\w+)=([\w|-]+)|"(\w+)=([^"]+)")')
_LISTED = re.compile(r'--(attribute|ignore) (?:(HEADER)|"([^"]+)")')
_VALUED = re.compile(r"--(date-order) (\w+-first)|--(decimal) ([.,])|--(encoding) ([\w-]*\w)")
_BARE = re.compile(r"--(map|set|date-order|decimal|encoding|sheet|source|attribute|ignore)\b")
_INBOX_KEYS = {"map": "columns", "set": "constants", "attribute": "attributes", "date-order": "date_order"}
_COMMAND = re.compile(r"`(?:pricegrove )?(refresh|resume|rollback|pin|release|replay|retract) ([^`]+)`")
_SWITCH = re.compile(r"--(accept-move|replace-champion|retrain|accept|full|reparse|holdout-from|as-of)\b")


def for_inbox(message: str, table: str) -> str:
    """Options of `import` become keys of the inbox folder's `table` in the settings."""

    def valued(found: re.Match[str]) -> str:
        option, value = filter(None, found.groups())
        return f"{_key(option)} = {_quoted(value)}"

    def paired(found: re.Match[str]) -> str:
        option, name, value = filter(None, found.groups())
        return f"{_key(option)}.{name} = {_quoted(value)}"

    def listed(found: re.Match[str]) -> str:
        option, value = filter(None, found.groups())
        return f"{_key(option)} = [{_quoted(value)}]"

    reworded = _LISTED.sub(listed, _PAIR.sub(paired, message))
    reworded = _BARE.sub(lambda found: _key(found[1]), _VALUED.sub(valued, reworded))
    if reworded != message:
        reworded += f" (under [{table}] in pricegrove.toml)"
    if "--replace" in reworded:
        reworded += " (the inbox replaces nothing: that takes the command `pricegrove import`)"
    return for_forms(re.sub(r"(and give|with) --market", "by way of its inbox folder", reworded))


def for_forms(message: str) -> str:
    """Commands become deployments, and their switches the fields of a form."""
    return _SWITCH.sub(lambda found: found[1].replace("-", "_"), _COMMAND.sub(_deployment, message))


def _quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _key(option: str) -> str:
    return _INBOX_KEYS.get(option, option)


def _deployment(command: re.Match[str]) -> str:
    name, given = command[1], command[2]
    if name == "refresh":
        market, _, switches = given.partition(" ")
        return f"the deployment `{market} refresh`" + (f" with {switches}" if switches else "")
    if given.startswith("--hold "):
        name, given = "release hold", given.removeprefix("--")
    return f"the deployment `{name}` for {'batch ' if given.isdigit() else ''}{given}"
