"""Honest errors, decisions, dependent rows and planning."""

import numpy as np
import pandas as pd
import pytest
from designs import simulate, truth
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import gmmsslm as gm
from gmmsslm.sklearn import GMMSSLMClassifier

DAT, ZM, CLUST = simulate(400)
FIT = gm.gmmsslm(DAT, ZM)


def test_cross_validation_scores_the_rows_whose_class_is_known():
    audit = CLUST[gm.choose_rows(FIT, 30)]
    with pytest.warns(gm.DataWarning, match=f"only the {ZM.count() + 30} labelled rows.*assess"):
        assert gm.cross_validate(DAT, ZM, audit).failed.sum() == 0


def test_costs_and_prevalence_move_the_threshold():
    tau = gm.predict(FIT, DAT, "prob")
    costs = pd.DataFrame([[0, 4], [1, 0]], index=[2, 1], columns=[2, 1])
    assert_array_equal(gm.predict(FIT, DAT, costs=costs) == 2, tau[2] > 0.2)
    moved = gm.get_clusterprobs(DAT, pi=[0.9, 0.1], paralist=FIT)
    assert_allclose(gm.predict(FIT, DAT, "prob", prevalence={2: 0.1, 1: 0.9}), moved)
    assert_allclose(np.exp(gm.predict(FIT, DAT, "log_prob")), tau)


def test_log_odds_rank_rows_whose_probabilities_round_to_one():
    model = GMMSSLMClassifier(ncov=1).fit([[-1], [1], [9], [11]], [0, 0, 1, 1])
    assert_allclose(model.decision_function([[9], [9.5], [10], [11]]), [40, 45, 50, 60])


@pytest.mark.parametrize("options", [{}, {"family": "logistic"}, {"transform": "power"}])
def test_a_far_row_draws_a_warning(options, tmp_path):
    gm.write_fit(gm.gmmsslm(DAT, ZM, **options), tmp_path / "fit.json")
    far = DAT.copy()
    far.iloc[3, 0] = -999
    with pytest.warns(gm.DataWarning, match="Row 16 of newdata lies far outside"):
        gm.predict(gm.read_fit(tmp_path / "fit.json"), far)


def test_augment_gives_distances_and_finds_a_mislabelled_row():
    zm, easiest = ZM.copy(), DAT.y0[ZM == 2].idxmax()
    zm[easiest] = 1
    table = gm.augment(fit := gm.gmmsslm(DAT, zm, ncov=1))
    assert table["_label_prob"].idxmin() == easiest
    assert table["_label_prob"].isna().equals(zm.isna())
    residuals = [(DAT - fit.mu[k]).to_numpy() for k in (1, 2)]
    squares = [(x @ np.linalg.inv(fit.sigma) * x).sum(1) for x in residuals]
    assert_allclose(table["_distance"], np.sqrt(np.min(squares, 0)))


def test_copies_within_groups_are_worth_one_row(tmp_path):
    dat, zm, _ = simulate(40, 1, seed=3)
    single, copies = gm.gmmsslm(dat, zm, ncov=1), np.arange(40).repeat(5)
    fit = gm.gmmsslm(dat.to_numpy()[copies], zm.to_numpy()[copies], ncov=1, groups=copies)
    gm.write_fit(fit, tmp_path / "fit.json")
    assert_allclose(
        gm.vcov(gm.read_fit(tmp_path / "fit.json")),
        gm.vcov(single, sandwich=True) * 40 / 39,
        rtol=1e-4,
    )
    grouped = gm.gmmsslm(
        DAT.iloc[np.arange(400).repeat(5)], ZM.repeat(5), groups=np.arange(400).repeat(5)
    )
    spread = [gm.bootstrap_gmmsslm(x, B=100).mu_sd for x in (grouped, FIT)]
    assert_allclose(*spread, rtol=0.3)  # without groups it is 0.45 of this


@pytest.mark.parametrize(
    ("groups", "message"),
    [(["a"] * 400, "one group"), (["a", "b", " ", "c"] * 100, "blank in 100")],
)
def test_groups_that_cannot_serve_are_refused(groups, message):
    with pytest.raises(ValueError, match=message):
        gm.gmmsslm(DAT, ZM, groups=groups)


