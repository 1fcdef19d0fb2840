"""Standard errors, tests and tables, against textbook formulas and numerical derivatives."""

import numpy as np
import pandas as pd
import pytest
from designs import MODELS, assert_same_model, gastro, simulate
from numpy.testing import assert_allclose
from scipy import special, stats
from wording import mentions, says

import gmmsslm as gm

DAT, ZM, CLUST = simulate()


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(DAT, ZM)


def errors(fit, **options):
    covariance = gm.vcov(fit, **options)
    return pd.Series(np.sqrt(np.diag(covariance)), covariance.index)


def derivative(function, point, step=1e-4):
    moves = step * np.eye(len(point))
    return np.array([function(point + x) - function(point - x) for x in moves]) / (2 * step)


def row_objectives(par, dat, zm, g, ncov, alpha):
    """Each row's term of the objective, by SciPy's densities."""
    model = gm.par2list(par, g, dat.shape[1], ncov)
    sigma = [model.sigma] * g if ncov == 1 else model.sigma.T
    densities = [stats.multivariate_normal(model.mu[:, k], sigma[k]).pdf(dat) for k in range(g)]
    joint = model.pi[:, None] * densities
    tau, missing = joint / joint.sum(0), zm.isna().to_numpy()
    t = np.log(tau[0] / tau[1]) ** 2 if (g, ncov) == (2, 1) else np.log(stats.entropy(tau))
    own = tau[zm.fillna(1).astype(int) - 1, np.arange(len(zm))]
    missingness_term = special.log_expit((model.xi[0] + model.xi[1] * t) * np.where(missing, 1, -1))
    return np.where(missing, 0, np.log(own)) + missingness_term + alpha * np.log(joint.sum(0))


@pytest.mark.parametrize("alpha", [1, 0.3])
@pytest.mark.parametrize(("g", "ncov"), MODELS)
def test_covariances_match_numerical_derivatives_in_the_packing_of_r(g, ncov, alpha):
    dat, zm, _ = simulate(150, 2, g, ncov)
    fit = gm.gmmsslm(dat, zm, ncov=ncov, density_weight=alpha)
    par = gm.list2par(paralist=fit)

    def scores(x):
        return derivative(lambda y: row_objectives(y, dat.to_numpy(), zm, g, ncov, alpha), x)

    jacobian = derivative(lambda x: gm.coef(gm.par2list(x, g, 2, ncov)).to_numpy(), par)
    influence = np.linalg.solve(-derivative(lambda x: scores(x).sum(1), par), jacobian)
    sandwich = influence.T @ scores(par) @ scores(par).T @ influence
    assert_allclose(gm.vcov(fit, sandwich=True), sandwich, rtol=2e-3, atol=2e-5)
    expected = jacobian.T @ influence if alpha == 1 else sandwich
    assert_allclose(gm.vcov(fit), expected, rtol=2e-3, atol=2e-5)


@pytest.mark.parametrize("ncov", [1, 2])
def test_complete_labels_give_the_textbook_errors(ncov):
    fit = gm.gmmsslm(DAT * [1e6, 1e-6] + [1e8, 0], CLUST, type="com", ncov=ncov)
    error, count = errors(fit), (CLUST == 2).sum()
    sigma, owner, rows = (fit.sigma, "", 200) if ncov == 1 else (fit.sigma[..., 1], ", 2", count)
    assert error["pi[2]"] == pytest.approx(np.sqrt(fit.pi[1] * fit.pi[2] / 200))
    assert error["mu[y1, 2]"] * 1e6 == pytest.approx(np.sqrt(sigma[1, 1] / count) * 1e6)
    assert error[f"sigma[y0, y0{owner}]"] == pytest.approx(sigma[0, 0] * np.sqrt(2 / rows))
    cross = np.sqrt((sigma[0, 0] * sigma[1, 1] + sigma[0, 1] ** 2) / rows)
    assert error[f"sigma[y0, y1{owner}]"] == pytest.approx(cross)


