"""The test and the intervals for ξ with few labels, and where the data do not bound it."""

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from numpy.testing import assert_allclose
from scipy import optimize, stats
from wording import mentions, says, sentences_with

import gmmsslm as gm
from gmmsslm._inference import calibration

DAT, ZM, CLUST = simulate(120, 1)
RNG = np.random.default_rng(1)
FEW = CLUST.mask(RNG.random(120) < 0.85)


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(DAT, FEW)


def test_the_calibration_finds_nothing_to_correct_with_many_labels(monkeypatch):
    monkeypatch.setattr(calibration, "_ENOUGH_LABELS", 1000)
    fit = gm.gmmsslm(*simulate(600, 1)[:2])
    means = [calibration.inflation_of_test(fit), *calibration.inflation_of_profiles(fit, [1, 1])]
    assert max(means) < 1 + 3 * np.sqrt(2 / 100)  # the mean of 100 chi-squared variables


def test_the_calibration_is_the_mean_ratio_of_separate_fits(monkeypatch):
    drawn, draw = [], calibration._samples
    monkeypatch.setattr(calibration, "_MOST_DRAWS", 12)
    monkeypatch.setattr(calibration, "_samples", lambda x: drawn.append(draw(x)) or drawn[0])
    test, ratios = gm.missingness_test(gm.gmmsslm(DAT, FEW)), []
    for rows, labelled in zip(drawn[0].rows, drawn[0].labelled, strict=True):
        zm = np.where(labelled.any(0), labelled.argmax(0) + 1, np.nan)
        null = gm.gmmsslm(rows.T, zm, type="ign")
        loglik = gm.compare(gm.gmmsslm(rows.T, zm, paralist=null), null).loglik
        ratios.append(2 * (loglik[1] - loglik[2]))
    assert np.mean(ratios) > 1
    assert test.pvalue == pytest.approx(stats.f.sf(test.statistic / np.mean(ratios), 1, 12), 0.02)


def test_every_verb_gives_the_calibrated_results_and_summary_says_so(base_fit):
    limits, test, report = (
        gm.confint(base_fit, "xi"),
        gm.missingness_test(base_fit),
        gm.summary(base_fit),
    )
    table = gm.tidy(base_fit, conf_int=True).set_index("term")
    assert_allclose(table.loc[limits.index, ["conf_low", "conf_high"]], limits)
    assert_allclose(report.coefficients.loc[limits.index, ["lower", "upper"]], limits)
    assert_allclose(gm.confint(base_fit, method="profile"), limits)
    assert table.p_value["xi1"] == pytest.approx(test.pvalue, abs=1e-3)
    assert (
        abs(gm.confint(base_fit, "xi1", 1 - test.pvalue)).min(axis=None)
        < 0.02 * table.std_error.xi1
    )
    assert test.pvalue > stats.chi2.sf(test.statistic, 1)
    assert sentences_with(report, "profile", "parametric bootstrap")
    assert says(test, "bootstrap", "likelihood", "ratio") and says(report, test.method)
    assert "ootstrap" not in repr(gm.summary(gm.gmmsslm(DAT, ZM)))


def test_a_calibrated_limit_is_where_a_general_optimiser_has_lost_that_much(base_fit):
    inflation = calibration.inflation_of_profiles(base_fit, [1, 1])[0]
    par = gm.list2par(paralist=base_fit)
    for limit in gm.confint(base_fit, "xi0").iloc[0]:

        def loss(x, limit=limit):
            return gm.neg_objective_function(
                DAT.to_numpy(), FEW.to_numpy(), 2, np.insert(x, -1, limit)
            )

        drop = optimize.minimize(loss, np.delete(par, -2), tol=1e-2).fun - base_fit.objective
        assert 2 * drop == pytest.approx(inflation * stats.f.isf(0.05, 1, 100), rel=0.02)


