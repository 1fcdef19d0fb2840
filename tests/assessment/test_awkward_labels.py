"""Resampling where labels are few, or hardly any is missing."""

import numpy as np
import pytest
from designs import simulate
from wording import mentions

import gmmsslm as gm

DAT, ZM, CLUST = simulate(400)


@pytest.fixture(scope="module")
def fit():
    return gm.gmmsslm(DAT, ZM)


def test_cross_validation_scores_the_rows_whose_class_is_known(fit):
    audit = CLUST[gm.choose_rows(fit, 30)]
    with pytest.warns(gm.DataWarning, match=mentions(ZM.count() + 30, "assess")):
        assert gm.cross_validate(DAT, ZM, audit).failed.sum() == 0


def test_the_default_method_serves_with_one_missing_label_or_none():
    one_missing = CLUST.mask(np.arange(400) == 0)
    complete, nearly = (gm.assess(DAT, x, prior=1) for x in (CLUST, one_missing))
    assert complete.error == complete.labelled_error == pytest.approx(nearly.error, abs=0.03)


def test_a_fold_without_a_class_fails_alone():
    one_label = ZM.mask((ZM == 2) & ((ZM == 2).cumsum() > 1))
    with pytest.warns(gm.ConvergenceWarning, match=mentions("'labelled'", 1, 5)):
        assert gm.assess(DAT, one_label, method="labelled", ncov=1).failed == 1
