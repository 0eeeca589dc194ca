import pandas as pd
import pytest

from modeling.reports.dwellings.comparables import differences, not_drawn, remarks


def comparables(types, lats=(1, 2, 3, 4, 5)):
    attributes = [{"use_type": name} for name in types]
    return pd.DataFrame(
        {"attributes": attributes, "lat": lats, "lon": 0, "is_coarse": False, "building_id": None}
    )


def test_comparables_of_another_type_of_home_are_counted():
    assert remarks({"use_type": "house"}, comparables(["house"] * 5)) == []
    assert remarks({"use_type": "house"}, comparables(["house"] + ["townhouse"] * 4)) == [
        "This home's use type is house, but 4 of the 5 comparables are townhouse."
    ]


def test_their_types_are_listed_where_the_subject_s_is_not_given():
    [remark] = remarks({}, comparables(["house"] + ["townhouse"] * 4))
    assert remark.endswith("was not given. The comparables have townhouse (4), house (1).")


def test_comparables_from_few_spots_are_named_so():
    [remark] = remarks({"use_type": "flat"}, comparables(["flat"] * 5, [1, 1, 1, 2, 2]))
    assert "only 2 spots" in remark


def test_only_attributes_that_differ_are_named():
    found = differences(
        {"lift": True, "year_built": 1960, "pool": False}, {"lift": False, "year_built": 1960}
    )
    assert list(found.values()) == ["lift no", "pool not stated"]


def test_a_registers_abbreviations_are_spelt_out():
    found = differences({"wfnt": 1, "bldg_grade": 9}, {"wfnt": 0, "bldg_grade": 7})
    assert list(found.values()) == ["waterfront 0", "building grade 7"]


@pytest.mark.parametrize(
    ("is_coarse", "theirs", "said"),
    [
        (False, [True, True, True], "No map shows the comparables, since they are placed only by a postcode"),
        (
            True,
            [False, False, True],
            "No map shows the comparables beside this home, since it is placed only",
        ),
        (False, [False, True, True], "Comparables 2 and 3 are not on the map"),
        (False, [True, False, False], "Comparable 1 is not on the map"),
    ],
)
def test_comparables_that_cannot_be_drawn_are_named(is_coarse, theirs, said):
    assert not_drawn(is_coarse, pd.DataFrame({"rank": [1, 2, 3], "is_coarse": theirs})).startswith(said)