def test_fewer_groups_than_parameters_warn():
    with pytest.warns(gm.DataWarning, match="only 8 groups for 13 parameters") as caught:
        gm.summary(gm.gmmsslm(DAT, ZM, groups=np.arange(400) % 8))
    assert len(caught) == 1


def test_sampling_weights_have_no_scale_and_fractional_weights_are_such():
    weights = np.random.default_rng(1).uniform(0.5, 1.5, 400)
    fits = [gm.gmmsslm(DAT, ZM, sampling_weights=weights * x) for x in (1, 1000, 1 / weights.sum())]
    for fit in fits[1:]:
        assert_allclose(gm.vcov(fit), gm.vcov(fits[0]), atol=1e-10)
        assert gm.missingness_test(fit).statistic == pytest.approx(
            gm.missingness_test(fits[0]).statistic
        )
    survey = gm.gmmsslm(DAT[["y0"]], CLUST, type="com", sampling_weights=weights)
    deviations = weights * ((CLUST == 1) - survey.pi[1]) / weights.sum()
    assert gm.vcov(survey).iloc[0, 0] == pytest.approx((deviations**2).sum() * 400 / 399)
    assert_allclose(gm.vcov(gm.gmmsslm(DAT, ZM, weights=weights / 7)), gm.vcov(fits[0]), atol=1e-10)


def test_a_profile_ends_where_a_general_optimiser_has_lost_1_92():
    dat, zm, _ = simulate(120, 1)
    fit = gm.gmmsslm(dat, zm)
    ends = gm.confint(fit, method="profile")
    assert list(ends.index) == ["xi0", "xi1"]
    for end in ends.loc["xi1"]:
        start = gm.list2par(paralist=fit)[:-1]
        best = minimize(lambda x, end=end: gm.neg_objective_function(dat, zm, 2, [*x, end]), start)
        assert best.fun - fit.objective == pytest.approx(1.92, abs=0.01)
    assert list(gm.confint(fit, parm=["xi", 0]).index) == ["xi0", "xi1", "pi[1]"]


def test_few_labels_draw_a_caution_with_the_remedy():
    assert 'method="profile"' in "".join(gm.summary(gm.gmmsslm(*simulate(60)[:2])).cautions)
    assert gm.summary(FIT).cautions == []


def test_a_simulated_study_has_the_models_gaps_and_errors():
    data = gm.simulate(truth(), 5000, rng=0)
    assert data.zm.isna().mean() == pytest.approx(gm.missing_rate(**truth()), abs=0.02)
    table = gm.power(truth(), n=[150, 600], B=40)
    assert_allclose(table.error_bayes, gm.true_error(truth(), truth()), atol=0.005)
    assert (table.error_bayes < table.error_full).all() and table.error_full.is_monotonic_decreasing
    assert table.width_pi[0] / table.width_pi[1] == pytest.approx(2, rel=0.15)
    assert gm.power(truth() | {"xi": [0, 0]}, n=400, B=100).power[0] < 0.15


@pytest.mark.parametrize("tool", [gm.simulate, gm.missing_rate, lambda fit: gm.power(fit, 100, 2)])
def test_planning_from_a_fit_that_describes_only_the_rule_warns(tool):
    with pytest.warns(gm.DataWarning, match="may not be the classes"):
        tool(gm.gmmsslm(DAT, ZM, density_weight=0.1))


def test_purely_random_gaps_leave_no_test_to_have_power():
    assert gm.power(gm.gmmsslm(DAT, ZM, type="ign"), n=[100], B=5).power.isna().all()


def test_the_default_method_serves_with_one_gap_or_none():
    one_gap = CLUST.mask(np.arange(400) == 0)
    complete, nearly = (gm.assess(DAT, x, prior=1) for x in (CLUST, one_gap))
    assert complete.error == complete.labelled_error == pytest.approx(nearly.error, abs=0.03)


def test_a_fold_without_a_class_fails_alone():
    one_label = ZM.mask((ZM == 2) & ((ZM == 2).cumsum() > 1))
    with pytest.warns(gm.ConvergenceWarning, match="failed in 1 of 5"):
        assert gm.assess(DAT, one_label, method="labelled", ncov=1).failed == 1
