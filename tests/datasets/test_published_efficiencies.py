"""The designs of Tables 1–4 of Lyu (2023)."""

import numpy as np
import pytest

import gmmsslm as gm


@pytest.fixture(scope="module")
def published():
    return gm.datasets.load_published_efficiencies().set_index("design")


def test_each_pair_of_tables_has_54_distinct_designs(published):
    assert published.index.is_unique
    assert published["tables"].value_counts().to_dict() == {"1–2": 54, "3–4": 54}


def test_a_design_has_the_parameters_that_its_name_states(published):
    design = published.loc["λ 3, Δ 2, p 2, ξ (3, 4)"]
    assert design["xi"] == [3, 4]
    np.testing.assert_array_equal(design["mu"], [[0, 2], [0, 0]])
    np.testing.assert_array_equal(design["sigma"][:, :, 1], [[3, 0], [0, 3]])


@pytest.mark.parametrize(
    "name",
    ["λ 2, Δ 1, p 2, ξ (3, 1)", "λ 4, Δ 3, p 4, ξ (3, 4)", "unequal priors, λ (0.5, 1, 2)"],
)
def test_the_parameters_give_the_printed_proportion_of_missing_labels(published, name):
    design = published.loc[name]
    rate = gm.missing_rate(design["pi"], design["mu"], design["sigma"], design["xi"])
    assert rate == pytest.approx(design["paper_missing"], abs=0.02)