def test_gastro_standard_errors():
    error = errors(gm.gmmsslm(*gastro()))
    assert (round(error["xi0"], 2), round(error["xi1"], 3)) == (0.55, 0.052)


def test_intervals_stay_in_range():
    fit = gm.gmmsslm([0, 1, 2, 3, 4, 5, 6, 7, 20, 29], [1] * 8 + [2] * 2, type="com")
    interval, estimate = gm.confint(fit, 0.999), gm.coef(fit)
    assert (interval.filter(regex="^(pi|sigma)", axis=0).lower > 0).all()
    assert (interval.filter(regex="^pi", axis=0).upper < 1).all()
    assert ((interval.lower < estimate) & (estimate < interval.upper)).all()
    assert_allclose(interval.loc["mu[x1, 2]"], stats.norm(24.5, 4.5 / 2**0.5).interval(0.999))


def test_no_maximum_gives_an_explanation():
    with pytest.warns(gm.ConvergenceWarning):
        fit = gm.gmmsslm(DAT, ZM, iter_max=1)
    with pytest.raises(gm.FitError, match=mentions("positive definite", "iter_max")):
        gm.vcov(fit)
    assert says(gm.summary(fit), "positive definite")
    assert "nan" not in repr(gm.summary(fit)).lower()


@pytest.mark.parametrize(("ncov", "count"), [(2, 44), (1, 24)])
def test_parameter_counts(ncov, count):
    dat, zm, _ = simulate(300, 4, 3)
    for type, df in [("ign", count), ("full", count + 2)]:
        fit = gm.gmmsslm(dat, zm, type=type, ncov=ncov)
        assert gm.aic(fit) == pytest.approx(2 * df - 2 * fit.loglik)
        assert gm.bic(fit) == pytest.approx(np.log(300) * df - 2 * fit.loglik)
        assert gm.glance(fit).loc[0, "df"] == df == len(gm.coef(fit)) - 1


def test_the_test_and_compare_give_the_ignorable_fit_its_bernoulli_term(base_fit):
    ignorable = gm.gmmsslm(DAT.iloc[::-1, ::-1], ZM, type="ign")
    null = ignorable.loglik + stats.bernoulli.logpmf(ZM.isna(), ZM.isna().mean()).sum()
    test, table = gm.missingness_test(base_fit), gm.compare(base_fit, ign=ignorable)
    assert test["statistic"] == pytest.approx(2 * (base_fit.loglik - null))
    assert np.log(test.pvalue) == pytest.approx(stats.chi2.logsf(test.statistic, test.df))
    assert table.loc["ign", ["loglik", "df"]].tolist() == pytest.approx([null, 12])
    assert table.loc["ign", "delta_aic"] == pytest.approx(test.statistic - 2)
    assert gm.compare(ignorable).loc[1, "aic"] == gm.aic(ignorable)
    assert gm.summary(base_fit).test == test


@pytest.mark.parametrize(
    "other",
    [
        lambda: gm.gmmsslm(DAT, CLUST, type="com"),
        lambda: gm.gmmsslm(DAT * 2, ZM),
        lambda: gm.gmmsslm(DAT, ZM, weights=np.full(200, 2)),
        lambda: gm.gmmsslm(DAT.assign(y1=DAT.y1.to_numpy()[::-1]), ZM),
    ],
)
def test_fits_of_different_data_are_refused(other, base_fit):
    with pytest.raises(ValueError, match=mentions(2, "cross_validate")):
        gm.compare(base_fit, other())


