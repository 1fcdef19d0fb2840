"""Seeds of `rmix` and `rlabel`, and parts given beside ``paralist``."""

import numpy as np
import pytest
from designs import simulate
from numpy.testing import assert_allclose, assert_array_equal

import gmmsslm as gm

DAT, ZM, CLUST = simulate(300)


@pytest.fixture(scope="module")
def fit():
    return gm.gmmsslm(DAT, ZM)


@pytest.mark.parametrize("seed", [0, np.int64(5), [1, 2], np.random.SeedSequence(3)])
def test_one_seed_for_rows_and_missing_labels_leaves_them_independent(seed):
    model = {"pi": [0.5, 0.5], "mu": [0, 2], "sigma": [1, 1]}
    rows = gm.rmix(2000, **model, rng=seed)
    hidden = gm.rlabel(rows.Y, **model, xi=[0, 0], rng=seed)
    assert abs(np.corrcoef(hidden, rows.clust)[0, 1]) < 0.08


def test_a_generator_is_used_as_it_is(fit):
    hidden = gm.rlabel(DAT, paralist=fit, xi=[0, 0], rng=np.random.default_rng(1))
    assert_array_equal(hidden, np.random.default_rng(1).random(300) < 0.5)


@pytest.mark.parametrize("as_dict", [False, True])
@pytest.mark.parametrize("part", [{"pi": [0.99, 0.01]}, {"mu": np.eye(2)}, {"sigma": np.eye(2)}])
def test_a_part_beside_paralist_replaces_that_part(as_dict, part, fit):
    model = dict(gm.paraextract(fit)) if as_dict else fit
    whole = {name: np.asarray(fit[name]) for name in ("pi", "mu", "sigma")} | part
    assert_allclose(
        gm.get_clusterprobs(DAT, paralist=model, **part), gm.get_clusterprobs(DAT, **whole)
    )
    assert list(gm.rmix(5, paralist=model, **part).Y) == ["y0", "y1"]
