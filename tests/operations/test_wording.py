import pickle
import re
import shlex
import tomllib

import pytest

from common.errors import PricegroveError
from common.read_options import InboxFolder
from common.remedies import Command, Option, Parameter, worded_by
from operations.wording import for_forms, for_inbox


@pytest.mark.parametrize(
    "option",
    [
        ("map", "rent=HEADER"),
        ("map", 'rent=Czynsz "netto" (zł)'),
        ("attribute", "HEADER"),
        ("ignore", "old price"),
        ("set", "money=YEAR"),
        ("date-order", "day-first"),
        ("decimal", ","),
        ("encoding", "utf-16"),
    ],
)
def test_an_option_of_import_becomes_a_setting_that_the_inbox_takes(option):
    advice = for_inbox(Option(*option), "inbox.listings")
    setting = re.fullmatch(r"(.+) \(under \[inbox.listings\] in pricegrove.toml\)", advice)[1]
    assert InboxFolder(**tomllib.loads(setting)) != InboxFolder()


def test_a_header_in_a_typed_option_stays_one_word_of_the_shell():
    header = 'owner\'s "net" price'
    assert shlex.split(str(Option("ignore", header))) == ["--ignore", header]


@pytest.mark.parametrize(
    ("remedy", "typed", "in_the_ui"),
    [
        (
            Command("refresh", "huts", Parameter("replace_champion")),
            "`pricegrove refresh huts --replace-champion`",
            "the deployment `huts refresh` with replace_champion",
        ),
        (Command("retract", 12), "`pricegrove retract batch 12`", "the deployment `retract` for batch 12"),
        (Command("resume", "huts"), "`pricegrove resume huts`", "the deployment `resume` for huts"),
        (Parameter("accept"), "--accept", "accept"),
    ],
)
def test_an_error_from_another_process_is_worded_for_whoever_reads_it(remedy, typed, in_the_ui):
    error = pickle.loads(pickle.dumps(PricegroveError("a --full.csv failed; use ", remedy)))
    with worded_by(for_forms):
        assert str(error) == f"a --full.csv failed; use {in_the_ui}"
    assert str(error) == f"a --full.csv failed; use {typed}"
