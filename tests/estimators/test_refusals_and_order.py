"""A fit's refusals name the true cause, and its starts ignore the order of the rows."""

import numpy as np
import pytest
from designs import assert_same_model, simulate
from wording import mentions

import gmmsslm as gm
from gmmsslm._warnings import collecting

DAT, ZM, CLUST = simulate(300)


@pytest.mark.parametrize("seed", range(4))
def test_row_order_does_not_matter_where_starts_use_a_subsample(seed):
    rng = np.random.default_rng(seed)
    clust = np.arange(12_000) % 4
    dat = 1.5 * rng.normal(size=(4, 2))[clust] + rng.standard_t(6, (12_000, 2)).round(seed + 1)
    zm, order = np.where(np.arange(12_000) < 12, clust, np.nan), rng.permutation(12_000)
    with collecting():
        fits = [gm.gmmsslm(dat[x], zm[x], type="ign") for x in (slice(None), order)]
    assert_same_model(*fits, 1e-5)


@pytest.mark.parametrize(
    ("dat", "zm", "error", "names"),
    [
        (DAT, ["a"] * 5 + [None] * 295, gm.FitError, ["'a'", 5, 300]),
        (
            simulate(300, 4)[0],
            ["a"] * 3 + ["b"] * 297,
            gm.FitError,
            ["'a'", 3, "prior=1", "ncov=1"],
        ),
        (DAT * [1, 3e103], ZM, ValueError, ["'y1'", "overflow*"]),
        (DAT * [1, 1e-170], ZM, gm.FitError, ["'y1'", "underflow*"]),
        (DAT.assign(y0=DAT.y0 + 1e5 * CLUST), ZM, gm.FitError, ["'y0'", "outlier*", "type='com'"]),
        (
            np.random.default_rng(0).random((300, 200)),
            np.arange(300) % 30,
            gm.FitError,
            ["100,000"],
        ),
    ],
)
def test_a_refusal_gives_the_true_cause(dat, zm, error, names):
    with pytest.raises(error, match=mentions(*names)):
        gm.gmmsslm(dat, zm, type="ign")
