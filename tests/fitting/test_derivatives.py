"""The Gaussian's fast paths against each other, and against slow obvious formulas."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from designs import MODELS, assert_same_model, simulate, truth
from numpy.testing import assert_allclose

import gmmsslm as gm
from gmmsslm._core import arrays
from gmmsslm._core.posterior import log_entropy, posterior
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.gaussian import family as gaussian
from gmmsslm._families.shared.covariance import LINEAR_FORMS
from gmmsslm._families.table import make_family
from gmmsslm._fitting import objective
from gmmsslm._fitting.objective import Objective
from gmmsslm._fitting.search import estimate
from gmmsslm._inputs.options import read_spec
from gmmsslm._inputs.reading import read_study
from gmmsslm._labels.table import label_model
from gmmsslm._results.paralist import read_parameters

VARIANTS = [(False, 0, 1), (True, 0, 1), (True, 2, 0.3), (False, 2, 0.3)]


def around(g, form, mechanism, prior, alpha, dense):
    ncov = 1 + ("V" in form)
    dat, zm, _ = simulate(60, 3, g, ncov)
    sample = read_study(dat, zm, {"weights": np.random.default_rng(1).uniform(0.5, 2, 60)}).sample()
    spec = read_spec(
        "full" if mechanism else "ign",
        g,
        covariance=form,
        shrinkage=prior / 10,
        prior=prior,
        density_weight=alpha,
    )
    family = make_family(spec, sample)
    family.dense = dense
    theta = family.pack(read_parameters(**truth(3, g, ncov)).rule.select(None))
    xi = np.array([[0.5, -0.4] if mechanism else []])
    state = family.unpack(theta, np.zeros(1, int))
    return Objective(family, label_model(spec, g)).evaluate(state, xi)[0]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("form", LINEAR_FORMS)
@pytest.mark.parametrize("g", [2, 3])
def test_matrix_free_curvature_matches_the_matrices(g, form, variant):
    dense = around(g, form, *variant, dense=True)
    implicit = around(g, form, *variant, dense=False)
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
    monkeypatch.setattr(objective, "_CACHED_ENTRIES", 0)
    assert_same_model(gm.gmmsslm(dat, zm, ncov=ncov), fit, 1e-8)
    monkeypatch.setattr(gaussian, "_DENSE_FEATURES", 0)
    wide = gm.gmmsslm(dat, zm, ncov=ncov)
    assert wide.convergence == 0
    assert_same_model(wide, fit, 1e-4)


def test_a_batch_equals_its_samples_fitted_alone():
    samples = [read_study(*simulate(80, g=3, seed=seed)[:2], {}).sample() for seed in range(4)]
    batch = estimate(
        Sample(*map(np.concatenate, zip(*(x[:3] for x in samples), strict=True))),
        Spec(mechanism="entropy"),
    )
    for b, sample in enumerate(samples):
        alone = estimate(sample, Spec(mechanism="entropy"))
        assert_allclose(batch.rule.mu[b], alone.rule.mu[0], atol=1e-7)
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
