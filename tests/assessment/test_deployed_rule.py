"""The metrics of `assess` are those that `predict` then achieves on new rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from wording import says

import gmmsslm as gm


def patients(n, rng):
    """Return features, true classes, and labels that the ill lose far more often."""
    is_ill = rng.random(n) < 0.4
    dat = pd.DataFrame(rng.normal(size=(n, 2)) + np.outer(is_ill, [1.2, 0.5]), columns=["a", "b"])
    truth = pd.Series(np.where(is_ill, "cancer", "harmless"))
    return dat, truth, truth.mask(rng.random(n) < expit(-2 + 3 * is_ill))


@pytest.fixture(scope="module")
def result():
    """An assessment of a fit that models the labels as missing by class."""
    dat, truth, zm = patients(1500, np.random.default_rng(0))
    fit = gm.gmmsslm(dat, zm, mechanism="class")
    audit = truth[zm.isna()].sample(300, random_state=0)
    return gm.assess(fit, audit=audit, positive="cancer")


@pytest.mark.parametrize("rule", [{}, {"sensitivity": 0.9}, {"threshold": 0.3}], ids=str)
def test_sensitivity_and_specificity_are_those_of_predict_on_new_rows(result, rule):
    result = gm.update(result, **rule) if rule else result
    dat, truth, _ = patients(50_000, np.random.default_rng(1))
    achieved = (gm.predict(result, dat) == truth).groupby(truth).mean()

    # The standard errors are at most 0.02.
    reported = result.by_class.loc["cancer"]
    assert reported.sensitivity == pytest.approx(achieved["cancer"], abs=0.05)
    assert reported.specificity == pytest.approx(achieved["harmless"], abs=0.05)


def test_training_rule_does_better_than_new_rows_can(result):
    training = gm.update(result, rule="training")
    assert training.by_class.sensitivity["cancer"] > result.by_class.sensitivity["cancer"] + 0.1
    assert training.auc > result.auc_high
    assert says(result, "rule='training'", f"{training.error:.1%}")
