"""Missing values and factors, against cases worked by hand."""

import numpy as np
import pandas as pd
import pytest
from designs import assert_same_model, simulate
from numpy.testing import assert_allclose
from scipy import stats
from wording import mentions, sentences_with

import gmmsslm as gm
from gmmsslm.sklearn import GMMSSLMClassifier

DAT, ZM, CLUST = simulate(300, 3)
HOLES = DAT.mask((np.random.default_rng(1).random(DAT.shape) < 0.3) & [False, True, True])
CORRELATED = {"pi": [0.25, 0.75], "mu": [[0, 2], [0, 2]], "sigma": [[1, 0.8], [0.8, 1]]}


def test_missing_values_are_neither_dropped_nor_filled():
    first = pd.DataFrame({"u": np.arange(1, 9), "v": [1, 3, 2, 5, 4, None, None, None]})
    fit = gm.gmmsslm(pd.concat([first, first + 20]), list("a" * 8 + "b" * 8), type="com")
    assert_allclose([fit.mu.loc["v", "a"], *fit.sigma[1, :, 0]], [4.2, 4.2, 4.08], atol=1e-5)
    assert sentences_with(gm.summary(fit), 6, "values", "missing at random")


def test_a_row_is_classified_by_what_it_has():
    rows = [[0, np.nan], [np.nan, np.nan], [1, 1]]
    assert_allclose(gm.predict(CORRELATED, rows, "prob")[:, 0], [0.7112, 0.25, 0.25], atol=5e-5)
    assert_allclose(gm.impute(CORRELATED, rows), [[0, 0.4 * 0.2888], [1.5, 1.5], [1, 1]], atol=5e-5)


@pytest.mark.parametrize("family", ["gaussian", "t"])
def test_the_likelihood_with_missing_values_is_that_of_each_rows_marginal(family):
    fit, total = gm.gmmsslm(HOLES, CLUST, type="com", family=family), 0
    for row, k in zip(HOLES.to_numpy(), CLUST - 1, strict=True):
        seen = ~np.isnan(row)
        shape = fit.mu.to_numpy()[seen, k], fit.sigma[..., k][np.ix_(seen, seen)]
        density = (
            stats.multivariate_t(*shape, fit.df.iloc[k])
            if family == "t"
            else stats.multivariate_normal(*shape)
        )
        total += np.log(fit.pi.iloc[k]) + density.logpdf(row[seen])
    assert fit.loglik == pytest.approx(total, abs=1e-7)


@pytest.mark.parametrize("options", [{}, {"transform": "power"}, {"shrinkage": 0.3, "prior": 1}])
def test_weights_repeat_rows_of_every_kind(options):
    dat = HOLES.assign(flag=(DAT.y1 > 0.5).astype("category"))
    repeated = np.arange(300).repeat(CLUST)
    weighted = gm.gmmsslm(dat, ZM, weights=CLUST, **options)
    plain = gm.gmmsslm(dat.iloc[repeated], ZM.iloc[repeated], **options)
    assert_same_model(weighted, plain, 1e-5)
    assert gm.compare(weighted, plain).delta_aic.max() < 1e-4


def test_an_empty_row_is_refused_in_a_fit():
    with pytest.raises(ValueError, match=mentions("dropna(how='all')")):
        gm.gmmsslm(HOLES.assign(y0=DAT.y0.shift()).mask(DAT.y0.shift().isna(), axis=0), ZM)


def test_a_factor_is_matched_by_value_and_an_unseen_level_is_missing():
    fit = gm.gmmsslm(
        pd.DataFrame({"f": pd.Categorical(list("AAACCCCA"))}), list("aaaabbbb"), type="com"
    )
    new = pd.DataFrame({"f": pd.Categorical(list("ABC"), list("CBA"))})
    with pytest.warns(gm.DataWarning, match=mentions("'f'", "'B'")):
        # Half a row of smoothing for each level turns 3/4 into 3.5/5.
        assert_allclose(gm.predict(fit, new, "prob")["a"], [0.7, 0.5, 0.3], atol=1e-6)
    assert gm.predict(fit, pd.DataFrame({"f": ["A", " c"]})).tolist() == ["a", "b"]
    assert gm.glance(fit).df[0] == 3


def test_text_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match=mentions("'site'", "astype('category')")):
        gm.gmmsslm(DAT.assign(site=["x", "y"] * 150), ZM)


def test_mixed_tables_reach_the_studies_and_the_estimator():
    dat = HOLES.assign(flag=(DAT.y1 > 0.5).astype("category"))
    options = {"transform": "power", "covariance": "VEI"}
    fit = gm.gmmsslm(dat, ZM, **options)
    assert_allclose(
        GMMSSLMClassifier(**options).fit(dat, ZM).predict_proba(dat), gm.predict(fit, dat, "prob")
    )
    assert gm.cross_validate(dat, ZM, CLUST, **options).error["full"] < 0.25
    assert gm.learning_curve(dat, CLUST, 80, [50], methods=["ign"], repeats=2).error[0] < 0.3
    assert gm.rmix(5, paralist=fit).Y.flag.dtype == dat.flag.dtype
    assert gm.impute(fit, dat.assign(flag=dat.flag.shift())).notna().all().all()


def test_missing_values_that_leave_an_estimate_without_rows_draw_a_warning():
    dat, _, clust = simulate(200)
    with pytest.warns(gm.DataWarning, match=mentions("'y1'", "missing", 1)):
        gm.gmmsslm(dat.assign(y1=dat.y1.mask(clust == 1)), clust, type="com", ncov=1)
    with pytest.warns(gm.DataWarning, match=mentions("'y0'", "'y1'", "covariance='VVI'")):
        gm.gmmsslm(dat.mask(np.tile(np.eye(2, dtype=bool), (100, 1))), clust, type="com", prior=1)


@pytest.mark.parametrize("form", ["VEV", "EVE", "EEV", "VVE"])
def test_a_duplicated_column_is_named_under_any_full_form(form):
    dat, zm, _ = simulate(200)
    with pytest.raises(gm.FitError, match=mentions("'twice'", "'y0'")):
        gm.gmmsslm(dat.assign(twice=2 * dat.y0), zm, covariance=form)
