"""The share of missing labels by class, by a feature and by a covariate."""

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
FIT = gm.gmmsslm(DAT, ZM, covariates=SITE)
ROWS = gm.augment(FIT)


@pytest.mark.parametrize(
    ("by", "values"), [("class", ROWS._class), ("site", SITE), ("Y0 ", pd.qcut(DAT.y0, 8))]
)
def test_the_table_is_a_grouped_mean_and_the_plot_draws_it(by, values):
    table = gm.missingness_table(FIT, by=by)
    assert_allclose(table.missing, ZM.isna().groupby(values, observed=True).mean())
    assert_allclose(table.fitted, ROWS._missing_prob.groupby(values, observed=True).mean())
    first = table.iloc[0]
    test = stats.binomtest(round(first.missing * first.rows), round(first.rows))
    assert_allclose([first.low, first.high], test.proportion_ci(method="wilson"), atol=2e-3)
    ax = gm.plot_missingness(FIT, by=by, ax=Figure().subplots())
    assert_allclose(ax.lines[-1].get_ydata(), table.fitted)


def test_an_unknown_column_is_named():
    with pytest.raises(ValueError, match=mentions("'age'", "'y0'", "'y1'", "'site'")):
        gm.missingness_table(FIT, by="age")
