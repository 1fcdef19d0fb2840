import numpy as np
import pandas as pd
import pytest
import sklearn
from designs import simulate, two_classes
from numpy.testing import assert_allclose
from packaging.version import Version
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from wording import mentions

import gmmsslm as gm
from gmmsslm.sklearn import GMMSSLMClassifier, LabelledKFold, labelled_scorer

DAT, ZM, CLUST = simulate()
Y = ZM.fillna(-1).astype(int)
# Before 1.8, two checks have classes too small for a covariance, which the default refuses.
PRIOR = 1 if Version(sklearn.__version__) < Version("1.8") else None


@pytest.mark.filterwarnings("ignore::gmmsslm.DataWarning")
@parametrize_with_checks([GMMSSLMClassifier(prior=PRIOR)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "y", [Y, Y.map({1: "a", 2: "b", -1: -1}), Y.map(str).tolist(), ZM, ZM.map({1: "a", 2: "b"})]
)
def test_it_is_the_same_fit(y):
    model, fit = GMMSSLMClassifier().fit(DAT, y), gm.gmmsslm(DAT, ZM)
    assert_allclose(model.predict_proba(DAT), gm.predict(fit, DAT, "prob"))
    assert list(model.fit_.features) == ["y0", "y1"]
    assert model.score(DAT, y) == pytest.approx((gm.predict(fit, DAT) == ZM)[ZM.notna()].mean())


def test_pipeline_and_grid_search():
    pipeline = make_pipeline(StandardScaler(), GMMSSLMClassifier())
    search = GridSearchCV(pipeline, {"gmmsslmclassifier__ncov": [1, 2]}, cv=3, error_score="raise")
    search.fit(DAT, Y)
    fit = gm.gmmsslm(DAT, ZM, ncov=search.best_params_["gmmsslmclassifier__ncov"])
    assert np.array_equal(search.predict(DAT), gm.predict(fit, DAT))


TEXT = ZM.map({1: "a", 2: "b"}).astype(object)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (TEXT.fillna(pd.Series(" ", TEXT.index[::2])), ["a", "b"]),
        (TEXT.tolist(), ["a", "b"]),
        ([None if np.isnan(x) else int(x) for x in ZM], [1, 2]),
        (ZM.astype("Int64"), [1, 2]),
        (ZM.astype("Int64") == 2, [False, True]),
        (pd.Categorical(TEXT, ["b", "a"]), ["a", "b"]),
    ],
)
def test_classes_keep_their_own_type(y, classes):
    model = GMMSSLMClassifier().fit(DAT, y)
    assert repr(model.classes_.tolist()) == repr(classes)
    assert_allclose(model.predict_proba(DAT), gm.predict(gm.gmmsslm(DAT, ZM), DAT, "prob"))


def test_minus_one_beside_nan_warns_until_it_is_settled():
    y = ZM.mask(np.arange(200) % 4 == 0, 0) - 1
    with pytest.warns(gm.DataWarning, match=mentions(-1, "NaN", "na_values")):
        GMMSSLMClassifier("ign").fit(DAT, y)
    assert GMMSSLMClassifier("ign", na_values=[]).fit(DAT, y).classes_.tolist() == [-1, 0, 1]
    assert GMMSSLMClassifier("ign", na_values=-1).fit(DAT, y).classes_.tolist() == [0, 1]


def test_the_scorer_and_the_splitter_leave_out_unlabelled_rows():
    far, y = DAT.add(8 * CLUST, axis=0), CLUST.mask(np.arange(200) % 2 == 0, -1)
    model = make_pipeline(StandardScaler(), GMMSSLMClassifier("ign"))
    assert cross_val_score(model, far, y, scoring="accuracy").mean() == pytest.approx(0.5)
    for options in ({"scoring": labelled_scorer()}, {"scoring": "accuracy", "cv": LabelledKFold()}):
        assert cross_val_score(model, far, y, **options).tolist() == [1] * 5


def test_sample_weights_are_frequencies():
    model = GMMSSLMClassifier().fit(DAT, Y, sample_weight=CLUST)
    assert_allclose(model.fit_.mu, gm.gmmsslm(DAT, ZM, weights=CLUST).mu)


def test_groups_and_weights_reach_the_folds_the_fit_and_the_score():
    dat, zm, clust, _ = two_classes()
    groups, weights = np.arange(400) // 4, np.where(clust == 1, 9, 1)
    with pytest.raises(ValueError, match=mentions(3, "groups")):
        next(LabelledKFold(5).split(dat, zm, groups % 3))

    expected = []
    for train, test in LabelledKFold().split(dat, zm, groups):
        model = GMMSSLMClassifier("ign").fit(
            dat.iloc[train], zm[train], weights[train], groups[train]
        )
        expected.append(model.score(dat.iloc[test], zm[test], weights[test]))
    assert model.fit_.n_units == 80
    for routing in (False, True):
        with sklearn.config_context(enable_metadata_routing=routing):
            model, scorer = GMMSSLMClassifier("ign"), labelled_scorer()
            if routing:
                model.set_fit_request(sample_weight=True, groups=True)
                scorer.set_score_request(sample_weight=True)
            search = GridSearchCV(model, {}, scoring=scorer, cv=LabelledKFold())
            search.fit(dat, zm.fillna(-1), groups=groups, sample_weight=weights)
        assert search.best_score_ == pytest.approx(np.mean(expected))
