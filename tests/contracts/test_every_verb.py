"""Every verb on every kind of result. A new kind fails here until it has a line in `MAKERS`."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from designs import simulate, truth
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from wording import mentions

import gmmsslm as gm
from gmmsslm._results.fitted import Fitted

DAT, ZM, CLUST = simulate(240)
STUDY = gm.study(DAT, ZM)
FRESH, _, FRESH_CLUST = simulate(20_000, seed=1)

# For each kind: its function, its options, and another value for one of them.
MAKERS = {
    "fit": (gm.gmmsslm, {"mechanism": "entropy", "prior": 1}, {"ncov": 1}),
    "average": (gm.autofit, {"candidates": ["LDA", "full"], "rng": 2}, {"folds": 3}),
    "selection": (gm.select, {"covariance": ["EEE", "VVV"]}, {"criterion": "aic"}),
    "parameters": (gm.lda, {"method": "supervised"}, {"method": "em"}),
    "t_mixture": (gm.t_mixture, {"df": 6}, {"prior": 2}),
    "assessment": (gm.assess, {"method": "LDA"}, {"threshold": 0.3}),
}
NO_COEFFICIENTS = ["autofit", "average"]
NO_LIKELIHOOD = ["gmmsslm", "likelihood"]
REFUSED = {
    ("average", "coef"): NO_COEFFICIENTS,
    ("average", "bootstrap"): NO_COEFFICIENTS,
    ("average", "confint"): NO_COEFFICIENTS,
    ("average", "impute"): NO_COEFFICIENTS,
    ("average", "likelihood"): NO_COEFFICIENTS,
    ("average", "start"): NO_COEFFICIENTS,
    **{
        ("assessment", verb): ["assessment", "model"]
        for verb in ("coef", "bootstrap", "confint", "impute", "likelihood", "start", "assess")
    },
    ("parameters", "confint"): NO_LIKELIHOOD,
    ("t_mixture", "confint"): NO_LIKELIHOOD,
}


@cache
def result_of(kind):
    function, options, _ = MAKERS[kind]
    return function(STUDY, **options)


def probabilities_of(model):
    return gm.predict(model, DAT, "prob")


def predict(model, **_):
    assert_allclose(probabilities_of(model), gm.get_clusterprobs(DAT, paralist=model))
    assert gm.predict(model).equals(
        probabilities_of(model).idxmax(axis=1)[ZM.isna()].rename("class")
    )
    assert (gm.predict(model, DAT) != CLUST).mean() < 0.25


def summary(model, **_):
    report = gm.summary(model)
    assert str(report.coefficients.index[0]) in repr(report)


def tidy(model, kind, **_):
    table = gm.tidy(model)
    if kind == "assessment":
        assert table.iloc[0].tolist() == ["error", model.error, model.low, model.high]
    elif "term" in table:
        assert_allclose(table.estimate, gm.coef(model))
    else:
        assert len(table) == len(model.table) == 2


def glance(model, **_):
    assert gm.glance(model).loc[0, ["nobs", "n_unlabelled"]].tolist() == [240, ZM.isna().sum()]


def augment(model, **_):
    table = gm.augment(model)
    assert_allclose(table._prob_2, probabilities_of(model)[2])
    in_sample = np.where(ZM == 2, table._prob_2, table._prob_1)[ZM.notna()]
    assert np.corrcoef(table._label_prob.dropna(), in_sample)[0, 1] > 0.95


def coef(model, **_):
    assert gm.coef(model)["mu[y0, 2]"] == pytest.approx(2, abs=0.6)


def confint(model, **_):
    lower, upper = gm.confint(model).loc["mu[y0, 2]"]
    assert lower < 2 < upper < lower + 1


def update(model, kind, **_):
    function, options, change = MAKERS[kind]
    assert_allclose(probabilities_of(gm.update(model)), probabilities_of(model))
    if kind == "assessment":  # it refits nothing, and its threshold reaches the other verbs
        moved = gm.update(model, **change)
        assert moved.error == function(STUDY, **options | change).error != model.error
        erate(moved)
        return true_error(moved)
    expected = function(DAT[:200], ZM[:200], **options | change)
    assert_allclose(
        probabilities_of(gm.update(model, dat=DAT[:200], **change)), probabilities_of(expected)
    )


def erate(model, **_):
    by_class = (gm.predict(model, DAT) != CLUST).groupby(CLUST).mean()
    pi = model.proportions
    assert gm.erate(DAT, paralist=model, clust=CLUST) == pytest.approx(by_class @ pi)


def true_error(model, **_):
    sampled = (gm.predict(model, FRESH) != FRESH_CLUST).mean()
    assert gm.true_error(model, truth()) == pytest.approx(sampled, abs=0.008)


def choose_rows(model, **_):
    assert ZM[gm.choose_rows(model, 10)].isna().tolist() == [True] * 10
    least_sure = probabilities_of(model)[ZM.isna()].max(axis=1).idxmin()
    assert gm.choose_rows(model, 1, "learn").tolist() == [least_sure]


def plot_fit(model, **_):
    ax = gm.plot_fit(model, ax=Figure().subplots())
    assert_allclose(ax.collections[0].get_offsets(), DAT[ZM.isna()])


def assess(model, kind, **_):
    function, options, _ = MAKERS[kind]
    folds = np.arange(240) % 3
    expected = pd.concat(
        gm.predict(function(DAT[folds != k], ZM[folds != k], **options), DAT[folds == k], "prob")
        for k in range(3)
    )
    found = gm.assess(model, folds=folds).probabilities
    assert_allclose(found, expected.loc[DAT.index], atol=1e-4)
    predictions = gm.cross_validate([model], clust=CLUST, folds=folds, details=True).answers
    assert predictions.iloc[:, 0].tolist() == found.idxmax(axis=1).tolist()


def drop1(model, **_):
    change = gm.drop1(model, folds=3).log_loss_change
    assert change.y0 > 0.1 + abs(change.y1)


def bootstrap(model, **_):
    result = gm.bootstrap_gmmsslm(model, B=30)
    assert result.mu_sd.loc["y0", 2] == pytest.approx(0.14, abs=0.08)


def impute(model, **_):
    filled = gm.impute(model, pd.DataFrame({"y0": [np.nan], "y1": [0.0]}))
    assert filled.y0[0] == pytest.approx(DAT.y0.mean(), abs=0.4)


def likelihood(model, **_):
    at_truth = gm.loglk_ig(DAT, ZM, paralist=truth())
    assert gm.loglk_ig(DAT, ZM, paralist=model) == pytest.approx(at_truth, rel=0.05)


def start(model, **_):
    assert gm.gmmsslm(STUDY, paralist=model, type="ign").convergence == 0


def write_fit(model, kind, tmp_path, **_):
    if kind == "assessment":  # only its rule is saved
        moved = gm.update(model, threshold=0.3)
        gm.write_fit(moved, tmp_path / "fit.json")
        assert gm.predict(gm.read_fit(tmp_path / "fit.json"), DAT).equals(gm.predict(moved, DAT))
        return
    for data in (False, True):
        gm.write_fit(model, tmp_path / "fit.json", data=data)
        copy = gm.read_fit(tmp_path / "fit.json")
        assert type(copy) is type(model)
        assert copy.recipe == model.recipe
        assert repr(gm.summary(copy)) == repr(gm.summary(model))
        assert_allclose(probabilities_of(copy), probabilities_of(model), rtol=1e-12)
    assert_allclose(probabilities_of(gm.update(copy)), probabilities_of(model))


def to_latex(model, **_):
    table = model.table if isinstance(model, gm.Assessment) else gm.tidy(model)
    assert gm.to_latex(model).count("\\\\\n") > len(table)


def citation(model, kind, **_):
    assert ("Loog" in gm.citation(model).text) == (kind == "parameters")


VERBS = [
    *(predict, summary, tidy, glance, augment, coef, confint, update, erate, true_error),
    *(choose_rows, plot_fit, assess, bootstrap, impute, likelihood, start, write_fit, to_latex),
    *(citation, drop1),
]


KINDS = {
    gm.Fit: "fit",
    gm.Parameters: "parameters",
    gm.TMixture: "t_mixture",
    gm.AutoFit: "average",
    gm.Selection: "selection",
    gm.Assessment: "assessment",
}


def test_every_public_kind_of_fitted_result_is_tried():
    classes = [getattr(gm, name) for name in gm.__all__ if isinstance(getattr(gm, name), type)]
    assert {kind for kind in classes if issubclass(kind, Fitted)} == set(KINDS)


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("kind", sorted(KINDS.values()))
def test_a_verb_gives_the_right_value_or_says_why_not(kind, verb, tmp_path):
    model = result_of(kind)
    assert KINDS[type(model)] == kind
    names = REFUSED.get((kind, verb.__name__))
    if names is None:
        verb(model, kind=kind, tmp_path=tmp_path)
    else:
        with pytest.raises(ValueError, match=mentions(*names)):
            verb(model, kind=kind, tmp_path=tmp_path)
