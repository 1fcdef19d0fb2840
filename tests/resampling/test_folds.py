"""Folds, and the one loop over them."""

import numpy as np
import pandas as pd
import pytest
from designs import two_classes
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from wording import mentions

import gmmsslm as gm
from gmmsslm._estimators.named import NAMED
from gmmsslm._resampling.folds import independent_units, make_folds
from gmmsslm._results.fitted import model_columns
from gmmsslm._results.recipe import attempt_fit, fit_many
from gmmsslm.sklearn import LabelledKFold

X, Z, Y, VOTES = two_classes(200)


def test_identical_rows_of_continuous_features_share_a_fold():
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(60), 5)
    dat, clust = rng.normal(size=(60, 6))[rows], rng.integers(2, size=60)[rows]
    for groups in (None, np.arange(300) // 10):
        folds = make_folds(gm.study(dat, clust, groups=groups))[0]
        assert pd.Series(folds).groupby(rows).nunique().max() == 1
    table = gm.cross_validate(dat, clust, methods=KNeighborsClassifier(1))
    assert table.error.iloc[0] > 0.3
    assert table.error_se.iloc[0] > 0.05  # that of 60 rows, and not of 300


def test_rows_that_match_by_chance_are_dealt_apart():
    folds = make_folds(gm.study((4 * X).round(), Z))[0]
    assert np.ptp(np.bincount(folds)) <= 1


def test_ties_from_rounding_or_at_zero_are_no_copies():
    x = X.x.round(1) + 10
    at_zero = X.mul(X.index % 3 > 0, axis=0)
    for dat in (x.to_frame(), x.to_frame().assign(log=np.log(x), unit=1), at_zero):
        assert independent_units(gm.study(dat, Z)) is None


def test_fewer_groups_than_folds_make_fewer_folds():
    groups = np.arange(200) % 4
    with pytest.warns(gm.DataWarning, match=mentions(4, "groups", "folds")):
        assert gm.cross_validate(X, Z, Y, groups=groups).fits.max() == 4
    assert gm.select(X, Z, ncov=1, criterion="cv", groups=groups).table.cv.notna().all()
    assert not gm.gmmsslm(X, Z, density_weight="cv", groups=groups).density_path.failed.any()


def test_a_classifier_and_a_splitter_give_scikit_learns_predictions():
    model, splitter = make_pipeline(StandardScaler(), LogisticRegression()), KFold(4)
    result = gm.cross_validate(X, Y, methods=[model], folds=splitter, details=True)
    expected = cross_val_predict(model, X, Y, cv=splitter)
    assert result.answers.Pipeline.tolist() == expected.tolist()
    assert result.by_class.found.tolist() == pytest.approx(
        [((k == Y) & (expected == k)).sum() for k in (0, 1)]
    )

    weights = 1 + 5 * Y
    weighted = gm.cross_validate(
        X, Y, methods=LogisticRegression(), folds=splitter, weights=weights
    )
    expected = cross_val_predict(
        LogisticRegression(), X, Y, cv=splitter, params={"sample_weight": weights}
    )
    assert weighted.error.iloc[0] == pytest.approx(np.average(expected != Y, weights=weights))


def test_a_semi_supervised_classifier_gets_the_unlabelled_rows():
    model, folds = SelfTrainingClassifier(LogisticRegression()), np.arange(200) % 2
    names = {0: "a", 1: "b"}
    result = gm.cross_validate(
        X, Z.map(names), Y.map(names), methods=model, folds=folds, details=True
    )
    expected = model.fit(X[folds == 0], Z[folds == 0].fillna(-1)).predict(X[folds == 1])
    assert result.answers.iloc[:, 0][folds == 1].tolist() == [names[k] for k in expected]


def test_other_splitters():
    def fits(folds, **options):
        return gm.cross_validate(X, Z, Y, methods="lda_em", folds=folds, **options).fits.iloc[0]

    assert fits(RepeatedKFold(n_splits=3, n_repeats=2)) == 6
    assert fits(LabelledKFold(4)) == 4
    assert fits(GroupKFold(3), groups=np.arange(200) % 9) == 3
    with pytest.raises(ValueError, match=mentions("folds", "ShuffleSplit")):
        fits(ShuffleSplit())
    with pytest.raises(ValueError, match=mentions("folds", "GroupKFold")):
        fits(KFold(), groups=np.arange(200) % 9)
    with pytest.raises(ValueError, match=mentions("folds", -1)):
        fits(np.arange(200) % 3 - 1)


def test_without_true_classes_the_votes_are_the_reference_standard():
    with pytest.warns(gm.DataWarning, match=mentions("clust", "votes")):
        result = gm.cross_validate(X, votes=VOTES, ncov=1, details=True)
    contradicted = VOTES.ne(result.answers.ign, axis=0).to_numpy().mean()
    assert result.table.error.ign == pytest.approx(contradicted)


def test_results_with_other_columns_share_folds_but_other_rows_do_not():
    table = gm.cross_validate({"both": gm.lda(X, Y), "noise": gm.lda(X[["u"]], Y), "x": "majority"})
    assert table.minus_both.noise > 3 * table.minus_both_se.noise
    with pytest.raises(ValueError, match=mentions("rows", "study")):
        gm.cross_validate([gm.lda(X, Y), gm.lda(X[:150], Y[:150])])


@pytest.mark.parametrize(
    "name", [x for x, recipe in NAMED.items() if recipe.batches and x != "com"]
)
def test_a_batch_equals_separate_fits(name):
    recipe, study = NAMED[name], gm.study(X, Z)
    counts = np.random.default_rng(0).poisson(1.5, (2, 200)).astype(float)
    for attempt, own in zip(fit_many(recipe, study, counts), counts, strict=True):
        models = (attempt.model, attempt_fit(recipe, study.counted(own)).model)
        log_odds = [np.diff(model.scores(model_columns(model, study)), axis=0) for model in models]
        assert_allclose(*log_odds, atol=2e-3)
