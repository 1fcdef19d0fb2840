"""The logistic family, against scikit-learn and cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from wording import mentions

import gmmsslm as gm

DAT, ZM, CLUST = simulate(300, 3)


@pytest.mark.parametrize(("ridge", "inverse"), [(0, 1e12), (4, 0.25)])
def test_the_logistic_family_is_multinomial_regression(ridge, inverse):
    dat, zm, _ = simulate(300, 2, 3)
    scaled = ((dat - dat.mean()) / dat.std(ddof=0)).to_numpy()
    reference = LogisticRegression(C=inverse, tol=1e-10, max_iter=1000).fit(
        scaled[zm.notna()], zm.dropna()
    )
    fit = gm.gmmsslm(dat, zm, type="ign", family="logistic", ncov=1, prior=ridge)
    assert_allclose(gm.predict(fit, dat, "prob"), reference.predict_proba(scaled), atol=1e-5)
    assert_allclose(fit.pi, gm.predict(fit, dat, "prob").mean())


def test_a_logistic_fit_takes_a_missing_value_from_its_correlated_column():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    dat = pd.DataFrame({"x": 50 + 10 * x, "twin": 0.95 * x + 0.31 * rng.normal(size=4000)})
    zm = rng.random(4000) < 1 / (1 + np.exp(-2 * x))
    dat["x"] = dat.x.mask(rng.random(4000) < 0.3)
    fit = gm.gmmsslm(dat, zm, type="com", family="logistic", ncov=1)
    new = pd.DataFrame({"x": [np.nan, 59.5, np.nan], "twin": [1, 1, np.nan]})
    # E[x | twin] is 0.95 standard deviations, where the true probability is 0.87.
    assert_allclose(gm.predict(fit, new, "prob")[True], [0.87, 0.87, 0.5], atol=0.025)
    assert (fit.n, fit.n_incomplete) == (dat.x.count(), dat.x.isna().sum())


def test_the_logistic_family_is_the_limit_of_a_low_density_weight():
    dat, zm, _ = simulate(1000, 1)
    limit = gm.gmmsslm(dat, zm, density_weight=1e-5)
    fit = gm.gmmsslm(dat, zm, family="logistic", prior=0)
    assert_allclose(gm.predict(fit, dat, "prob"), gm.predict(limit, dat, "prob"), atol=1e-3)
    with pytest.raises(ValueError, match=mentions("logistic", "cross_validate")):
        gm.compare(fit, gm.gmmsslm(dat, zm))


def test_a_factor_in_a_logistic_fit_has_the_log_odds_ratio_and_woolfs_error():
    cells = pd.DataFrame({"level": pd.Categorical(list("uvuv")), "zm": list("aabb")})
    counts = np.array([70, 30, 25, 75])
    fit = gm.gmmsslm(cells, "zm", type="com", family="logistic", ncov=1, prior=0, weights=counts)
    effect = gm.tidy(fit).set_index("term").loc["level=v"]
    assert effect.estimate == pytest.approx(np.log(70 * 75 / (30 * 25)))
    assert effect.std_error == pytest.approx(np.sqrt((1 / counts).sum()), rel=1e-4)
