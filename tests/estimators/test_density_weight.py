"""The fit that resists a wrong model, and its cross-validated weight."""

import numpy as np
import pandas as pd
import pytest
from designs import assert_same_model, simulate
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from wording import mentions

import gmmsslm as gm
from gmmsslm._resampling.folds import make_folds


def misleading(n=600, seed=0):
    """The classes split along y0, but the rows form two clusters along y1 that mix them."""
    rng = np.random.default_rng(seed)
    clust = rng.integers(1, 3, n)
    dat = pd.DataFrame(rng.normal(size=(n, 2)), columns=["y0", "y1"])
    dat += np.column_stack([2 * clust, 10 * (rng.random(n) < clust / 3)])
    return dat, pd.Series(clust).mask(rng.random(n) < 0.9), clust


def test_a_vanishing_weight_gives_logistic_regression():
    dat, zm, _ = simulate(ncov=1)
    fit = gm.gmmsslm(dat, zm, type="ign", ncov=1, density_weight=1e-5, rel_tol=1e-14)
    reference = LogisticRegression(C=1e12, tol=1e-10).fit(dat[zm.notna()], zm.dropna())
    assert_allclose(gm.predict(fit, dat, "prob"), reference.predict_proba(dat), atol=1e-3)


def test_a_misleading_model_warns_and_its_remedy_works():
    dat, zm, clust = misleading()
    with pytest.warns(gm.ModelWarning, match=mentions("density_weight='cv'")):
        plain = gm.gmmsslm(dat, zm, type="ign")
    robust = gm.gmmsslm(dat, zm, type="ign", density_weight="cv")
    assert (gm.predict(plain, dat) != clust).mean() > 0.3
    assert (gm.predict(robust, dat) != clust).mean() < 0.2
    assert "density_weight" not in "".join(gm.summary(robust).cautions)
    assert_same_model(robust, gm.gmmsslm(dat, zm, type="ign", density_weight=robust.density_weight))


def test_the_path_holds_the_scores_of_plain_refits_and_is_plotted():
    dat, zm, _ = simulate()
    fit = gm.gmmsslm(dat, zm, density_weight="cv", rng=3)
    folds, losses = make_folds(gm.study(dat, zm), rng=3)[0], []
    for k in range(5):
        refit = gm.gmmsslm(dat[folds != k], zm[folds != k], density_weight=0.1)
        rows, labels = gm.augment(refit, dat[folds == k]), zm[folds == k]
        label_loss = (rows["_prob_2"] - (labels - 1)).fillna(0) ** 2
        losses += list(label_loss + (rows["_missing_prob"] - labels.isna()) ** 2)
    path = fit.density_path.set_index("density_weight")
    assert path.loc[0.1, "brier"] == pytest.approx(np.mean(losses), abs=1e-6)
    assert path.index[path.chosen].tolist() == [fit.density_weight]
    ax = gm.plot_density_path(fit, ax=Figure().subplots())
    assert_allclose(ax.containers[0][0].get_ydata().astype(float), path.brier)
