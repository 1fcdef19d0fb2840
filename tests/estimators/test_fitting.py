"""What a fit promises: its starts, its ending, its prior, and none of the R package's faults."""

import contextlib
import itertools

import numpy as np
import pandas as pd
import pytest
from designs import MODELS, assert_same_model, gastro, simulate, truth
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from wording import mentions, says

import gmmsslm as gm


@pytest.mark.parametrize("options", [{}, {"prior": 2}, {"density_weight": 0.2}, {"starts": 6}])
@pytest.mark.parametrize(("g", "ncov"), MODELS)
def test_the_reported_likelihood_belongs_to_the_reported_parameters(g, ncov, options):
    dat, zm, clust = simulate(g=g, ncov=ncov)
    for type, labels, loglk in [
        ("full", zm, gm.loglk_full),
        ("ign", zm, gm.loglk_ig),
        ("com", clust, gm.loglk_ig),
    ]:
        fit = gm.gmmsslm(dat, labels, type=type, ncov=ncov, **options)
        assert fit.loglik == pytest.approx(loglk(dat, labels, paralist=fit), abs=1e-7)
        assert (fit.convergence, fit.objective, fit.type) == (0, -fit.loglik, type)


@pytest.mark.parametrize(("g", "ncov"), MODELS)
def test_a_general_optimiser_cannot_improve_a_fit(g, ncov):
    dat, zm, _ = simulate(100, 1, g, ncov)
    fit = gm.gmmsslm(dat, zm, ncov=ncov)
    polished = optimize.minimize(
        lambda par: gm.neg_objective_function(dat.to_numpy(), zm.to_numpy(), g, par, ncov),
        gm.list2par(paralist=fit),
    )
    assert polished.fun == pytest.approx(fit.objective, abs=1e-7)


def test_the_fit_has_the_slots_of_r():
    dat, zm, _ = simulate()
    fit = gm.gmmsslm(dat, zm)
    assert (fit["n"], fit.p, fit.g, fit.ncov, fit.link) == (200, 2, 2, 2, "log entropy")
    pd.testing.assert_frame_equal(fit.obs, dat)
    pd.testing.assert_series_equal(fit.m, zm.isna(), check_names=False)
    assert list(gm.paraextract(fit)) == ["pi", "mu", "sigma", "xi"]
    ignorable = gm.gmmsslm(dat, zm, xi=[1, 2], type="ign")
    assert ignorable.xi.tolist() == [1, 2]
    assert list(gm.paraextract(ignorable)) == ["pi", "mu", "sigma"]
    with pytest.raises(AttributeError):
        fit.loglik = 0


@pytest.mark.parametrize(("ncov", "sign"), [(2, "xi1 > 0"), (1, "xi1 < 0")])
def test_printing_explains_the_sign_of_xi1(ncov, sign):
    dat, zm, clust = simulate(ncov=ncov)
    assert says(gm.gmmsslm(dat, zm, ncov=ncov), sign, "more likely")
    reverse = gm.gmmsslm(dat, clust.where(zm.isna()), paralist=truth(ncov=ncov) | {"xi": None})
    assert says(reverse, "less likely")


def test_closed_forms_are_the_sample_moments():
    dat, zm, clust = simulate(g=3)
    for estimate, labels in [
        (gm.gmmsslm(dat, clust, type="com"), clust),
        (gm.initialvalue(dat, zm, 3), zm),
    ]:
        groups = dat.groupby(labels)
        assert_allclose(estimate.pi, groups.size() / labels.count())
        assert_allclose(estimate.mu, groups.mean().T)
        assert_allclose(estimate.sigma, np.dstack([x.cov(ddof=0) for _, x in groups]))
    pooled = (dat - dat.groupby(clust).transform("mean")).cov(ddof=0)
    assert_allclose(gm.initialvalue(dat, clust, ncov=1).sigma, pooled)


