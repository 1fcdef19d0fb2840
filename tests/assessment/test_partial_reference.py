"""Cross-validation when the true class of some rows is unknown."""

import numpy as np
import pandas as pd
import pytest
from wording import mentions

import gmmsslm as gm

RNG = np.random.default_rng(0)
IS_ILL = RNG.random(200) < 0.3
X = pd.DataFrame(RNG.normal(size=(200, 2)) + np.outer(IS_ILL, [4, 0]), columns=["x", "u"])
Y = pd.Series(np.where(IS_ILL, "ill", "well"))
IS_ASKED = RNG.random(200) < 0.5
POSITIVES = Y.where(IS_ILL & IS_ASKED)
CLASSES = ["ill", "well"]
VERIFIED = Y[POSITIVES.isna()][:30]


@pytest.fixture(scope="module")
def fit():
    return gm.gmmsslm(X, POSITIVES, classes=CLASSES, ncov=1)


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: gm.cross_validate(X, POSITIVES, classes=CLASSES),
        lambda fit: gm.cross_validate(X, POSITIVES, VERIFIED, classes=CLASSES),
        lambda fit: gm.cross_validate(X, POSITIVES, late=VERIFIED, classes=CLASSES),
        lambda fit: gm.cross_validate([fit, "majority"]),
        gm.drop1,
    ],
)
def test_positive_labels_alone_cannot_score_a_method(fit, call):
    with pytest.raises(ValueError, match=mentions("'well'", "assess")):
        call(fit)


def test_true_classes_or_an_audit_can(fit):
    table = gm.cross_validate([fit, "majority"], clust=Y)
    assert table.error["majority"] == pytest.approx((~IS_ILL).mean())
    without_u = gm.update(fit, dat=X[["x"]])
    result = gm.assess(fit, audit=VERIFIED, against=without_u, folds=2)
    assert result.low <= table.error.iloc[0] <= result.high


def test_the_complete_fit_is_a_default_only_if_every_class_is_known():
    zm = Y.where(IS_ASKED)
    with pytest.warns(gm.DataWarning, match=mentions("clust", "incomplete")):
        assert "com" not in gm.cross_validate(X, zm, Y[zm.isna()][:30], folds=2).index
    table = gm.cross_validate(X, zm, Y[zm.isna()], folds=2)
    pd.testing.assert_frame_equal(table, gm.cross_validate(X, zm, Y, folds=2))
    assert "com" in table.index
