import pytest

from features.indicators.names import indicator_name


@pytest.mark.parametrize(
    ("indicator", "name"),
    [
        ("rain_mm_80109", "Rain at station 80109 (mm)"),
        ("storage_sp_o10334", "Storage at station SP O10334"),
        ("swe_12345", "Water in the snowpack at station 12345"),
        ("rain_2024", "Rain 2024"),
        ("storage_pct", "Storage percent"),
    ],
)
def test_a_series_is_named_in_plain_words(indicator, name):
    assert indicator_name(indicator) == name
