"""The one list of protected traits. No published model uses them, and no import keeps them.

Zone columns, accessibility variables, scenario terms, the headers of files and the values in their cells
are all judged by this list.
"""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Trait:
    """Each list is a regular expression that is matched against whole words in lower case."""

    name: str
    # Words that name the trait itself, such as "ethnicity", and the census codes of its counts.
    topics: str = ""
    # Words that name people who have it, such as "hispanic". These also count in a cell's value.
    groups: str = ""
    # Words that name it only when they describe people: a building has an age, and a door may be white.
    of_people: str = ""


TRAITS = (
    Trait(
        "race or ethnicity",
        topics=r"races?|\w*racial|multirace|ethnic\w*|minorit\w+|ancestry|caste|hisp|afam|non ?wh\w*|nh[wba]|"
        r"aian|nhpi|nhopi|aapi|bipoc|[bc]0[2-4]0\d\d|[bc]\d{5}[a-i]|c[rt]0\d",
        groups="hispanics?|latin[oaxe]s?|asians?|african americans?|caucasians?|native americans?|"
        "american indians?|pacific islanders?",
        of_people=r"blacks?|whites?|blk|wht|asn|hsp|poc|afric\w*|indigenous|indians?|natives?|hawaiians?|"
        "islanders?",
    ),
    Trait(
        "religion",
        topics=r"religio\w+",
        groups="muslims?|christians?|jewish|hindus?|catholics?|buddhists?|sikhs?",
    ),
    Trait(
        "national origin",
        topics="nationality|citizenship|national origin|country of birth|foreign born|[bc]050\\d\\d",
        groups=r"immigra\w+|foreigners?",
        of_people="foreign",
    ),
    Trait(
        "sex",
        topics=r"gender|sex|sexual|cs0\d",
        groups="(?:fe)?males?|wom[ae]n|men|girls?|boys?|gay|lesbian|lgbtq?",
    ),
    Trait(
        "age",
        topics=r"birth|dob|elderly|ca0\d|[bc]0100[12]|[bc]25007",
        of_people=r"age[ds]?|seniors?|retire\w*|youth|(?:over|under) ?(?:18|6[025])|6[025] ?plus",
    ),
    Trait(
        "family status",
        topics=r"marital|familial|family status|pregnancy|[bc](?:090|120)\d\d|[bc]1100[3-5]",
        groups="married|divorced|widowed|pregnant|bachelors|no (?:kids|children)",
        of_people="child|children|kids|singles|families|family (?:hh|households)|(?:single|lone) parents?",
    ),
    Trait("disability", topics=r"disab(?:led|ilit\w+)(?! access| feature| parking)|[bc]181\d\d"),
)

PEOPLE = (
    "tenants?|buyers?|sellers?|owners?|residents?|occupants?|applicants?|householders?|landlords?|renters?"
)
_SHARES = "pct|percent|share|pop|population|prop|frac"
_AGE_OF_A_THING = r"\b(?:building|bldg|house|home|housing|prop|property|dwelling|structure|unit)s? age\b"


def _any_word(alternatives: str) -> re.Pattern[str]:
    """A digit may follow a word, as in `hisp2010`."""
    return re.compile(rf"(?<![a-z])(?:{alternatives or '(?!)'})(?![a-z])")


_GROUP = _any_word("|".join(trait.groups for trait in TRAITS if trait.groups))
_DESCRIBES_PEOPLE = _any_word(f"{PEOPLE}|{_SHARES}")


def protected_trait(name: str, counts_people: bool = False) -> str | None:
    """The trait that a column or variable of this name holds, or None.

    Pass `counts_people` for a zone's column, which describes residents unless it says otherwise.
    """
    words = re.sub(_AGE_OF_A_THING, "", _words(name))
    # A header of one such word, such as `black`, counts people. But a building has an age, and a water
    # right may be senior.
    is_alone = " " not in words and words not in ("age", "senior")
    of_people = counts_people or is_alone or _DESCRIBES_PEOPLE.search(words)
    for trait in TRAITS:
        lists = (trait.topics, trait.groups, trait.of_people if of_people else "")
        if _any_word("|".join(filter(None, lists))).search(words):
            return trait.name
    return None


def names_a_protected_group(value: str) -> bool:
    """Whether a cell's value, such as `Hispanic` or `no kids`, names people by a protected trait."""
    return bool(_GROUP.search(value.lower()))


def _words(name: str) -> str:
    """`pctBlack`, `PCT_BLACK` and `pctblack` all become `pct black`."""
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    counting = "pct|percent|perc|share|population|pop|prop|frac|total|tot|num|median|med|nh|non|hh"
    words = re.sub(rf"\b({counting})(?=[a-z]{{3}})(?!ulation|ent|erty|al\b|ian\b|ber\b)", r"\1 ", words)
    return re.sub(r"(?<=[a-z]{3})(pct|share|pop|alone|hh)\b", r" \1", words)