@pytest.mark.parametrize("options", [{}, {"prior": 2}, {"ncov": 1}, {"type": "ign"}])
def test_weights_equal_repeated_rows(options):
    weights = np.random.default_rng(0).integers(0, 4, 200)
    rows = np.repeat(np.arange(200), weights)
    weighted = gm.gmmsslm(DAT, ZM, weights=weights, **options)
    repeated = gm.gmmsslm(DAT.iloc[rows], ZM.iloc[rows], **options)
    assert_same_model(weighted, repeated)
    assert gm.compare(weighted, repeated).delta_bic.max() < 1e-6
    assert_allclose(errors(weighted, sandwich=True), errors(repeated, sandwich=True), rtol=1e-5)


@pytest.mark.parametrize(("g", "ncov"), MODELS)
def test_posterior_intervals_match_a_numerical_delta_method(g, ncov):
    dat, zm, _ = simulate(g=g, ncov=ncov)
    fit, rows = gm.gmmsslm(dat, zm, ncov=ncov), dat.iloc[:4]
    par = gm.list2par(paralist=fit)

    def log_odds(x):
        return special.logit(
            gm.predict(gm.par2list(x, g, 2, ncov), rows.to_numpy(), "prob")
        ).ravel()

    jacobian = derivative(lambda x: gm.coef(gm.par2list(x, g, 2, ncov)).to_numpy(), par)
    slopes = np.linalg.pinv(jacobian) @ derivative(log_odds, par)
    half_width = stats.norm.ppf(0.95) * np.sqrt(
        np.diag(slopes.T @ gm.vcov(fit).to_numpy() @ slopes)
    )
    found = gm.predict(fit, rows, "prob", interval=True, level=0.9)
    pd.testing.assert_frame_equal(found.prob, gm.predict(fit, rows, "prob"))
    assert_allclose(np.ravel(found.lower), special.expit(log_odds(par) - half_width), rtol=1e-4)
    assert_allclose(np.ravel(found["upper"]), special.expit(log_odds(par) + half_width), rtol=1e-4)


def test_tidy_and_augment(base_fit):
    tidy = gm.tidy(base_fit, conf_int=True).set_index("term")
    assert_allclose(tidy[["conf_low", "conf_high"]], gm.confint(base_fit))
    tested = tidy.p_value.dropna()  # a proportion or a variance of zero is no hypothesis
    assert [name[:2] for name in tested.index] == ["mu"] * 4 + ["si"] * 2 + ["xi"] * 2
    assert_allclose(
        tested, 2 * stats.norm.sf(abs(gm.coef(base_fit) / errors(base_fit))[tested.index])
    )
    table = gm.augment(base_fit)
    assert table.index.equals(DAT.index)
    assert_allclose(table["_label"], ZM)
    assert_allclose(table[["_prob_1", "_prob_2"]], gm.predict(base_fit, DAT, "prob"))
    # The score equation of the intercept.
    assert table["_missing_prob"].sum() == pytest.approx(ZM.isna().sum())
    new = gm.augment(base_fit, DAT.assign(note="kept"))
    assert (new["note"].iloc[0], new["_class"].tolist()) == ("kept", table["_class"].tolist())


def test_a_density_weight_replaces_or_refuses_likelihood_inference():
    fit = gm.gmmsslm(DAT, ZM, density_weight=0.5)
    test = gm.missingness_test(fit)
    assert test.statistic == pytest.approx((fit.xi[1] / errors(fit, sandwich=True)["xi1"]) ** 2)
    assert says(gm.summary(fit), "sandwich", "Wald")
    for refused in (gm.aic, gm.bic, gm.compare, lambda x: gm.vcov(x, sandwich=False)):
        with pytest.raises(ValueError, match=mentions("density_weight")):
            refused(fit)


def test_html_escapes_names():
    fit = gm.gmmsslm(DAT.rename(columns={"y0": "<b>$x$"}), ZM.map({1: "<script>", 2: "a&b"}))
    for html in (fit._repr_html_(), gm.summary(fit)._repr_html_()):
        assert "<table" in html
        assert "<script>" not in html
        assert "<b>" not in html
        assert "&lt;script&gt;" in html
