"""Inference with groups, when a probability of a missing label is estimated as 0."""

import numpy as np
import pytest

import gmmsslm as gm


@pytest.fixture(scope="module")
def fits():
    """A fit to independent rows, and a fit to three copies of each row with those as groups."""
    rng = np.random.default_rng(0)
    y = np.concatenate([rng.normal(0, 1, 300), rng.normal(5, 1, 300)])
    zm = np.repeat([1.0, 2.0], 300)
    zm[:300:3] = np.nan  # only the first class has missing labels
    independent = gm.gmmsslm(y, zm, mechanism="class")
    copied = gm.gmmsslm(
        y.repeat(3), zm.repeat(3), groups=np.arange(600).repeat(3), mechanism="class"
    )
    assert gm.coef(independent)["xi0[2]"] < -8
    return independent, copied


def test_copies_of_a_row_add_no_evidence_against_the_null_hypothesis(fits):
    independent, copied = (gm.missingness_test(fit).statistic for fit in fits)
    assert copied == pytest.approx(independent, rel=0.05)


def test_copies_of_a_row_do_not_shorten_the_interval(fits):
    independent, copied = (gm.confint(fit).loc["xi0[2]"] for fit in fits)
    assert copied["upper"] == pytest.approx(independent["upper"], abs=0.2)
    assert copied["lower"] == -np.inf


def test_the_sandwich_error_is_not_smaller_than_the_usual_one(fits):
    usual = gm.vcov(fits[0]).loc["xi0[2]", "xi0[2]"]
    assert gm.vcov(fits[0], sandwich=True).loc["xi0[2]", "xi0[2]"] >= usual
