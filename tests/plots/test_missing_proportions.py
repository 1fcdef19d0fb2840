"""The proportion of missing labels by class, by a feature and by a covariate."""

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from wording import mentions

import gmmsslm as gm

DAT, ZM, _ = simulate(400)
SITE = pd.Series(np.resize(["$a", "b"], 400), DAT.index, name="site")


@pytest.fixture(scope="module")
def fit():
    return gm.gmmsslm(DAT, ZM, covariates=SITE)


@pytest.mark.parametrize("by", ["class", "site", "Y0 "])
def test_the_table_is_a_grouped_mean_and_the_plot_draws_it(by, fit):
    rows = gm.augment(fit)
    values = {"class": rows._class, "site": SITE, "Y0 ": pd.qcut(DAT.y0, 8)}[by]
    table = gm.missingness_table(fit, by=by)
    assert_allclose(table.missing, ZM.isna().groupby(values, observed=True).mean())
    assert_allclose(table.fitted, rows._missing_prob.groupby(values, observed=True).mean())
    first = table.iloc[0]
    test = stats.binomtest(round(first.missing * first.rows), round(first.rows))
    assert_allclose([first.low, first.high], test.proportion_ci(method="wilson"), atol=2e-3)
    ax = gm.plot_missingness(fit, by=by, ax=Figure().subplots())
    assert_allclose(ax.lines[-1].get_ydata(), table.fitted)


def test_an_unknown_column_is_named(fit):
    with pytest.raises(ValueError, match=mentions("'age'", "'y0'", "'y1'", "'site'")):
        gm.missingness_table(fit, by="age")
