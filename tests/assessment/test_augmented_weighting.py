"""The design-based estimator, against a case worked by hand and against R's survey package."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from wording import mentions

import gmmsslm as gm
from gmmsslm._assessment.metrics import ALL_CLASSES

TESTS = Path(__file__).parents[1]


class AtLeastThree(ClassifierMixin, BaseEstimator):
    """Predicts class 1 where the feature is 3 or more, whatever it was trained on."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[1 * (np.asarray(X)[:, 0] >= 3)]


def assessed(feature, labels, audit):
    features = pd.DataFrame({"x": feature})
    return gm.assess(features, labels, method=AtLeastThree(), audit=audit, estimator="aipw")


def test_a_case_worked_by_hand():
    # Of 20 labels, those of the rows 0, 1 and 10 differ from the prediction.
    labels = np.repeat([0, 1], 10)
    feature = np.array([5, 4, *np.linspace(0, 2, 9), *np.linspace(4, 6, 9)])
    # Five rows are audited, with π = 1/4. Row 0 is an error, as its label says. Row 2 is an error
    # that its label hides. The other three are right.
    audit = pd.DataFrame({"row": [0, 2, 3, 12, 13], "verified": [0, 1, 0, 1, 1]})
    result = assessed(feature, labels, audit.assign(probability=0.25))

    assert result.error == pytest.approx((3 + 4 * 1) / 20)
    sampling_rows = 4 * (2 * 0.65**2 + 3 * 0.35**2) / 20**2
    # The weighted residuals are 4/20 and four times 0, with the mean 0.04.
    auditing = 5 / 4 * (1 - 0.25) * (0.16**2 + 4 * 0.04**2)
    standard_error = result._table.std_error["error", ALL_CLASSES]
    assert standard_error == pytest.approx(np.sqrt(sampling_rows + auditing))
    # There are 10 + 4 positives, of which 9 are predicted, and 11 predicted positives.
    assert result.by_class.sensitivity[1] == pytest.approx(9 / 14)
    assert result.by_class.ppv[1] == pytest.approx(9 / 11)


@pytest.mark.parametrize("strata", ["cells", "predicted"])
def test_a_two_phase_sample_agrees_with_the_survey_package(strata):
    table = pd.read_csv(TESTS.parent / "data" / "haberman.csv")
    truth = 1 * (table["class"] == 2)
    labels = truth.mask(table.index % 7 == 0, 1 - truth)
    predicted = 1 * (table.nodes >= 3)
    is_drawn = table.index % (4 - 2 * predicted) == 0
    stratum = 2 * predicted + labels if strata == "cells" else predicted
    probability = is_drawn.groupby(stratum).transform("mean")
    audit = pd.DataFrame({"verified": truth, "probability": probability, "stratum": stratum})
    metrics = assessed(table.nodes, labels, audit[is_drawn])._table

    golden = pd.read_csv(TESTS / "golden" / "two_phase.csv")
    golden = golden[golden.strata == strata]
    keys = {"error": ("error", ALL_CLASSES), "prevalence": ("share", 1)}
    ours = metrics.loc[[keys.get(name, (name, 1)) for name in golden.metric]]
    np.testing.assert_allclose(ours.estimate, golden.estimate, rtol=1e-10)
    # survey's variance of phase 1 has the divisor n − 1 = 305, where ours has n.
    np.testing.assert_allclose(ours.std_error, golden.se, rtol=1 / 305)


def test_finding_no_wrong_label_counts_for_the_audited_rows_only():
    feature = np.linspace(0, 6, 400)
    labels = pd.Series(1 * (feature + np.sin(np.arange(400)) > 3))
    metrics = gm.tidy(assessed(feature, labels, labels[::10])).set_index("term")
    assert metrics.high["wrong_labels"] == pytest.approx(1.96**2 / (40 + 1.96**2), abs=1e-4)


@pytest.fixture(scope="module")
def partly_labelled():
    rng = np.random.default_rng(0)
    truth = pd.Series(rng.integers(2, size=200))
    features = pd.DataFrame({"x": rng.normal(1.5 * truth), "u": rng.normal(size=200)})
    return gm.autofit(features, truth.where(truth.index < 80)), truth


@pytest.mark.parametrize("n_late", [0, 20])
def test_unlabelled_rows_start_from_their_held_out_probabilities(n_late, partly_labelled):
    auto, truth = partly_labelled
    sheet = gm.audit_sheet(auto, 30)
    sheet["verified"] = truth[sheet.row].to_numpy()
    is_known = truth.index < 80
    if n_late:
        late = gm.audit_sheet(auto, n_late, after=sheet).row
        auto = gm.update(auto, late=truth[late])
        is_known[late] = True
    result = gm.assess(auto, audit=sheet, estimator="aipw", rule="training")

    working = result.probabilities.iloc[:, 1]
    residual = (truth - working)[sheet.row].mean()
    positives = truth[is_known].sum() + (working[~is_known] + residual).sum()
    assert result.by_class.share.iloc[1] == pytest.approx(positives / 200)


def test_unlabelled_rows_need_an_audit(partly_labelled):
    auto, truth = partly_labelled
    result = gm.assess(auto, audit=truth[10:40])
    with pytest.raises(ValueError, match=mentions("aipw", "audit", "unlabelled")):
        gm.update(result, estimator="aipw")
