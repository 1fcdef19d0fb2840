"""The label models against formulas written out."""

import numpy as np
import pandas as pd
import pytest
from designs import simulate, truth
from numpy.testing import assert_allclose
from scipy.special import expit, xlogy
from sklearn.linear_model import LogisticRegression
from wording import mentions, sentences_with

import gmmsslm as gm

DAT, ZM, CLUST = simulate(300, 2, 3)


def test_a_constant_probability_of_a_missing_label_changes_nothing_but_the_likelihood():
    with pytest.warns(gm.ModelWarning, match=mentions("missing", "column", "compare_mechanisms")):
        fit = gm.gmmsslm(DAT, ZM, mechanism="constant")
    ignorable = gm.gmmsslm(DAT, ZM, type="ign")
    assert_allclose(fit.mu, ignorable.mu, atol=1e-6)
    assert expit(fit.xi) == pytest.approx([ZM.isna().mean()])
    assert gm.compare(fit, ignorable).delta_aic.max() < 1e-6
    with pytest.raises(gm.FitError, match=mentions("mechanism='constant'", "null")):
        gm.missingness_test(fit)


@pytest.mark.parametrize(("ncov", "mechanism"), [(1, "entropy"), (2, "margin")])
def test_a_mechanism_that_is_not_rs_choice_stays_with_its_fit(ncov, mechanism):
    dat, zm, _ = simulate(300)
    fit = gm.gmmsslm(dat, zm, ncov=ncov, mechanism=mechanism)
    tau = gm.predict(fit, dat, "prob")
    t = np.log(gm.predict(fit, dat, "entropy")) if ncov == 1 else np.log(tau[1] / tau[2]) ** 2
    q = expit(fit.xi[0] + fit.xi[1] * t)
    for model in (fit, gm.paraextract(fit), dict(gm.paraextract(fit))):
        loglik = gm.loglk_miss(dat, zm, paralist=model)
        assert loglik == pytest.approx(np.log(np.where(zm.isna(), q, 1 - q)).sum())


def test_the_margin_is_the_squared_discriminant_where_a_third_class_is_far():
    two = truth(2, 2, 1)
    three = {
        "pi": [0.2, 0.3, 0.5],
        "mu": np.column_stack([two["mu"], [0, 90]]),
        "sigma": two["sigma"],
    }
    augmented = [
        gm.augment(x | {"xi": [1, -0.7], "mechanism": "margin"}, DAT) for x in (two, three)
    ]
    assert_allclose(augmented[0]["_missing_prob"], augmented[1]["_missing_prob"], rtol=1e-9)


def test_a_mechanism_needs_a_full_fit():
    with pytest.raises(ValueError, match=mentions("mechanism='entropy'", "type='full'")):
        gm.gmmsslm(DAT, ZM, type="ign", mechanism="entropy")


MODEL = {"pi": [0.2, 0.8], "mu": [[0, 2], [0, 1]], "sigma": np.dstack([np.eye(2), 2 * np.eye(2)])}
XI = {"class": [1.5, -1], "class+entropy": [2, 0, 1], "mixed": [3, 5, 0.3], "agreement": [0.8, 4]}


def missing_probability_by_class(mechanism, xi, tau):
    """P(label missing | row, class), written out: (n, g)."""
    log_entropy = np.log(-xlogy(tau, tau).sum(1, keepdims=True))
    formulas = {
        "class": lambda: expit(xi[:2]) + 0 * tau,
        "class+entropy": lambda: expit(xi[:2] + xi[2] * log_entropy),
        "mixed": lambda: xi[2] + (1 - xi[2]) * expit(xi[0] + xi[1] * log_entropy) + 0 * tau,
        "agreement": lambda: 1 - xi[0] * tau ** (xi[1] - 1),
    }
    return formulas[mechanism]()


def drawn(mechanism, n=3000):
    rows = gm.rmix(n, paralist=MODEL, rng=1)
    hidden = gm.rlabel(
        rows.Y, paralist=MODEL, xi=XI[mechanism], mechanism=mechanism, clust=rows.clust, rng=1
    )
    return rows.Y, np.where(hidden, np.nan, rows.clust), rows.clust


