"""A site's robots.txt, as it applies to this program."""

import re

from protego import Protego

ROBOTS_NAME = "pricegrove"
_GROUP_NAME = re.compile(r"^([ \t]*user[- ]?agent(?:[ \t]*:|[ \t])[ \t]*)([^#\r\n]*)", re.I | re.M)
_OUR_NAME = re.compile(rf"\*?{ROBOTS_NAME}(?![a-z_-])", re.I)


def read_robots(text: str) -> Protego:
    """A group is ours if its product token is our name, whatever version follows (RFC 9309, 2.2.1)."""
    return Protego.parse(_GROUP_NAME.sub(_plainly_named, "\n".join(text.splitlines())))


def _plainly_named(line: re.Match[str]) -> str:
    # Protego compares by prefix, which would make `price` ours and `pricegrove/0.1` somebody else's.
    field, name = line[1], line[2].strip()
    if _OUR_NAME.match(name):
        return field + ROBOTS_NAME
    return field + (name if name in ("*", "") else "another-crawler")
