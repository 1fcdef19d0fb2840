"""The smaller R functions, on cases worked by hand and where the R package fails."""

import numpy as np
import pandas as pd
import pytest
from designs import MODELS, truth
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from wording import mentions

import gmmsslm as gm

LINE = {"pi": [0.2, 0.3, 0.5], "mu": [-10, 0, 10], "sigma": 1}


def test_erate_weights_by_the_model_and_renormalises():
    rows = [-10, 0, 0, 0, 10]
    assert gm.erate(rows, **LINE, clust=[1, 1, 2, 3, 3]) == pytest.approx(0.2 / 2 + 0.5 / 2)
    with pytest.warns(gm.DataWarning, match=mentions("clust", 3)):
        assert gm.erate(rows[:3], **LINE, clust=[1, 1, 2]) == pytest.approx(0.2 / 2 / 0.5)
    with pytest.raises(ValueError, match=mentions("clust", "label*")):
        gm.erate(rows[:2], **LINE, clust=[1, None])


def test_near_ties_are_decided_and_exact_ties_go_first():
    found = gm.bayesclassifier([-1e-9, 0, 1e-9], pi=[0.5, 0.5], mu=[-1, 1], sigma=1)
    assert found.tolist() == [1, 1, 2]


def test_entropy_stays_accurate_far_from_the_boundary():
    log_odds = np.array([37, 100, 700])
    found = gm.get_entropy(log_odds / 2, pi=[0.5, 0.5], mu=[-1, 1], sigma=1)
    assert_allclose(found, (1 + log_odds) * np.exp(-log_odds), rtol=1e-11)


@pytest.mark.parametrize(("g", "ncov"), MODELS)
def test_rmix_and_rlabel_draw_from_the_model(g, ncov):
    model = truth(2, g, ncov)
    rows = gm.rmix(60_000, paralist=model, rng=0)
    assert_array_equal(rows.Z, gm.makelabelmatrix(rows.clust))
    fit = gm.gmmsslm(rows.Y, rows.clust, type="com", ncov=ncov)
    for name in ("pi", "mu", "sigma"):
        assert_allclose(fit[name], model[name], atol=0.05)
    tau = gm.get_clusterprobs(rows.Y, paralist=model)
    t = np.log(tau[:, 0] / tau[:, 1]) ** 2
    if (g, ncov) != (2, 1):
        t = np.log(gm.get_entropy(rows.Y, paralist=model))
    q, missing = expit(model["xi"][0] + model["xi"][1] * t), gm.rlabel(rows.Y, **model, rng=1)
    for part in (q < 0.3, q >= 0.3):
        assert missing[part].mean() == pytest.approx(q[part].mean(), abs=0.01)


def test_rmix_survives_a_class_that_is_not_drawn_and_keeps_names():
    assert gm.rmix(1, **LINE, rng=0).Z.shape == (1, 3)
    mu = pd.DataFrame({"low": [-9], "high": [9]}, index=["dose"])
    rows = gm.rmix(20, [0.5, 0.5], mu, 1, rng=0)
    assert_array_equal(rows.clust == "high", rows.Y["dose"] > 0)


def test_logsumexp_and_normalise_at_the_extremes():
    assert gm.logsumexp([-np.inf, -np.inf]) == -np.inf
    assert gm.logsumexp(np.log([1, 2, 3]) + 900) == pytest.approx(900 + np.log(6))
    assert_allclose(gm.normalise_logprob([900, 900 + np.log(3), -np.inf]), [0.25, 0.75, 0])
    with pytest.raises(ValueError, match=mentions("x", "finite")):
        gm.normalise_logprob([-np.inf])


def test_makelabelmatrix():
    found = gm.makelabelmatrix(pd.Series(["b", "a"], index=[5, 6]))
    assert found.to_dict("index") == {5: {"a": 0, "b": 1}, 6: {"a": 1, "b": 0}}
    with pytest.raises(ValueError, match=mentions("clust", "label*")):
        gm.makelabelmatrix([1, None])


@pytest.mark.parametrize(
    ("call", "names"),
    [
        (lambda: gm.vec2cov([1, 2]), ["par", "p(p+1)/2"]),
        (lambda: gm.vec2cov([900]), ["infinite"]),
        (lambda: gm.vec2cov([0, -30, 1]), ["positive definite"]),
        (lambda: gm.par2list(np.zeros(7), 2, 2), ["par", 7, "g=2", "p=2"]),
        (lambda: gm.discriminant_beta(**LINE), ["discriminant_beta", "ncov=1"]),
    ],
)
def test_refusals(call, names):
    with pytest.raises(ValueError, match=mentions(*names)):
        call()


def test_a_rule_without_slopes_predicts_one_class():
    assert gm.errorrate(1, [0], [0.3, 0.7], [0, 1], 1) == 0.7
