"""Blanks, factors, powers and the logistic family, against cases worked by hand and other code."""

import numpy as np
import pandas as pd
import pytest
from designs import assert_same_model, simulate
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LogisticRegression

import gmmsslm as gm
from gmmsslm._families.wrappers.power import Powers
from gmmsslm._warnings import collecting
from gmmsslm.sklearn import GMMSSLMClassifier

DAT, ZM, CLUST = simulate(300, 3)
HOLES = DAT.mask((np.random.default_rng(1).random(DAT.shape) < 0.3) & [False, True, True])
CORRELATED = {"pi": [0.25, 0.75], "mu": [[0, 2], [0, 2]], "sigma": [[1, 0.8], [0.8, 1]]}


def test_blanks_are_neither_dropped_nor_filled():
    first = pd.DataFrame({"u": np.arange(1, 9), "v": [1, 3, 2, 5, 4, None, None, None]})
    fit = gm.gmmsslm(pd.concat([first, first + 20]), list("a" * 8 + "b" * 8), type="com")
    assert_allclose([fit.mu.loc["v", "a"], *fit.sigma[1, :, 0]], [4.2, 4.2, 4.08], atol=1e-5)
    assert "6 blank cells" in repr(gm.summary(fit))


def test_a_row_is_classified_by_what_it_has():
    rows = [[0, np.nan], [np.nan, np.nan], [1, 1]]
    assert_allclose(gm.predict(CORRELATED, rows, "prob")[:, 0], [0.7112, 0.25, 0.25], atol=5e-5)
    assert_allclose(gm.impute(CORRELATED, rows), [[0, 0.4 * 0.2888], [1.5, 1.5], [1, 1]], atol=5e-5)


@pytest.mark.parametrize("family", ["gaussian", "t"])
def test_the_likelihood_with_blanks_is_that_of_each_rows_marginal(family):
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
    with pytest.raises(ValueError, match="Those rows are empty"):
        gm.gmmsslm(HOLES.assign(y0=DAT.y0.shift()).mask(DAT.y0.shift().isna(), axis=0), ZM)


def test_a_factor_is_matched_by_value_and_an_unseen_level_is_blank():
    fit = gm.gmmsslm(
        pd.DataFrame({"f": pd.Categorical(list("AAACCCCA"))}), list("aaaabbbb"), type="com"
    )
    new = pd.DataFrame({"f": pd.Categorical(list("ABC"), list("CBA"))})
    with pytest.warns(gm.DataWarning, match="level 'B'"):
        # Half a row of smoothing for each level turns 3/4 into 3.5/5.
        assert_allclose(gm.predict(fit, new, "prob")["a"], [0.7, 0.5, 0.3], atol=1e-6)
    assert gm.predict(fit, pd.DataFrame({"f": ["A", " c"]})).tolist() == ["a", "b"]
    assert gm.glance(fit).df[0] == 3


def test_text_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match=r"'site'.*astype\('category'\)"):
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
    # With nothing else known, a blank is filled by the mean of the two log-normal classes.
    assert gm.impute(fit, [[np.nan]])[0, 0] == pytest.approx(skewed.mean(), rel=0.1)


def test_a_transformed_fit_ignores_units_offsets_and_mirrors():
    skewed = np.exp(DAT)
    moved = skewed * [1e6, -1, 1e-4] + [0, 2000, 3]
    taus = [gm.predict(gm.gmmsslm(x, ZM, transform="power"), x, "prob") for x in (skewed, moved)]
    assert_allclose(*taus, atol=1e-5)


@pytest.mark.parametrize(("ridge", "inverse"), [(0, 1e12), (4, 0.25)])
def test_the_logistic_family_is_multinomial_regression(ridge, inverse):
    dat, zm, _ = simulate(300, 2, 3)
    scaled = ((dat - dat.mean()) / dat.std(ddof=0)).to_numpy()
    peer = LogisticRegression(C=inverse, tol=1e-10, max_iter=1000).fit(
        scaled[zm.notna()], zm.dropna()
    )
    fit = gm.gmmsslm(dat, zm, type="ign", family="logistic", ncov=1, prior=ridge)
    assert_allclose(gm.predict(fit, dat, "prob"), peer.predict_proba(scaled), atol=1e-5)
    assert_allclose(fit.pi, gm.predict(fit, dat, "prob").mean())


def test_a_logistic_fit_takes_a_missing_value_from_its_correlated_column():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    dat = pd.DataFrame({"x": 50 + 10 * x, "twin": 0.95 * x + 0.31 * rng.normal(size=4000)})
    zm = rng.random(4000) < 1 / (1 + np.exp(-2 * x))
    dat["x"] = dat.x.mask(rng.random(4000) < 0.3)
    fit = gm.gmmsslm(dat, zm, type="com", family="logistic", ncov=1)
    new = pd.DataFrame({"x": [np.nan, 59.5, np.nan], "twin": [1, 1, np.nan]})
    # E[x | twin] is 0.95 standard deviations, where the true chance is 0.87.
    assert_allclose(gm.predict(fit, new, "prob")[True], [0.87, 0.87, 0.5], atol=0.025)
    assert fit.n == 4000


def test_the_logistic_family_is_the_limit_of_a_low_density_weight():
    dat, zm, _ = simulate(1000, 1)
    limit = gm.gmmsslm(dat, zm, density_weight=1e-5)
    fit = gm.gmmsslm(dat, zm, family="logistic", prior=0)
    assert_allclose(gm.predict(fit, dat, "prob"), gm.predict(limit, dat, "prob"), atol=1e-3)
    with pytest.raises(ValueError, match="leaves out the features"):
        gm.compare(fit, gm.gmmsslm(dat, zm))


def test_a_factor_in_a_logistic_fit_has_the_log_odds_ratio_and_woolfs_error():
    cells = pd.DataFrame({"level": pd.Categorical(list("uvuv")), "zm": list("aabb")})
    counts = np.array([70, 30, 25, 75])
    fit = gm.gmmsslm(cells, "zm", type="com", family="logistic", ncov=1, prior=0, weights=counts)
    effect = gm.tidy(fit).set_index("term").loc["level_effect[level=u, a]"]
    assert 4 * effect.estimate == pytest.approx(np.log(70 * 75 / (30 * 25)))
    assert 4 * effect.std_error == pytest.approx(np.sqrt((1 / counts).sum()), rel=1e-4)


def test_blanks_that_leave_an_estimate_without_rows_draw_a_warning():
    dat, _, clust = simulate(200)
    with pytest.warns(gm.DataWarning, match="'y1' is blank in every row labelled 1"):
        gm.gmmsslm(dat.assign(y1=dat.y1.mask(clust == 1)), clust, type="com", ncov=1)
    with pytest.warns(gm.DataWarning, match="No row has both of the columns 'y0', 'y1'"):
        gm.gmmsslm(dat.mask(np.tile(np.eye(2, dtype=bool), (100, 1))), clust, type="com", prior=1)


@pytest.mark.parametrize("form", ["VEV", "EVE", "EEV", "VVE"])
def test_a_duplicated_column_is_named_under_any_full_form(form):
    dat, zm, _ = simulate(200)
    with pytest.raises(gm.FitError, match="'twice' of dat duplicates 'y0'"):
        gm.gmmsslm(dat.assign(twice=2 * dat.y0), zm, covariance=form)