@pytest.mark.parametrize("mechanism", XI)
def test_each_mechanism_has_its_formula_and_is_recovered(mechanism):
    dat, zm, clust = drawn(mechanism)
    is_late = np.isnan(zm) & (np.arange(3000) % 10 == 0)
    fit = gm.gmmsslm(dat, zm, mechanism=mechanism, late=np.where(is_late, clust, np.nan))
    tau = gm.predict(fit, dat, "prob")
    q, own = missing_probability_by_class(mechanism, fit.xi, tau), (np.arange(3000), clust - 1)
    probability = np.select([is_late, np.isnan(zm)], [q[own], (tau * q).sum(1)], 1 - q[own])
    labelled = gm.loglk_ig(gm.study(dat, np.where(is_late, clust, zm)), paralist=fit)
    assert fit.loglik == pytest.approx(labelled + np.log(probability).sum())
    given_missing = (tau * q)[np.isnan(zm) & ~is_late]
    assert_allclose(
        gm.predict(fit, type="prob"), given_missing / given_missing.sum(1, keepdims=True)
    )
    limits = gm.confint(fit, 0.999).iloc[[0, *range(-len(fit.xi), 0)]]
    assert pd.Series([0.2, *XI[mechanism]], limits.index).between(limits.lower, limits.upper).all()
    assert gm.compare_mechanisms(dat, zm).index[0] == mechanism


def test_labels_missing_by_class_cannot_be_drawn_without_the_classes():
    with pytest.raises(ValueError, match=mentions("mechanism='class'", "clust")):
        gm.rlabel([[0, 0]], paralist=MODEL, xi=[1, 0], mechanism="class")


def test_covariates_alone_are_a_logistic_regression_of_the_missingness():
    rng = np.random.default_rng(3)
    table = DAT.assign(site=rng.choice(["north", "south"], 300), year=rng.integers(2010, 2021, 300))
    design = np.column_stack([table.site == "south", table.year - 2015])
    hidden = rng.random(300) < expit(design @ [1, 0.3] - 1)
    options = {"mechanism": "constant", "covariates": ["site", "year"]}
    fit = gm.gmmsslm(table, CLUST.mask(hidden), **options)
    reference = LogisticRegression(C=1e12, tol=1e-10).fit(design, hidden)
    assert list(gm.coef(fit).index[-3:]) == ["xi0", "xi[site=south]", "xi[year - 2015]"]
    assert_allclose(
        gm.augment(fit, table)["_missing_prob"], reference.predict_proba(design)[:, 1], atol=1e-5
    )
    assert gm.loglk_full(table, CLUST.mask(hidden), paralist=fit) == pytest.approx(fit.loglik)
    assert gm.cross_validate(table, CLUST.mask(hidden), CLUST, **options).failed.sum() == 0
    with pytest.raises(ValueError, match=mentions("'site'")):
        gm.rlabel(DAT, paralist=fit)


def test_late_labels_are_checked_against_the_first_round():
    with pytest.raises(ValueError, match=mentions("late", -5)):
        gm.gmmsslm(DAT, ZM, late=pd.Series([1], [-5]))
    assert gm.gmmsslm(DAT, ZM, late=CLUST).n_late == ZM.isna().sum()


@pytest.mark.filterwarnings("ignore::gmmsslm.ConvergenceWarning")
def test_doubtful_covariates_are_named():
    dat, zm, _ = simulate(200)
    dose = pd.Series(np.random.default_rng(0).normal(size=200), dat.index, name="dose")
    with pytest.warns(gm.DataWarning, match=mentions("'dose'", "covariates", -999)):
        gm.gmmsslm(dat, zm, covariates=dose.mask(dose > 1.5, -999))
    site = pd.Series(np.where(zm.isna() & (dose > 0), "a", "b"), dat.index, name="site")
    with pytest.warns(gm.DataWarning, match=mentions("'site'", "'a'", "infinite")):
        gm.gmmsslm(dat, zm, covariates=site)
    with pytest.warns(gm.DataWarning, match=mentions("'dose'", "infinite")):
        gm.gmmsslm(dat, zm, covariates=dose.mask(zm.isna(), dose + 9))
    with pytest.raises(ValueError, match=mentions("'dose'", "date*")):
        gm.gmmsslm(dat, zm, covariates=pd.to_datetime(dose, unit="D"))
    with pytest.raises(ValueError, match=mentions("covariates", "simulate")):
        gm.are(gm.gmmsslm(dat, zm, covariates=dose))


@pytest.mark.parametrize(("probability", "is_at_edge"), [(0.0, True), (0.3, False)])
def test_a_probability_that_runs_to_zero_is_called_not_identified(probability, is_at_edge):
    rows = gm.rmix(400, [0.5, 0.5], [0, 6], [1, 1], rng=0)
    hidden = np.random.default_rng(1).random(400) < np.where(rows.clust == 1, 0.6, probability)
    fit = gm.gmmsslm(rows.Y, np.where(hidden, np.nan, rows.clust), mechanism="class")
    for shown in (fit, gm.summary(fit)):
        assert bool(sentences_with(shown, "class 2", "identifi*")) == is_at_edge
