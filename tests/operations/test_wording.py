import re
import tomllib

import pytest

from common.read_options import InboxFolder
from operations.wording import for_forms, for_inbox


@pytest.mark.parametrize(
    "options",
    [
        "--map rent=HEADER",
        '--map "rent=Czynsz (zł)"',
        "--attribute HEADER",
        '--ignore "old price"',
        "--set money=YEAR",
        "--date-order day-first",
        "--decimal ,",
        "--encoding utf-16",
    ],
)
def test_an_option_of_import_becomes_a_setting_that_the_inbox_takes(options):
    advice = for_inbox(f"in doubt; give {options}", "inbox.listings")
    setting = re.fullmatch(r"in doubt; give (.+) \(under \[inbox.listings\] in pricegrove.toml\)", advice)[1]
    assert InboxFolder(**tomllib.loads(setting)) != InboxFolder()


@pytest.mark.parametrize(
    ("message", "in_the_ui"),
    [
        ("run `refresh huts --replace-champion`", "run the deployment `huts refresh` with replace_champion"),
        ("run `replay 12`", "run the deployment `replay` for batch 12"),
        ("run `pricegrove release --hold 3`", "run the deployment `release hold` for hold 3"),
        ("or use --accept", "or use accept"),
        ("a--b.csv is empty", "a--b.csv is empty"),
    ],
)
def test_a_command_becomes_a_deployment_and_its_fields(message, in_the_ui):
    assert for_forms(message) == in_the_ui
