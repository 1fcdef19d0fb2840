"""scikit-learn's pipelines and searches as methods, against the same models fitted by hand."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from wording import mentions

import gmmsslm as gm
from gmmsslm.sklearn import GMMSSLMClassifier, LabelledKFold

RNG = np.random.default_rng(0)
CODES = RNG.integers(2, size=120)
X = pd.DataFrame(RNG.normal(size=(120, 2)) + np.outer(CODES, [2, 0]), columns=["x", "u"])
Y = pd.Series(np.array(["a", "b"])[CODES])
Z = Y.mask(RNG.random(120) < 0.4)
WEIGHTS = np.where(CODES == 1, 0.4, 1.6) / np.where(CODES == 1, 0.4, 1.6).mean()
GROUPS = np.arange(120) // 4


class Subclass(GMMSSLMClassifier):
    pass


def fitted(method, zm=Z, **about_rows):
    """Return the copy of a method that is fitted to all rows."""
    return gm.assess(X, zm, method=method, folds=2, **about_rows).model.model


def scaled(classifier):
    return Pipeline([("scale", StandardScaler()), ("last", classifier)])


def search(classifier, grid=None, cv=2, **options):
    return GridSearchCV(classifier, grid or {}, cv=cv, error_score="raise", **options)


def held_out_answers(method):
    result = gm.cross_validate(X, Z, Y, methods={"m": method}, folds=2, details=True)
    return result.answers["m"].tolist()


@pytest.mark.parametrize(
    "nest",
    [
        lambda model: search(scaled(model)),
        lambda model: search(scaled(model), scoring="roc_auc"),
        lambda model: search(search(scaled(model))),
        lambda model: search(scaled(LogisticRegression()), {"last": [model]}),
        lambda model: scaled(search(make_pipeline(model), scoring="neg_log_loss")),
        lambda model: Subclass("ign", na_values=[]),
    ],
)
def test_a_nested_semi_supervised_classifier_gets_the_unlabelled_rows(nest):
    expected = held_out_answers("ign")
    assert expected != held_out_answers("labelled")
    assert held_out_answers(nest(GMMSSLMClassifier("ign"))) == expected


def test_a_search_is_scored_on_labelled_rows():
    # The classes are so far apart that each labelled row is classified correctly.
    far = X.add(20 * CODES, axis=0)
    method = search(scaled(LabelSpreading(gamma=1)))
    auto = gm.autofit(far, Z, candidates=[method], folds=2)
    assert auto.members[0].model.best_score_ == 1


@pytest.mark.parametrize(
    ("method", "obstacle"),
    [
        (CalibratedClassifierCV(GMMSSLMClassifier()), "CalibratedClassifierCV"),
        (scaled(BaggingClassifier(LabelSpreading())), "BaggingClassifier"),
        (VotingClassifier([("a", GMMSSLMClassifier())]), "VotingClassifier"),
        (
            search(scaled(LabelSpreading()), {"last": [GMMSSLMClassifier(), LogisticRegression()]}),
            "LogisticRegression",
        ),
    ],
)
def test_a_part_that_takes_missing_labels_for_a_class_is_refused(method, obstacle):
    with pytest.raises(ValueError, match=mentions(obstacle, "unlabelled", "function")):
        gm.cross_validate(X, Z, Y, methods=[method])
    with pytest.raises(ValueError, match=mentions(obstacle, "unlabelled")):
        gm.learning_curve(X, Y, 20, 10, methods=[method], repeats=2)


def test_a_function_can_fit_such_a_method_to_the_labelled_rows():
    def on_labelled(dat, zm):
        voting = VotingClassifier([("a", GMMSSLMClassifier())])
        return voting.fit(dat[zm.notna()], zm.dropna())

    assert held_out_answers(on_labelled) == held_out_answers("labelled")


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scoring", ["neg_log_loss", ["neg_log_loss", "accuracy"], None])
def test_a_search_is_fitted_and_scored_with_the_weights_and_the_groups(routing, scoring):
    def by_hand(rows):
        keywords = {"last__sample_weight": WEIGHTS[rows]}
        return scaled(LogisticRegression()).fit(X.iloc[rows], Y[rows], **keywords)

    scores = []
    for train, test in GroupKFold(3).split(X, Y, GROUPS):
        model = by_hand(train)
        if scoring is None:
            scores.append(model.score(X.iloc[test], Y[test], sample_weight=WEIGHTS[test]))
        else:
            tau = model.predict_proba(X.iloc[test])
            scores.append(-log_loss(Y[test], tau, sample_weight=WEIGHTS[test]))

    refit = scoring[0] if isinstance(scoring, list) else True
    method = search(scaled(LogisticRegression()), cv=GroupKFold(3), scoring=scoring, refit=refit)
    with sklearn.config_context(enable_metadata_routing=routing):
        model = fitted(method, Y, sampling_weights=WEIGHTS, groups=GROUPS)
    assert model.best_score_ == pytest.approx(np.mean(scores))
    assert_allclose(model.predict_proba(X), by_hand(np.arange(120)).predict_proba(X))
    assert method.scoring == scoring


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_a_splitter_in_any_part(routing):
    splits = list(GroupKFold(3).split(X, Y, GROUPS))
    for build in (
        lambda cv: scaled(search(LogisticRegression(), {"C": [1e-3, 1]}, cv=cv)),
        lambda cv: scaled(CalibratedClassifierCV(LogisticRegression(), cv=cv)),
        lambda cv: search(AdaBoostClassifier(n_estimators=2, random_state=0), cv=cv),
    ):
        expected = build(splits).fit(X, Y).predict_proba(X)
        with sklearn.config_context(enable_metadata_routing=routing):
            model = fitted(build(GroupKFold(3)), Y, groups=GROUPS)
        assert_allclose(model.predict_proba(X), expected)


def test_a_semi_supervised_search_gets_the_weights_and_the_groups():
    method = search(scaled(GMMSSLMClassifier("ign")), cv=GroupKFold(2))
    about_rows = {"sampling_weights": WEIGHTS, "groups": GROUPS}
    auto = gm.autofit(X, Z, candidates=[method], folds=2, **about_rows)
    expected = gm.gmmsslm(X, Z, type="ign", **about_rows)
    assert auto.members[0].model.best_estimator_[-1].fit_.n_units == 30
    assert_allclose(gm.predict(auto, X, "prob"), gm.predict(expected, X, "prob"), atol=1e-4)


@pytest.mark.parametrize("is_scaler_weighted", [None, False, True])
def test_a_pipeline_follows_the_users_requests_for_weights(is_scaler_weighted):
    keywords = {"last__sample_weight": WEIGHTS}
    if is_scaler_weighted:
        keywords["scale__sample_weight"] = WEIGHTS
    expected = scaled(LogisticRegression()).fit(X, Y, **keywords)
    with sklearn.config_context(enable_metadata_routing=True):
        method = scaled(LogisticRegression())
        method[0].set_fit_request(sample_weight=is_scaler_weighted)
        model = fitted(method, Y, sampling_weights=WEIGHTS)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize(
    "method",
    [search(KNeighborsClassifier()), search(LogisticRegression(), scoring=lambda *rows: 0)],
)
def test_sampling_weights_that_a_part_would_ignore_are_refused(method):
    with pytest.raises(ValueError, match=mentions("GridSearchCV", "sampling_weights")):
        fitted(method, Y, sampling_weights=WEIGHTS)


@pytest.mark.parametrize("routing", [False, True])
def test_bagging_never_loses_the_weights(routing):
    bagging = BaggingClassifier(n_estimators=2, random_state=0)
    named = BaggingClassifier(LogisticRegression(), n_estimators=2, random_state=0)
    with sklearn.config_context(enable_metadata_routing=routing):
        with pytest.raises(ValueError, match=mentions("BaggingClassifier", "estimator")):
            fitted(search(bagging), Y, sampling_weights=WEIGHTS)
        alone = fitted(bagging, Y, sampling_weights=WEIGHTS)
        searched = fitted(search(named), Y, sampling_weights=WEIGHTS)
    for model, expected in [(alone, bagging), (searched, named)]:
        expected.fit(X, Y, sample_weight=WEIGHTS)
        assert_allclose(model.predict_proba(X), expected.predict_proba(X))


def test_a_search_that_cannot_predict_is_refused():
    with pytest.raises(ValueError, match=mentions("refit=True")):
        fitted(search(LogisticRegression(), refit=False), Y)


@pytest.mark.parametrize("form", [iter, tuple, lambda splits: [list(pair) for pair in splits]])
def test_folds_can_be_the_splits_of_a_splitter(form):
    expected = gm.cross_validate(X, Y, methods=["LDA"], folds=np.arange(120) // 40)
    table = gm.cross_validate(X, Y, methods=["LDA"], folds=form(KFold(3).split(X)))
    pd.testing.assert_frame_equal(table, expected)


def test_every_function_with_folds_takes_a_generator():
    for function in (
        lambda folds: gm.autofit(X, Z, candidates=["LDA"], folds=folds).table.score.iloc[0],
        lambda folds: gm.assess(X, Y, method="LDA", folds=folds).auc,
        lambda folds: gm.drop1(gm.lda(X, Y), folds=folds).log_loss_change["x"],
    ):
        assert function(KFold(3).split(X)) == function(np.arange(120) // 40)


def test_splits_that_are_used_up_or_of_another_table_are_refused():
    with pytest.raises(ValueError, match=mentions("folds", "used up")):
        gm.cross_validate(X, Y, folds=iter([]))
    with pytest.raises(ValueError, match=mentions("folds", 120)):
        gm.cross_validate(X, Y, folds=KFold(3).split(range(130)))


@pytest.mark.parametrize(
    "option", [{"family": "t"}, {"ncov": 1}, {"transform": "power"}, {"prior": 1}, {"iter_max": 9}]
)
def test_auto_refuses_the_options_that_it_would_ignore(option):
    with pytest.raises(ValueError, match=mentions("auto", *option)):
        GMMSSLMClassifier("auto", **option).fit(X, Z)
    GMMSSLMClassifier("ign", **option).set_params(iter_max=500).fit(X, Z)


def test_ncov_that_contradicts_the_covariance_is_refused():
    with pytest.raises(ValueError, match=mentions("ncov", "covariance")):
        GMMSSLMClassifier("ign", ncov=1, covariance="VVV").fit(X, Z)


def test_transform_can_be_set_as_an_attribute():
    model = GMMSSLMClassifier("ign")
    model.transform = "power"
    expected = gm.gmmsslm(X, Z, type="ign", transform="power")
    assert_allclose(
        sklearn.clone(model).fit(X, Z).predict_proba(X), gm.predict(expected, X, "prob")
    )
    assert not hasattr(model, "transform")


def test_a_random_state_gives_a_seed():
    seed = int(np.random.RandomState(0).randint(2**31 - 1))
    splits = LabelledKFold(random_state=np.random.RandomState(0)).split(X, Z)
    expected = LabelledKFold(random_state=seed).split(X, Z)
    assert [test.tolist() for _, test in splits] == [test.tolist() for _, test in expected]
    model = GMMSSLMClassifier("ign", random_state=np.random.RandomState(0)).fit(X, Z)
    assert model.fit_.recipe.rng == seed
