"""Folds fitted as one batch of counts, against each fold's rows fitted alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gmmsslm._core.posterior import posterior
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._fitting.search import estimate

N = 180
COUNTS = 1.0 * (np.arange(N) % 3 != np.arange(3)[:, None])


def table(has_missing, levels):
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=N)
    rows = np.exp((rng.normal(size=(3, N)) + rng.normal(size=N) + 2.5 * classes) / 3)
    if levels:
        rows[2] = np.digitize(rows[2], [1, 2])
    if has_missing:
        rows[1:][rng.random((2, N)) < 0.15] = np.nan
    return rows[None], np.where(rng.random(N) < 0.4, -1, classes)[None]


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("options", [{}, {"transform": "power"}, {"levels": (0, 0, 3)}], ids=str)
@pytest.mark.parametrize(
    "spec",
    [
        Spec(prior=1.0, shrinkage=0.2),
        Spec("t", "EEE", prior=1.0),
        Spec("logistic", "EEE", "agreement", prior=1.0),
        Spec("logistic", "VVV", prior=1.0),
    ],
    ids=lambda spec: f"{spec.family}-{spec.covariance}",
)
def test_no_held_out_row_informs_a_fold(spec, options, has_missing):
    spec = spec._replace(**options)
    rows, codes = table(has_missing, spec.levels)
    batch = estimate(Sample.from_codes(rows, codes, 2, COUNTS), spec)
    for fold, counts in enumerate(COUNTS):
        alone = estimate(Sample.from_codes(rows, codes, 2).take(np.flatnonzero(counts)), spec)
        ours, expected = batch.rule.select([fold]).scores(rows), alone.rule.scores(rows)
        assert_allclose(posterior(ours)[1], posterior(expected)[1], atol=1e-6)
        assert batch.loglik[fold] == pytest.approx(alone.loglik[0], abs=1e-5)