def test_initialvalue_with_one_label_in_a_class_or_none():
    with pytest.warns(gm.DataWarning, match=mentions(2, "singular")):
        start = gm.initialvalue([0, 2, 5, 9], [1, 1, 2, None], 2)
    assert_allclose(start.sigma.ravel(), [1, np.var([0, 2, 5, 9]) / 2])
    with pytest.raises(gm.FitError, match=mentions(3, "label*")):
        gm.initialvalue([0, 2, 5, 9], [1, 1, 2, 2], 3)


def test_a_class_without_labels_drops_no_rows():
    density = stats.norm.pdf([[0.3], [1.0]], [0, 2]) / 2
    expected = np.log(density[0, 0]) + np.log(density[1].sum())
    assert gm.loglk_ig([0.3, 1], [1, None], [0.5, 0.5], [0, 2], 1) == pytest.approx(expected)
    dat, zm, _ = simulate(g=3)
    fit = gm.gmmsslm(dat, zm.mask(zm == 3), paralist=truth(g=3), type="ign")
    assert (fit.convergence, list(fit.classes)) == (0, [1, 2, 3])


def test_more_starts_are_never_worse():
    dat, zm, _ = simulate(50, g=3, seed=4)
    fits = [gm.gmmsslm(dat, zm, starts=k, prior=1e-9) for k in (1, 2, 3, 8, 20)]
    assert [fit.starts for fit in fits] == [1, 2, 3, 8, 20]
    assert np.diff([fit.loglik for fit in fits]).min() > -1e-5


@pytest.mark.filterwarnings("ignore::gmmsslm.ConvergenceWarning")
def test_default_starts_find_the_truth_started_maximum_on_table_3():
    rng, short = np.random.default_rng(0), []
    priors = [(0.5, 0.35, 0.15), (1 / 3,) * 3]
    for pi, *scales in list(itertools.product(priors, [0.5, 1.5, 2.5], [1, 2, 3], [2, 4, 6])) * 2:
        sigma = np.dstack([scale * np.eye(2) for scale in scales])
        model = {"pi": pi, "mu": [[-1, 1, 1], [0, 0, 0]], "sigma": sigma, "xi": [3, 7]}
        rows = gm.rmix(200, paralist=model, rng=rng)
        zm = np.where(gm.rlabel(rows.Y, paralist=model, rng=rng), np.nan, rows.clust)
        if len(set(zm[zm > 0])) == 3:
            best = gm.gmmsslm(rows.Y, zm, paralist=model).loglik
            short.append(gm.gmmsslm(rows.Y, zm).loglik < best - 0.01)
    assert len(short) > 100
    assert np.mean(short) <= 0.03


def test_exploring_a_subsample_ends_at_the_maximum_of_all_rows():
    dat, zm, _ = simulate(30_000, g=3)
    fit = gm.gmmsslm(dat, zm)
    assert fit.starts == 3
    assert_same_model(fit, gm.gmmsslm(dat, zm, paralist=truth(g=3)))


def test_wide_data_end_soon_and_say_why():
    dat, zm, _ = simulate(600, p=30)
    with pytest.warns(gm.ConvergenceWarning, match=mentions("xi", "infinite", "features")):
        assert gm.gmmsslm(dat, zm, starts=1).iteration < 60
    assert gm.gmmsslm(dat, zm, ncov=1).convergence == 0


def test_a_saddle_is_not_reported_as_a_maximum():
    rows = np.concatenate([np.linspace(-4, -2, 20), np.linspace(2, 4, 20)])
    with pytest.warns(gm.ConvergenceWarning, match=mentions("saddle")):
        fit = gm.gmmsslm(rows, [None] * 40, [0.5, 0.5], [0, 0], [rows.var()] * 2, type="ign")
    assert fit.convergence == 1


def test_iter_max_and_the_tolerance_of_r():
    dat, zm, _ = simulate()
    with pytest.warns(gm.ConvergenceWarning, match=mentions("iter_max")):
        fit = gm.gmmsslm(dat, zm, iter_max=1)
    assert (fit.convergence, fit.iteration) == (1, 1)
    assert fit.loglik == pytest.approx(gm.loglk_full(dat, zm, paralist=fit))
    assert_same_model(gm.gmmsslm(dat, zm, rel_tol=1e-15), gm.gmmsslm(dat, zm))


