"""The core's analytic derivatives against finite differences and slow obvious formulas."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from designs import MODELS, assert_same_model, simulate, truth
from numpy.testing import assert_allclose

import gmmsslm as gm
from gmmsslm._core import arrays
from gmmsslm._core.posterior import log_entropy, posterior
from gmmsslm._core.sample import Sample
from gmmsslm._fitting import likelihood
from gmmsslm._fitting.likelihood import Likelihood, Model
from gmmsslm._fitting.measures import log_likelihoods
from gmmsslm._fitting.search import estimate
from gmmsslm._inputs.data import read_training
from gmmsslm._model.parameters import read_parameters

VARIANTS = [(False, 0, 1), (True, 0, 1), (True, 2, 0.3), (False, 2, 0.3)]


def problem(g, ncov, mechanism, prior, alpha, dense=True):
    dat, zm, _ = simulate(60, 3, g, ncov)
    sample = read_training(dat, zm, np.random.default_rng(1).uniform(0.5, 2, 60)).sample()
    objective = Likelihood(sample, Model(ncov == 1, mechanism, prior, alpha), dense)
    point = objective.layout.points(read_parameters(**truth(3, g, ncov))._mixture.select(None))[0]
    return objective, np.append(point, [0.5, -0.4] if mechanism else [])


def around(objective, point):
    components = objective.layout.components(point[None])
    return objective.evaluate(point[None], components, np.zeros(1, int))[0]


def unscaled(objective, point):
    """Value and gradient at the point itself: `evaluate` first scales its masses to sum to one."""
    layout, local = objective.layout, around(objective, point)
    components = layout.components(point[None])
    total, mass = np.exp(components.log_mass).sum(), objective.mass[0]
    expected = layout.expected_terms(components)[1] * components.mixture().pi[..., None]
    gradient = local.gradient.copy()
    gradient[: layout.size] -= mass * (total - 1) * layout.pool(expected)[0]
    return local.value + mass * (np.log(total) - total + 1), gradient


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("g", "ncov"), MODELS)
def test_gradient_and_hessian_match_finite_differences(g, ncov, variant):
    objective, point = problem(g, ncov, *variant)
    local, step = around(objective, point), 1e-6
    for j, move in enumerate(step * np.eye(len(point))):
        above, below = unscaled(objective, point + move), unscaled(objective, point - move)
        assert (above[0] - below[0]) / (2 * step) == pytest.approx(local.gradient[j], 1e-6, 1e-5)
        column = (above[1] - below[1]) / (2 * step)
        assert_allclose(-local.curvature.hessian[j], column, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("alpha", [1, 0.3])
@pytest.mark.parametrize(("g", "ncov"), MODELS)
def test_value_is_the_weighted_likelihood(g, ncov, alpha):
    objective, point = problem(g, ncov, True, 0, alpha)
    mixture = objective.layout.components(point[None]).mixture()
    parts = log_likelihoods(mixture, point[None, -2:], objective.sample)
    expected = alpha * parts.features + parts.labels + parts.missingness
    assert around(objective, point).value == pytest.approx(expected[0], abs=1e-9)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("g", "ncov"), MODELS)
def test_matrix_free_curvature_matches_the_matrices(g, ncov, variant):
    dense = around(*problem(g, ncov, *variant))
    implicit = around(*problem(g, ncov, *variant, dense=False))
    hessian, metric = dense.curvature
    vector = np.random.default_rng(0).normal(size=len(hessian))
    assert_allclose(implicit.gradient, dense.gradient, atol=1e-9)
    assert_allclose(implicit.curvature.excess(vector), (hessian - metric) @ vector, atol=1e-8)
    assert_allclose(implicit.curvature.precondition(metric @ vector), vector, atol=1e-8)
    assert implicit.curvature.is_maximum() == (np.linalg.eigvalsh(hessian)[0] > 0)


@pytest.mark.parametrize(("g", "ncov"), MODELS)
def test_wide_and_chunked_paths_reach_the_same_fit(g, ncov, monkeypatch):
    dat, zm, _ = simulate(2500, 3, g, ncov)
    fit = gm.gmmsslm(dat, zm, ncov=ncov)
    monkeypatch.setattr(arrays, "_CHUNK_ENTRIES", 1)
    monkeypatch.setattr(likelihood, "_CACHED_ENTRIES", 0)
    assert_same_model(gm.gmmsslm(dat, zm, ncov=ncov), fit, 1e-8)
    monkeypatch.setattr(likelihood, "_DENSE_FEATURES", 0)
    wide = gm.gmmsslm(dat, zm, ncov=ncov)
    assert wide.convergence == 0
    assert_same_model(wide, fit, 1e-4)


def test_a_batch_equals_its_samples_fitted_alone():
    samples = [read_training(*simulate(80, g=3, seed=seed)[:2]).sample() for seed in range(4)]
    batch = estimate(Sample(*map(np.concatenate, zip(*samples, strict=True))), Model())
    for b, sample in enumerate(samples):
        alone = estimate(sample, Model())
        assert_allclose(batch.mixture.mu[b], alone.mixture.mu[0], atol=1e-7)
        assert batch.loglik[b] == pytest.approx(alone.loglik[0], abs=1e-8)


@pytest.mark.parametrize(
    "joint",
    [(0, 0), (0, 0, 0), (0, -37), (-800, 0), (0, 0, -900), (-745, 0, -745), (0, -20, -21, -2000)],
)
def test_log_entropy_against_a_thousand_digits(joint):
    with localcontext() as context:
        context.prec = 1000
        weights = [Decimal(a).exp() for a in joint]
        taus = [weight / sum(weights) for weight in weights]
        expected = float((-sum(tau * tau.ln() for tau in taus)).ln())
    ours = log_entropy(posterior(np.array(joint, dtype=float)[:, None])[2])[0]
    assert ours == pytest.approx(expected, rel=1e-13)
