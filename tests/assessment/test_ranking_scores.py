"""A classifier with a decision function, but no probabilities."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC
from wording import mentions, says

import gmmsslm as gm

FOLD = np.arange(150) % 3


def rows_of(g):
    rng = np.random.default_rng(0)
    codes = rng.integers(g, size=150)
    dat = pd.DataFrame(rng.normal(size=(150, 2)) + np.outer(codes, [1.5, 0]), columns=["x", "u"])
    return dat, pd.Series(np.array(["a", "b", "c"])[codes])


def held_out_decisions(dat, y):
    return cross_val_predict(SVC(), dat, y, cv=PredefinedSplit(FOLD), method="decision_function")


@pytest.fixture(scope="module")
def assessed():
    return gm.assess(*rows_of(2), method=SVC(), against="LDA", folds=FOLD)


def test_the_auc_and_the_roc_curve_are_those_of_the_decision_function(assessed):
    dat, y = rows_of(2)
    expected = roc_auc_score(y, held_out_decisions(dat, y))
    assert assessed.auc == pytest.approx(expected)
    x, height = gm.plot_roc(assessed).lines[1].get_data()
    assert np.diff(x) @ (height[1:] + height[:-1]) / 2 == pytest.approx(expected)

    lda = gm.assess(dat, y, method="LDA", against=SVC(), folds=FOLD)
    table = gm.tidy(lda).set_index("term")
    assert table.difference["auc"] == pytest.approx(lda.auc - expected)
    assert np.isnan(table.difference["brier"])


def test_three_classes_are_each_ranked_against_the_rest():
    dat, y = rows_of(3)
    decisions = held_out_decisions(dat, y)
    expected = np.mean([roc_auc_score(y == name, decisions[:, k]) for k, name in enumerate("abc")])
    assert gm.assess(dat, y, method=SVC(), folds=FOLD).auc == pytest.approx(expected)


def test_scores_of_pairs_of_classes_are_not_taken_for_scores_of_classes():
    with pytest.raises(ValueError, match=mentions("decision_function_shape", "ovr")):
        gm.assess(*rows_of(3), method=lambda *rows: SVC(decision_function_shape="ovo").fit(*rows))


def test_what_needs_probabilities_is_absent(assessed):
    assert np.isnan(gm.tidy(assessed).set_index("term").estimate["brier"])
    assert assessed.calibration.empty
    assert assessed.probabilities.isna().all(axis=None)
    assert says(assessed, "SVC", "no Brier score")
    dat, y = rows_of(2)
    assert gm.predict(assessed, dat).tolist() == SVC().fit(dat, y).predict(dat).tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda result, dat: gm.plot_calibration(result),
        lambda result, dat: gm.update(result, threshold=0.3, positive="b"),
        lambda result, dat: gm.update(result, sensitivity=0.9, positive="b"),
        lambda result, dat: gm.update(result, costs=[[0, 1], [5, 0]]),
        lambda result, dat: gm.predict(result, dat, "prob"),
        lambda result, dat: gm.predict(result, dat, "set"),
        lambda result, dat: gm.predict(result, dat, costs=[[0, 1], [5, 0]]),
        lambda result, dat: gm.predict(result, dat, prevalence=[0.9, 0.1]),
        lambda result, dat: gm.autofit(*rows_of(2), candidates=[SVC()]),
    ],
)
def test_what_needs_probabilities_is_refused(assessed, call):
    with pytest.raises(ValueError, match=mentions("probabilities")):
        call(assessed, rows_of(2)[0])


@pytest.mark.parametrize("threshold", [0.99962, 0.3, 12345])
def test_a_printed_threshold_can_be_typed_back(threshold):
    scores = np.linspace(0, 2 * threshold, 20)
    result = gm.assess(np.sin(scores), np.arange(20) % 2, method=scores, threshold=threshold)
    assert f"at least {threshold}" in " ".join(str(result).split())
