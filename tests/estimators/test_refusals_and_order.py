"""A fit's refusals name the true cause, and its starts ignore the order of the rows."""

import numpy as np
import pytest
from designs import assert_same_model, simulate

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
    ("dat", "zm", "message"),
    [
        (DAT, ["a"] * 5 + [None] * 295, r"only the class 'a' \(5 of 300 rows\)"),
        (simulate(300, 4)[0], ["a"] * 3 + ["b"] * 297, r"class 'a' has 3: prior=1 or ncov=1"),
        (DAT * [1, 3e103], ZM, "'y1'.*overflow: change the units"),
        (DAT * [1, 1e-170], ZM, "'y1'.*underflows"),
        (DAT.assign(y0=DAT.y0 + 1e5 * CLUST), ZM, "'y0' varies.*too far apart"),
        (np.random.default_rng(0).random((300, 200)), np.arange(300) % 30, "limited to 100,000"),
    ],
)
def test_a_refusal_gives_the_true_cause(dat, zm, message):
    with pytest.raises(ValueError, match=message):
        gm.gmmsslm(dat, zm, type="ign")
