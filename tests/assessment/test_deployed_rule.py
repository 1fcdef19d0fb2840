"""The metrics of `assess` are those that `predict` then achieves on new rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from wording import says, sentences_with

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


@pytest.mark.parametrize(
    ("decision", "words"),
    [
        ({"threshold": 0.6}, "same threshold"),
        ({"specificity": 0.9}, "same threshold"),
        ({"costs": [[0, 4], [1, 0]]}, "same costs"),
    ],
    ids=str,
)
def test_the_other_rules_error_is_at_the_same_threshold_or_costs(result, decision, words):
    deployed = gm.update(result, **decision)
    kept = decision if "costs" in decision else {"threshold": deployed.threshold}
    training = gm.update(result, rule="training", **kept)
    assert sentences_with(deployed, words, f"{training.error:.1%}")
    assert sentences_with(training, words, f"{gm.update(result, **kept).error:.1%}")
    assert not says(deployed, "predict(fit)")
    assert says(deployed, "threshold again") == ("specificity" in decision)
