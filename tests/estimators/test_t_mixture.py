"""t and skew-t mixtures against SciPy, integration and known parameters."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from wording import mentions, says

import gmmsslm as gm
from gmmsslm._families.skew_t import SkewMixture, log_t_cdf
from gmmsslm._families.student import StudentMixture

MU = np.array([[0.0, 0.0], [4.0, 1.0]])
SIGMA = np.array([[[1.0, 0.5], [0.5, 2.0]], [[2.0, -0.3], [-0.3, 0.5]]])
ALPHA = np.array([[3.0, -1.0], [0.0, 2.0]])
PI, DF = np.array([0.6, 0.4]), np.array([4.0, 8.0])


def draw(n, alpha, seed=0):
    """By definition: a normal vector, reflected by the sign of a hidden one, over √(χ²/ν)."""
    rng = np.random.default_rng(seed)
    clust, rows = rng.choice(2, n, p=PI), np.empty((n, 2))
    for k in range(2):
        x = rng.multivariate_normal([0, 0], SIGMA[k], n)
        x[rng.standard_normal(n) > x / np.sqrt(np.diag(SIGMA[k])) @ alpha[k]] *= -1
        rows[clust == k] = (MU[k] + x / np.sqrt(rng.chisquare(DF[k], (n, 1)) / DF[k]))[clust == k]
    return rows, np.where(rng.random(n) < 0.5, np.nan, clust)


def mixture_of(alpha):
    return SkewMixture(StudentMixture(PI, MU, SIGMA, DF), alpha)


def test_student_density_is_scipy_s():
    rows = draw(50, ALPHA)[0]
    expected = [stats.multivariate_t(MU[k], SIGMA[k], DF[k]).logpdf(rows) for k in range(2)]
    joint = mixture_of(0 * ALPHA).scores(rows.T)
    np.testing.assert_allclose(joint, np.log(PI)[:, None] + expected)


@pytest.mark.parametrize("y", [-3.0, 0.5, 6.0])
def test_skew_t_is_a_scale_mixture_of_scipy_s_skew_normals(y):
    def integrand(w):
        return stats.skewnorm.pdf(y, 3, 1, 2 / np.sqrt(w)) * stats.gamma.pdf(w, 2.5, scale=0.4)

    one = np.ones((1, 1))
    mixture = SkewMixture(StudentMixture(one[0], one, 4 * one[None], 5 * one[0]), 3 * one)
    expected = integrate.quad(integrand, 0, np.inf, epsabs=1e-12)[0]
    assert np.exp(mixture.scores(y * one)[0, 0]) == pytest.approx(expected, rel=1e-6)


def test_skew_t_density_integrates_to_one():
    u = np.linspace(-6, 6, 401)
    points = np.reshape(np.meshgrid(np.sinh(u), np.sinh(u)), (2, -1))
    areas = np.outer(np.cosh(u), np.cosh(u)).ravel() * (u[1] - u[0]) ** 2
    np.testing.assert_allclose(np.exp(mixture_of(ALPHA).scores(points)) @ areas, PI, 1e-5)


def test_the_distribution_function_does_not_underflow():
    t, x = stats.t(200), -2000.0
    ratio = integrate.quad(lambda s: np.exp(t.logpdf(s) - t.logpdf(x)), 2 * x, x)[0]
    assert log_t_cdf(np.array([x]), 200)[0] == pytest.approx(t.logpdf(x) + np.log(ratio), abs=1e-4)


@pytest.mark.parametrize("skew", [False, True])
def test_known_parameters_are_recovered(skew):
    fit = gm.t_mixture(*draw(6000, ALPHA * skew), skew=skew)
    assert fit.convergence == 0
    np.testing.assert_allclose(fit.pi, PI, atol=0.02)
    np.testing.assert_allclose(fit.mu.T, MU, atol=0.2)
    np.testing.assert_allclose(np.moveaxis(fit.sigma, -1, 0), SIGMA, atol=0.25)
    np.testing.assert_allclose(fit.alpha.T, ALPHA * skew, atol=0.6)
    np.testing.assert_allclose(1 / fit.df, 1 / DF, atol=0.04)


def test_labelled_classes_get_scipy_s_estimates():
    rows = draw(400, 0 * ALPHA)[0][:, 1]
    fit = gm.t_mixture(rows, np.repeat([1, 2], 200))
    for k, part in enumerate(np.split(rows, 2)):
        found = fit.df[k], fit.mu[0, k], np.sqrt(fit.sigma[0, 0, k])
        np.testing.assert_allclose(found, stats.t.fit(part), rtol=2e-3)


def test_reported_parameters_give_the_likelihood_and_entropies():
    rows, zm = draw(200, ALPHA)
    fit, joint = gm.t_mixture(rows, zm, skew=True, df=5), np.empty((200, 2))
    for k in range(2):
        centred, sigma = rows - fit.mu[:, k], fit.sigma[..., k]
        squares = (centred @ np.linalg.inv(sigma) * centred).sum(1)
        x = centred / np.sqrt(np.diag(sigma)) @ fit.alpha[:, k] * np.sqrt(7 / (5 + squares))
        density = 2 * stats.multivariate_t(None, sigma, 5).pdf(centred) * stats.t.cdf(x, 7)
        joint[:, k] = fit.pi[k] * density
    seen = np.select([zm == 0, zm == 1], list(joint.T), joint.sum(1))
    assert fit.df.tolist() == [5, 5]
    assert fit.loglik == pytest.approx(np.log(seen).sum())
    np.testing.assert_allclose(fit.entropy, stats.entropy(joint, axis=1), atol=1e-12)
    np.testing.assert_allclose(fit.predict(rows, "prob"), joint / joint.sum(1, keepdims=True))
    assert fit.predict(rows).tolist() == joint.argmax(1).tolist()


def test_units_do_not_matter_and_names_are_kept():
    rows, zm = draw(300, ALPHA)
    dat = pd.DataFrame(rows @ [[1e6, 0], [2e6, 1e-5]] + [1e7, 0], np.arange(300) + 7, ["u", "v"])
    fit = gm.t_mixture(dat.assign(z=zm), "z", skew=True)
    np.testing.assert_allclose(fit.entropy, gm.t_mixture(rows, zm, skew=True).entropy, atol=1e-3)
    assert fit["entropy"].index.equals(dat.index)
    assert fit.alpha.index.tolist() == ["u", "v"]
    assert says(fit, "slant v")


def test_a_huge_df_gives_the_gaussian_fit():
    rows, zm = draw(300, ALPHA)
    gaussian = gm.gmmsslm(rows, zm, type="ign")
    assert gm.t_mixture(rows, zm, df=1e6).loglik == pytest.approx(gaussian.loglik, abs=0.01)


def test_a_collapse_is_an_error_whose_remedy_works():
    rows, zm = draw(40, ALPHA)[0], ["a"] * 38 + ["b"] * 2
    with pytest.raises(gm.FitError, match=mentions("prior=1")):
        gm.t_mixture(rows, zm)
    assert gm.t_mixture(rows, zm, prior=1).convergence == 0


@pytest.mark.parametrize("option", [{"df": 0}, {"prior": -1}, {"skew": "no"}])
def test_bad_options_are_named(option):
    with pytest.raises(ValueError, match=mentions(*option, *option.values())):
        gm.t_mixture(*draw(40, ALPHA), **option)


@pytest.mark.parametrize(("skew", "family"), [(False, "t"), (True, "skew_t")])
def test_it_is_the_ignorable_fit_of_that_family(skew, family):
    rows, zm = draw(200, ALPHA)
    fit = gm.gmmsslm(rows, zm, type="ign", family=family)
    pd.testing.assert_series_equal(gm.coef(gm.t_mixture(rows, zm, skew=skew)), gm.coef(fit))
