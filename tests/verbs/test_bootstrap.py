import numpy as np
import pandas as pd
import pytest
from designs import simulate, truth
from numpy.testing import assert_allclose
from wording import mentions, says

import gmmsslm as gm
from gmmsslm._resampling.runner import spawn_seeds

DAT, ZM, CLUST = simulate(600)


@pytest.mark.parametrize("parametric", [False, True])
@pytest.mark.parametrize(("type", "ncov"), [("full", 2), ("ign", 2), ("com", 1)])
def test_spread_agrees_with_the_standard_errors(type, ncov, parametric):
    dat, _, clust = simulate(600, ncov=ncov)
    zm = {"full": ZM, "ign": clust.where(np.arange(600) % 3 > 0), "com": clust}[type]
    fit = gm.gmmsslm(dat, zm, type=type, ncov=ncov)
    result = gm.bootstrap_gmmsslm(fit, B=300, parametric=parametric)
    expected = np.sqrt(np.diag(gm.vcov(fit, sandwich=not parametric)))
    assert_allclose(result.replicates.std(), expected, rtol=0.2)
    assert result.failed == 0
    assert result.sigma_sd.shape == fit.sigma.shape
    assert (result.xi_sd is None) == (type != "full")


def test_a_replicate_is_the_fit_of_its_resampled_rows():
    result = gm.bootstrap_gmmsslm(DAT, ZM, **truth(), type="full", B=20, rng=5, level=0.8)
    counts = np.random.default_rng(spawn_seeds(5, 1)[0]).multinomial(600, np.full(600, 1 / 600), 20)
    rows = np.repeat(np.arange(600), counts[3])
    refit = gm.gmmsslm(DAT.iloc[rows], ZM.iloc[rows])
    table = result.replicates
    assert_allclose(table.loc[3], gm.coef(refit), atol=1e-5)
    assert result["pi_mean"][2] == pytest.approx(table["pi[2]"].mean())
    assert result.mu_sd.loc["y1", 1] == pytest.approx(table["mu[y1, 1]"].std())
    assert result.sigma_sd[1, 0, 1] == pytest.approx(table["sigma[y0, y1, 2]"].std())
    assert_allclose(result.xi_mean, table[["xi0", "xi1"]].mean())
    assert_allclose(result.intervals, table.quantile([0.1, 0.9]).T)


def test_workers_change_nothing():
    fit = gm.gmmsslm(DAT, ZM)
    serial, parallel = (gm.bootstrap_gmmsslm(fit, B=100, n_jobs=k).replicates for k in (1, 2))
    pd.testing.assert_frame_equal(serial, parallel)


def test_failed_refits_are_counted_and_shown():
    with pytest.warns(gm.ConvergenceWarning, match=mentions(200, ("maximum", "converg*"))):
        result = gm.bootstrap_gmmsslm(np.arange(9.0) ** 2, [1] * 7 + [2] * 2, type="com", B=200)
    assert result.failed == result.replicates.isna().all(axis=1).sum()
    both_rows_drawn = 1 - 2 * (8 / 9) ** 9 + (7 / 9) ** 9
    assert result.failed / 200 == pytest.approx(1 - both_rows_drawn, abs=0.1)
    assert says(result, result.failed, "fail*")
