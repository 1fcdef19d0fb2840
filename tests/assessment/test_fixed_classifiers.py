"""Every form of classifier that `assess` takes as ``method`` or as ``against``."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from wording import mentions, says

import gmmsslm as gm

INDEX = pd.Index([f"patient {i}" for i in range(90)])
IS_ILL = pd.Series(np.arange(90) % 3 == 0, INDEX)
SCORE = (np.random.default_rng(0).normal(size=90) + 1.5 * IS_ILL).rename("marker")
DAT = SCORE.to_frame("x")
TRUTH = IS_ILL.map({True: "cancer", False: "harmless"})
RISK = expit(SCORE - 1)


@pytest.fixture(params=["method", "against"])
def metrics_of(request):
    """Gives the metrics of a classifier, in either of the two roles."""

    def metrics(classifier, cut=None, truth=TRUTH, positive="cancer"):
        roles = {"method": classifier, "threshold": cut}
        if request.param == "against":
            roles = {"method": truth, "against": classifier, "against_threshold": cut}
        table = gm.tidy(gm.assess(DAT, truth, positive=positive, **roles))
        table.index = table.term.str.removesuffix(f"[{positive}]")
        return table["estimate" if request.param == "method" else "against"]

    return metrics


def assert_predicts(metrics, is_called_ill):
    """Check the sensitivity and the specificity against a count."""
    assert metrics.sensitivity == pytest.approx(is_called_ill[IS_ILL].mean())
    assert metrics.specificity == pytest.approx(1 - is_called_ill[~IS_ILL].mean())


def test_a_score_is_never_flipped(metrics_of):
    metrics = metrics_of(-SCORE)
    assert metrics.auc == pytest.approx(roc_auc_score(IS_ILL, -SCORE))
    assert metrics.auc < 0.5
    assert metrics[["error", "sensitivity", "brier", "calibration_slope"]].isna().all()


@pytest.mark.parametrize(
    ("classifier", "cut"),
    [
        (SCORE, 1),
        (SCORE >= 1, None),
        ((SCORE >= 1).map({True: "cancer", False: "harmless"}), None),
        (pd.DataFrame({"harmless": 1 - RISK, "cancer": RISK}), None),
        (pd.DataFrame({"harmless": 1 - RISK}), 0.5),
        (pd.cut(SCORE, [-9, 0, 1, 9], labels=["low", "medium", "high"]), 2),
        (pd.cut(SCORE, [-9, 0, 1, 2, 9], labels=[2, 3, 4, 5]), 4),
    ],
    ids=["score", "truth values", "classes", "table", "one column", "grades", "numbered grades"],
)
def test_each_form_is_paired_with_the_rows_by_its_index(metrics_of, classifier, cut):
    assert_predicts(metrics_of(classifier.sample(frac=1, random_state=0), cut), SCORE >= 1)


def test_true_means_positive_when_the_positive_class_is_zero(metrics_of):
    assert_predicts(metrics_of(SCORE >= 1, truth=1 - IS_ILL, positive=0), SCORE >= 1)


def test_a_chosen_threshold_does_not_depend_on_the_units():
    usual = gm.assess(DAT, IS_ILL, method=SCORE, threshold="youden")
    tiny = gm.assess(DAT, IS_ILL, method=SCORE * 1e-14, threshold="youden")
    assert tiny.threshold * 1e14 == pytest.approx(usual.threshold)


def test_default_column_names_are_not_taken_for_other_classes(metrics_of):
    table = pd.DataFrame(np.column_stack([1 - RISK, RISK]), INDEX)
    with pytest.raises(ValueError, match=mentions("columns", "each of the classes")):
        metrics_of(table, truth=1 + IS_ILL, positive=2)
    with pytest.raises(ValueError, match=mentions("columns", "each of the classes")):
        metrics_of(pd.DataFrame(RISK.to_numpy(), INDEX), truth=1 * IS_ILL, positive=1)
    named = table.set_axis([1, 2], axis=1)
    assert_predicts(metrics_of(named, truth=1 + IS_ILL, positive=2), SCORE >= 1)


@pytest.mark.parametrize("classifier", [SCORE, TRUTH, RISK.to_frame("cancer")])
def test_missing_predictions_are_refused(metrics_of, classifier):
    with pytest.raises(ValueError, match=mentions("missing", "'patient 7'")):
        metrics_of(classifier.drop("patient 7").reindex(INDEX))


def test_a_frozen_model_is_applied_as_it_is(metrics_of):
    # It is trained on the wrong classes, which any refitting would put right.
    model = LogisticRegression().fit(DAT, (~IS_ILL).map({True: "cancer", False: "harmless"}))
    risk = model.predict_proba(DAT)[:, 0]
    metrics = metrics_of(FrozenEstimator(model))
    assert_predicts(metrics, risk > 0.5)
    assert metrics.auc == pytest.approx(roc_auc_score(IS_ILL, risk))
    assert metrics.brier == pytest.approx(brier_score_loss(IS_ILL, risk))


def test_a_trained_model_is_refitted_and_the_printout_says_so():
    model = LogisticRegression().fit(-DAT, TRUTH)
    result = gm.assess(DAT, TRUTH, method=model, against=LogisticRegression(), positive="cancer")
    assert gm.tidy(result).set_index("term").difference["auc"] == 0
    assert says(result, "refitted", "FrozenEstimator")


def test_against_threshold_replaces_the_target_for_the_comparator_only():
    shared = gm.assess(DAT, IS_ILL, method=SCORE, against=SCORE + 10, sensitivity=0.8)
    assert shared.against_threshold == pytest.approx(shared.threshold + 10)
    own = gm.update(shared, against_threshold=11)
    assert (own.threshold, own.against_threshold) == (shared.threshold, 11)
    with pytest.raises(ValueError, match=mentions("against_threshold", "scores")):
        gm.assess(DAT, IS_ILL, method=SCORE, against=SCORE > 1, against_threshold=0.5)