def test_the_calibration_depends_on_neither_the_order_of_rows_nor_their_merging():
    dat, site = DAT.assign(y1=RNG.normal(size=120)).mask(np.eye(120, 2) > 0), DAT.index % 2
    weights = 1 + (np.arange(120) < 20)
    rows = RNG.permutation(np.repeat(np.arange(120), weights))
    one = gm.gmmsslm(dat, FEW, ncov=1, weights=weights, covariates=np.array(site))
    other = gm.gmmsslm(dat.iloc[rows], FEW.iloc[rows], ncov=1, covariates=np.array(site)[rows])
    assert gm.missingness_test(one).pvalue == pytest.approx(gm.missingness_test(other).pvalue, 1e-3)


def test_a_separated_fit_has_a_table_and_open_intervals():
    with pytest.warns(gm.ConvergenceWarning, match=mentions("xi", "infinite")):
        fit = gm.gmmsslm(DAT, CLUST.mask(abs(DAT.y0 - 1) < 0.6), ncov=1)
    table = gm.tidy(fit, conf_int=True).set_index("term")
    assert table.std_error.isna().all()
    assert (table.conf_low.xi1, table.conf_high.xi0) == (-np.inf, np.inf)
    assert fit.xi[1] < table.conf_high.xi1 < 0 < table.conf_low.xi0 < fit.xi[0]


def test_intervals_are_open_where_a_probability_may_be_zero_or_the_tails_gaussian():
    site = pd.Series(np.where(ZM.notna() & (np.arange(120) < 40), "b", "a"), DAT.index, name="site")
    with pytest.warns(gm.DataWarning, match=mentions("'site'", "infinite")):
        limits = gm.confint(gm.gmmsslm(DAT, ZM, covariates=site), "xi[site=b]").iloc[0]
    assert limits.lower == -np.inf < limits.upper < 0
    apart, zm = DAT.add(6 * CLUST, axis=0), FEW.fillna(CLUST.where(CLUST == 2))
    limits = gm.confint(gm.gmmsslm(apart, zm, mechanism="class"), "xi0[2]").iloc[0]
    # With no missing label among n rows, the ratio is −2n log(1 − q).
    q = -np.expm1(-stats.chi2.isf(0.05, 1) / 2 / (CLUST == 2).sum())
    assert list(limits) == pytest.approx([-np.inf, np.log(q / (1 - q))], abs=0.03)
    assert (gm.confint(gm.gmmsslm(DAT, ZM, family="t"), "df").upper == np.inf).all()


def test_confint_takes_the_terms_or_the_level_second():
    fit = gm.gmmsslm(DAT, ZM)
    pd.testing.assert_frame_equal(gm.confint(fit, "xi", 0.9), gm.confint(fit, 0.9).iloc[-2:])
    assert gm.confint(fit, 0.9).equals(gm.confint(fit, level=0.9))
    assert gm.confint(fit, "xi", level=0.9).equals(gm.confint(fit, 0.9, parm="xi"))
    with pytest.raises(ValueError, match=mentions("confint", "'xi'", 90)):
        gm.confint(fit, "xi", 90)
    assert list(gm.confint(fit, 1).index) == ["pi[2]"]
    with pytest.raises(ValueError, match=mentions("level", "97.5")):
        gm.confint(fit, 97.5)


def test_a_saved_fit_keeps_its_profiles_or_says_that_it_lacks_the_rows(tmp_path, base_fit):
    gm.write_fit(gm.gmmsslm(DAT, FEW), tmp_path / "few.json")
    saved = gm.read_fit(tmp_path / "few.json")
    assert_allclose(gm.confint(saved, 0.8, method="profile"), gm.confint(base_fit, "xi", 0.8))
    assert repr(gm.summary(saved)) == repr(gm.summary(base_fit))
    fit = gm.gmmsslm(DAT, ZM)
    for data in (False, True):
        gm.write_fit(fit, tmp_path / f"{data}.json", data=data)
    with pytest.raises(ValueError, match=mentions("profile", "data=True")):
        gm.confint(gm.read_fit(tmp_path / "False.json"), method="profile")
    limits = gm.confint(gm.read_fit(tmp_path / "True.json"), method="profile")
    assert_allclose(limits, gm.confint(fit, method="profile"))
