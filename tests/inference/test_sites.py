"""The test of whether ξ₁ differs between sites."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from wording import mentions, says

import gmmsslm as gm

TRUTH = {"pi": [0.5, 0.5], "mu": [[0, 2]], "sigma": [1, 2]}


def sample(slopes, n=900):
    rng = np.random.default_rng(4)
    rows, site = gm.rmix(n, **TRUTH, rng=rng), rng.integers(len(slopes), size=n)
    odds = 0.5 + 0.5 * site + np.take(slopes, site) * np.log(gm.get_entropy(rows.Y, **TRUTH))
    label = np.where(rng.random(n) < expit(odds), np.nan, rows.clust)
    return pd.DataFrame({"y": rows.Y[:, 0], "label": label, "site": np.take(list("abc"), site)})


def test_it_is_the_score_test_of_a_logistic_regression():
    table = sample([1, 1, 1.5])
    fit = gm.gmmsslm(table, "label", covariates=["site"])
    hardness = np.log(np.asarray(gm.get_entropy(table[["y"]], paralist=fit)))
    sites, missing = pd.get_dummies(table.site).to_numpy(float), table.label.isna().to_numpy()
    knots = np.quantile(hardness, [0.1, 0.35, 0.65], method="inverted_cdf")
    null = np.column_stack([sites, hardness, (hardness[:, None] - knots).clip(min=0)])
    found = minimize(
        lambda b: (np.logaddexp(0, null @ b) - missing * (null @ b)).sum(),
        np.zeros(7),
        jac=lambda b: null.T @ (expit(null @ b) - missing),
    )
    q, added = expit(null @ found.x), sites[:, 1:] * hardness[:, None]
    weighted = null.T * q * (1 - q)
    added -= null @ np.linalg.solve(weighted @ null, weighted @ added)
    scores = added * (missing - q)[:, None]
    expected = scores.sum(axis=0) @ np.linalg.solve(scores.T @ scores, scores.sum(axis=0))

    for by in ("site", table.site, table.site.iloc[::-1]):
        test = gm.missingness_test(fit, by=by)
        assert (test.statistic, test.df) == (pytest.approx(expected, rel=1e-4), 2)
    assert says(test, "site*")


def test_it_tells_slopes_from_intercepts():
    for slopes, differs in (([1, 1], False), ([0.3, 2], True)):
        table = sample(slopes)
        fit = gm.gmmsslm(table, "label", covariates=["site"])
        assert (gm.missingness_test(fit, by="site").pvalue < 0.01) == differs


@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_the_null_model_is_found_although_the_fit_has_the_wrong_mechanism():
    # The log odds follow the entropy, not its logarithm, and one site has mostly hard rows.
    rng = np.random.default_rng(0)
    rows = gm.rmix(3000, **TRUTH, rng=rng)
    entropy = np.asarray(gm.get_entropy(rows.Y, **TRUTH))
    site = rng.random(3000) < np.where(entropy > 0.4, 0.9, 0.1)
    label = np.where(rng.random(3000) < expit(6 * entropy - 3), np.nan, rows.clust)
    fit = gm.gmmsslm(rows.Y, label, covariates=pd.DataFrame({"site": site.astype(str)}))
    assert gm.missingness_test(fit, by="site").pvalue > 0.01


def test_copies_of_a_row_are_one_unit():
    table = sample([1, 1.5], 500).assign(patient=range(500))
    once, thrice = (
        gm.missingness_test(
            gm.gmmsslm(x, "label", covariates=["site"], groups="patient"), by="site"
        )
        for x in (table, pd.concat([table] * 3, ignore_index=True))
    )
    assert thrice.statistic == pytest.approx(once.statistic, rel=1e-3)


@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_refusals():
    table = sample([1, 1], 300)
    fit = gm.gmmsslm(table[["y"]], table.label)
    with pytest.raises(ValueError, match=mentions("by='site'", "covariate*")):
        gm.missingness_test(fit, by="site")
    with pytest.raises(gm.FitError, match=mentions("by", "sites")):
        gm.missingness_test(fit, by=["a"] * 300)
    with pytest.raises(ValueError, match=mentions("mechanism='constant'")):
        gm.missingness_test(gm.update(fit, mechanism="constant"), by=table.site)
