import re
import tomllib

import pytest

from common.markets.kinds import KINDS
from operations.settings import Settings
from pricegrove.market_section import market_section


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_section_is_valid_with_its_commented_settings_switched_on(kind):
    section = re.sub(r"^# ([\w.]+ = )", r"\1", market_section("mine", kind), flags=re.MULTILINE)
    declared = Settings.model_validate(tomllib.loads(section)).declaration("mine")
    assert "holdout_days" in declared.model_fields_set
    assert declared.holdout_days == KINDS[kind](name="mine").holdout_days
