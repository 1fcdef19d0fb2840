"""Student t classes against SciPy's density, and against `t_mixture`'s separate optimiser."""

import numpy as np
import pytest
from designs import truth
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit
from wording import mentions

import gmmsslm as gm

TRUTH = truth() | {"df": [4, 7]}
ROWS = gm.rmix(600, paralist=TRUTH, rng=3)
HIDDEN = gm.rlabel(ROWS.Y, paralist=TRUTH, rng=np.random.default_rng(4)) == 1
ZM = np.where(HIDDEN, np.nan, ROWS.clust)


def slow_loglik(pi, mu, sigma, df, xi):
    classes = [stats.multivariate_t(mu[:, k], sigma[..., k], df[k]) for k in range(2)]
    joint = np.array(
        [proportion * x.pdf(ROWS.Y) for proportion, x in zip(pi, classes, strict=True)]
    )
    own = np.where(HIDDEN, joint.sum(0), joint[ROWS.clust - 1, np.arange(600)])
    q = expit(xi[0] + xi[1] * np.log(stats.entropy(joint)))
    return np.log(own).sum() + stats.bernoulli.logpmf(HIDDEN, q).sum()


def test_the_full_fit_maximises_the_slow_formula_and_has_its_curvature():
    fit = gm.gmmsslm(ROWS.Y, ZM, family="t")
    assert slow_loglik(**gm.paraextract(fit)) == pytest.approx(fit.loglik, abs=1e-8)

    def loss(x):
        sigma = np.dstack([x[[5, 6, 6, 7]].reshape(2, 2), x[[8, 9, 9, 10]].reshape(2, 2)])
        return -slow_loglik([1 - x[0], x[0]], x[1:5].reshape(2, 2).T, sigma, x[11:13], x[13:])

    centre, errors = gm.coef(fit).to_numpy()[1:], np.sqrt(np.diag(gm.vcov(fit)))[1:]
    assert minimize(loss, centre, options={"maxiter": 3}).fun > -fit.loglik - 1e-4
    steps = np.diag(errors / 100)
    corners = [(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]
    hessian = [
        [sum(sign * loss(centre + i * a + j * b) for i, j, sign in corners) / 4 for a in steps]
        for b in steps
    ]
    assert_allclose(np.sqrt(np.diag(np.linalg.inv(hessian))) / 100, 1, rtol=0.01)


@pytest.mark.parametrize(("type", "zm"), [("ign", ZM), ("com", ROWS.clust)])
def test_it_agrees_with_t_mixture(type, zm):
    ours, other = gm.gmmsslm(ROWS.Y, zm, type=type, family="t"), gm.t_mixture(ROWS.Y, zm)
    assert ours.loglik == pytest.approx(other.loglik, abs=1e-3)
    for name in ("pi", "mu", "sigma", "df"):
        assert_allclose(ours[name], other[name], rtol=5e-3, atol=1e-3)
    assert gm.aic(ours) == pytest.approx(2 * 13 - 2 * ours.loglik)


def test_draws_are_t_and_their_ellipses_cover_95_percent():
    rows = gm.rmix(20_000, paralist=TRUTH, rng=0)
    first = rows.Y[rows.clust == 1]
    assert stats.kstest(first[:, 0], stats.t(4).cdf).pvalue > 0.001
    ellipse = gm.plot_fit(TRUTH).lines[0].get_path()
    pyplot.close("all")
    assert ellipse.contains_points(first).mean() == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize(
    "function", [gm.are, gm.simulate_efficiency, gm.list2par, gm.discriminant_beta, gm.missing_rate]
)
def test_formulas_for_gaussian_classes_refuse_others(function):
    with pytest.raises(ValueError, match=mentions("Gaussian", "Student")):
        function(paralist=TRUTH)
