"""The power transform, against SciPy and its invariances."""

import numpy as np
import pytest
from designs import simulate
from numpy.testing import assert_allclose
from scipy import stats

import gmmsslm as gm
from gmmsslm._families.wrappers.power import Powers
from gmmsslm._warnings import collecting

DAT, ZM, CLUST = simulate(300, 3)


YEARS = np.array([2011, 2011.2, 2011.5, 2012, 2012.4, 2013.1, 2014, 2015.5, 2018, 2021.2])


@pytest.mark.parametrize("column", [YEARS, 4032 - YEARS, YEARS - 2012, np.exp(10 * (YEARS - 2011))])
def test_powers_stay_distinct_and_moderate(column):
    with collecting():
        powers = gm.gmmsslm(column, list("ababababab"), type="com", transform="power").rule.powers
    values = powers.forward(column[None])[0]
    assert len(np.unique(values)) == 10
    assert np.abs(values).max() < 1e3
    assert np.isfinite(powers.forward(np.array([[-1e99, 1e99]]))).all()


def test_the_transform_is_scipys_yeo_johnson_and_has_an_inverse():
    x, one = np.linspace(-3, 4, 15)[None], np.ones(1)
    for power in (-1, 0, 0.4, 2, 3):
        powers = Powers(power * one, 0 * one, one, -3 * one, 4 * one)
        assert_allclose(powers.forward(x)[0][0], stats.yeojohnson(x[0], power), atol=1e-9)
        assert_allclose(powers.backward(powers.forward(2 * x)[0]), 2 * x, atol=1e-8)


def test_a_transformed_fit_is_a_density_in_the_users_units():
    rows = gm.rmix(500, [0.5, 0.5], [0, 2], 1, rng=0)
    skewed = np.exp(rows.Y)
    raw, fit = (gm.gmmsslm(skewed, rows.clust, type="com", transform=x) for x in (None, "power"))
    grid = np.sinh(np.linspace(-8, 10, 200_001))
    density = np.exp(fit.rule.scores(grid[None])).sum(0)
    assert density[1:] @ np.diff(grid) == pytest.approx(1, abs=1e-3)
    table = gm.compare(raw, fit)
    assert table.df.tolist() == [5, 6]
    on_logs = gm.gmmsslm(rows.Y, rows.clust, type="com").loglik - rows.Y.sum()
    assert raw.loglik + 100 < fit.loglik == pytest.approx(on_logs, abs=5)
    # With nothing else known, a missing value is filled by the mean of the two log-normal classes.
    assert gm.impute(fit, [[np.nan]])[0, 0] == pytest.approx(skewed.mean(), rel=0.1)


def test_a_transformed_fit_ignores_units_offsets_and_mirrors():
    skewed = np.exp(DAT)
    moved = skewed * [1e6, -1, 1e-4] + [0, 2000, 3]
    taus = [gm.predict(gm.gmmsslm(x, ZM, transform="power"), x, "prob") for x in (skewed, moved)]
    assert_allclose(*taus, atol=1e-5)
