"""Simulated samples and outside data that several test files use."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gmmsslm as gm

MODELS = [(2, 1), (2, 2), (3, 1), (3, 2)]  # (g, ncov): both links, both covariance models


def truth(p=2, g=2, ncov=2):
    mu = np.zeros((p, g))
    mu[0, 1] = 2
    mu[-1, 2:] = -2
    base = 0.7 * np.eye(p) + 0.3
    sigma = base if ncov == 1 else np.dstack([base * (1 + k / 2) for k in range(g)])
    pi = np.arange(g, 2 * g) / np.arange(g, 2 * g).sum()
    return {"pi": pi, "mu": mu, "sigma": sigma, "xi": [1, -0.7] if (g, ncov) == (2, 1) else [1, 2]}


def simulate(n=200, p=2, g=2, ncov=2, seed=0):
    """A DataFrame of features, labels 1..g with NaN where missing, and the true labels."""
    rng, model = np.random.default_rng(seed), truth(p, g, ncov)
    rows = gm.rmix(n, paralist=model, rng=rng)
    dat = pd.DataFrame(rows.Y, columns=[f"y{j}" for j in range(p)], index=np.arange(n) * 3 + 7)
    clust = pd.Series(rows.clust, dat.index)
    return dat, clust.mask(gm.rlabel(dat, paralist=model, rng=rng) == 1), clust


def gastro():
    if not os.getenv("GMMSSLM_DATA"):
        pytest.skip("needs the gastro data: set GMMSSLM_DATA")
    data = gm.datasets.load_gastro(Path(os.environ["GMMSSLM_DATA"]) / "gastro")
    return data.dat, data.zm


def assert_same_model(one, other, tolerance=1e-6):
    for name in ("pi", "mu", "sigma", "xi"):
        if one[name] is not None:
            np.testing.assert_allclose(one[name], other[name], rtol=tolerance, atol=tolerance)


def random_problem(rng, n, rough):
    """Rough problems have ties, heavy tails, outliers, wild units or no overlap."""
    p, g = rng.integers(1, 5), rng.integers(2, 5)
    clust = rng.choice(g, n, p=rng.dirichlet(np.full(g, 2 if rough else 20)))
    spread = rng.choice([0, 1, 3, 50]) if rough else 1.5
    noise = rng.standard_t(rng.choice([1, 3, 50]) if rough else 50, (n, p))
    dat = spread * rng.normal(size=(g, p))[clust] + noise * rng.uniform(0.5, 2, (g, 1))[clust]
    if rough:
        dat = dat.round() if rng.random() < 0.25 else dat
        awkward = [rng.random(n) < 0.04, rng.poisson(0.5, n), 0.3 + 1e-16 * rng.integers(3, size=n)]
        if rng.random() < 0.3:  # a rare binary column, a heavily tied one, or rounding noise
            dat[:, -1] = awkward[rng.integers(3)]
        dat[0] *= rng.choice([1, 1, 1e3, 1e6])
        dat = dat * 10.0 ** rng.integers(-8, 9, p)
    probability = rng.choice([0.05, 0.4, 0.9]) if rough else 0.4
    options = {
        "type": rng.choice(["full", "full", "ign", "com"]),
        "ncov": rng.choice([1, 2]),
        "prior": rng.choice([0, 0, 1]),
        "density_weight": rng.choice([1, 1, 0.1]),
        "iter_max": 100,
    }
    hidden = (rng.random(n) < probability) & (options["type"] != "com")
    return pd.DataFrame(dat), pd.Series(clust).mask(hidden), options


def two_classes(n=400, seed=0):
    """Classes 2 apart in x, with u as noise and half of the labels lost: the best error is 16%."""
    rng = np.random.default_rng(seed)
    y = pd.Series(rng.integers(2, size=n))
    X = pd.DataFrame(rng.normal(size=(n, 2)) + [2, 0] * y.to_numpy()[:, None], columns=["x", "u"])
    z = y.mask(rng.random(n) < 0.5)
    votes = pd.DataFrame({j: y.where(rng.random(n) < 0.85, 1 - y) for j in "pqrst"})
    return X, z, y, votes