@pytest.mark.parametrize("ncov", [1, 2])
def test_perfect_separation_warns(ncov):
    dat, _, clust = simulate(ncov=ncov)
    entropy = gm.get_entropy(dat, paralist=truth(ncov=ncov))
    with pytest.warns(gm.ConvergenceWarning, match=mentions("xi", "infinite")):
        fit = gm.gmmsslm(dat, clust.mask(entropy > 0.5), ncov=ncov)
    assert fit.convergence == 1
    assert np.isfinite([fit.loglik, *fit.xi]).all()


@pytest.mark.parametrize("label", [1, np.nan])
@pytest.mark.parametrize(("g", "ncov"), MODELS)
def test_a_row_a_thousand_standard_deviations_away(g, ncov, label):
    dat, zm, _ = simulate(g=g, ncov=ncov)
    dat.iloc[0], zm.iloc[0] = [1000, -1000], label
    assert np.isfinite(gm.loglk_full(dat, zm, paralist=truth(2, g, ncov)))
    for start in (None, truth(2, g, ncov)):
        with pytest.warns(gm.ModelWarning, match=mentions(7, "family='t'")):
            fit = gm.gmmsslm(dat, zm, paralist=start, ncov=ncov)
        assert fit.convergence == 0
        assert fit.loglik == pytest.approx(gm.loglk_full(dat, zm, paralist=fit), abs=1e-5)


def test_collapsed_starts_are_counted_and_all_collapsing_is_an_error():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(size=(40, 2)), [[9, 9], [9.5, 9.2]]])
    zm = [1] * 30 + [None] * 10 + [2, 2]
    with pytest.raises(gm.FitError, match=mentions("singular", 2, "prior=1")):
        gm.gmmsslm(rows, zm, type="ign", starts=1)
    assert gm.gmmsslm(rows, zm, type="ign", prior=1).convergence == 0
    fits = []
    for seed in range(12):
        dat, _, clust = simulate(20, seed=seed)
        with contextlib.suppress(gm.FitError):
            fits.append(gm.gmmsslm(dat, clust.where(~clust.duplicated()), type="ign"))
    assert any(fit.collapsed for fit in fits)
    assert min(np.linalg.eigvalsh(fit.sigma.T).min() for fit in fits) > 1e-3


def test_the_prior_is_extra_rows_spread_like_the_data():
    dat, zm, _ = simulate(p=1)
    extra = dat.y0.mean() + dat.y0.std(ddof=0) * np.array([-1, 1, -1, 1])
    padded = gm.gmmsslm([*dat.y0, *extra], [*zm, 1, 1, 2, 2], type="ign")
    assert_same_model(gm.gmmsslm(dat, zm, type="ign", prior=2), padded)


def test_predict():
    dat, zm, _ = simulate(p=1)
    fit = gm.gmmsslm(dat, zm)
    pd.testing.assert_series_equal(
        gm.predict(fit), gm.bayesclassifier(dat, paralist=fit)[zm.isna()]
    )
    tau = gm.predict(fit, dat, type="prob")
    assert_allclose(gm.predict(fit, dat, type="entropy"), stats.entropy(tau, axis=1))
    assert_array_equal(gm.predict(fit, dat), tau.idxmax(axis=1))
    assert gm.predict(gm.gmmsslm(dat[zm.notna()], zm.dropna(), type="com")).empty


def test_gastro_reaches_the_best_known_maximum():
    fit = gm.gmmsslm(*gastro())
    assert (fit.convergence, round(fit.loglik, 3)) == (0, 244.955)
    assert_allclose(fit.xi, [1.884, 0.145], atol=5e-4)


def test_gastro_leave_one_out_converges_with_a_prior():
    dat, zm = gastro()
    fits = [gm.gmmsslm(dat.drop(row), zm.drop(row), prior=1) for row in dat.index]
    assert [fit.convergence for fit in fits] == [0] * 76
