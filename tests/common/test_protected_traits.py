import pytest

from common.protected_traits import names_a_protected_group, protected_trait


@pytest.mark.parametrize(
    ("column", "trait"),
    [
        *(
            (name, "race or ethnicity")
            for name in ("pop_black", "PCTBLACK", "whitepop", "nhwhite", "hisp2010")
        ),
        *(
            (name, "race or ethnicity")
            for name in ("Hispanic or Latino", "B02001_003E", "B19013B_001E", "CR02")
        ),
        *((name, "age") for name in ("elderly_hh_500_walk", "median_age", "Seniors", "pop_over65", "CA01")),
        *((name, "family status") for name in ("children_1500_walk", "singles", "family_households")),
        ("totalFemale", "sex"),
        ("foreign_born", "national origin"),
        ("pop_with_disability", "disability"),
    ],
)
def test_a_zones_count_of_a_protected_trait_is_known_by_its_name(column, trait):
    assert protected_trait(column, counts_people=True) == trait


@pytest.mark.parametrize(
    "column",
    [
        *("jobs", "pop", "population", "households", "rich", "units", "terraces", "acreage", "average_wage"),
        *("single_family_units", "median_building_age", "apartments", "amenities", "B25001_001E", "C000"),
    ],
)
def test_other_counts_are_not_protected(column):
    assert protected_trait(column, counts_people=True) is None


@pytest.mark.parametrize("header", ["tenant_age", "BuyerRace", "pct black", "children", "Marital Status"])
def test_a_header_about_people_is_protected(header):
    assert protected_trait(header)


@pytest.mark.parametrize(
    "header",
    ["age", "building age", "property_age", "white goods", "family room", "disabled access", "kids pool"],
)
def test_the_same_words_about_a_home_are_not(header):
    assert protected_trait(header) is None


def test_a_value_names_a_group_only_in_so_many_words():
    values = ["Hispanic", "No kids", "women only", "white kitchen", "basement", "bachelor"]
    assert list(map(names_a_protected_group, values)) == [True, True, True, False, False, False]
