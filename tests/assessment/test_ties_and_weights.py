import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.tree import DecisionTreeClassifier

import gmmsslm as gm


def five_point_scale(seed):
    rng = np.random.default_rng(seed)
    dat = pd.DataFrame({"score": rng.integers(1, 6, 400).astype(float)})
    return dat, pd.Series(1 * (rng.random(400) < expit(1.1 * (dat.score - 3.3))))


@pytest.mark.parametrize("method", ["LDA", "linear logistic", DecisionTreeClassifier(max_depth=3)])
@pytest.mark.parametrize("target", [{"specificity": 0.9}, {"sensitivity": 0.8}])
@pytest.mark.parametrize("seed", range(3))
def test_with_tied_scores_the_table_describes_what_predict_does(method, target, seed):
    dat, clust = five_point_scale(seed)
    result = gm.assess(dat, clust, method=method, **target)
    predicted = gm.predict(result, dat)
    assert result.by_class.sensitivity[1] == pytest.approx(predicted[clust == 1].mean(), abs=0.015)
    assert result.by_class.sensitivity[0] == pytest.approx(
        1 - predicted[clust == 0].mean(), abs=0.015
    )


def test_weights_that_are_constant_within_a_class_leave_its_interval_as_wilsons():
    rng = np.random.default_rng(0)
    clust = np.repeat([1, 0], [150, 450])
    dat = rng.normal(size=600) + 3.2 * clust
    result = gm.assess(dat, clust, method="LDA", sampling_weights=np.where(clust, 2, 20))
    table = gm.tidy(result).set_index("term")
    for term, size in [("sensitivity[1]", 150), ("specificity[1]", 450)]:
        estimate, low, high = table.loc[term, ["estimate", "low", "high"]]
        wilson = binomtest(round(estimate * size), size).proportion_ci(method="wilson")
        assert (low, high) == pytest.approx(wilson, abs=1e-6)


def test_a_threshold_that_calls_every_row_positive_has_no_optimism():
    # Only the lowest threshold is sure to find 90%, as 11 of the 100 positives have the score 0.
    score = pd.Series(np.repeat([0.0, 1, 0, 1], [11, 89, 80, 20]), name="score")
    zm = np.repeat(["ill", "well"], 100)
    dat = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200)})
    result = gm.assess(dat, zm, method=score, positive="ill", sensitivity=0.9)
    estimates = gm.tidy(result).set_index("term")["estimate"]
    assert result.threshold <= 0
    assert estimates["sensitivity[ill]"] == pytest.approx(1)
    assert estimates["specificity[ill]"] == pytest.approx(0)
