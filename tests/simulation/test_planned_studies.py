"""Simulated studies and their power."""

import pytest
from designs import simulate, truth
from numpy.testing import assert_allclose
from scipy import stats
from wording import mentions

import gmmsslm as gm
from gmmsslm._simulation import planning

DAT, ZM, CLUST = simulate(400)


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(DAT, ZM)


def test_a_simulated_study_has_the_models_missing_labels_and_errors():
    data = gm.simulate(truth(), 5000, rng=0)
    assert data.zm.isna().mean() == pytest.approx(gm.missing_rate(**truth()), abs=0.02)
    table = gm.power(truth(), n=[150, 600], B=40)
    assert_allclose(table.error_bayes, gm.true_error(truth(), truth()), atol=0.005)
    assert (table.error_bayes < table.error_full).all() and table.error_full.is_monotonic_decreasing
    assert table.width_pi[0] / table.width_pi[1] == pytest.approx(2, rel=0.15)


def test_without_a_mechanism_the_power_is_the_level_of_the_test():
    # The limits are 2.3 binomial standard errors from 5%.
    null = {"pi": [0.5, 0.5], "mu": [0, 2], "sigma": 1, "xi": [0, 0]}
    assert 0.025 < gm.power(null, n=200, B=400).power[0] < 0.075


def test_with_few_labels_the_power_is_that_of_the_calibrated_test(monkeypatch):
    tested = []

    def record(fit):
        tested.append(fit)
        return gm.missingness_test(fit)

    monkeypatch.setattr(planning, "missingness_test", record)
    # About 20 of the 200 rows have a label. A level of 30% puts many studies near the limit.
    null = {"pi": [0.5, 0.5], "mu": [0, 1], "sigma": [1, 1], "xi": [2.2, 0]}
    table = gm.power(null, n=200, B=12, alpha=0.3)

    refits = [gm.gmmsslm(fit.study) for fit in dict.fromkeys(tested)]
    tests = [gm.missingness_test(fit) for fit in refits]
    calibrated = sum(test.pvalue < 0.3 for test in tests)
    uncalibrated = sum(stats.chi2.sf(test.statistic, test.df) < 0.3 for test in tests)
    assert table.power[0] == pytest.approx(calibrated / 12)
    assert 0 < calibrated < uncalibrated


@pytest.mark.parametrize("tool", [gm.simulate, gm.missing_rate, lambda fit: gm.power(fit, 100, 2)])
def test_planning_from_a_fit_that_describes_only_the_rule_warns(tool):
    with pytest.warns(gm.DataWarning, match=mentions("density_weight")):
        tool(gm.gmmsslm(DAT, ZM, density_weight=0.1))


def test_labels_missing_completely_at_random_leave_no_test_to_have_power():
    assert gm.power(gm.gmmsslm(DAT, ZM, type="ign"), n=[100], B=5).power.isna().all()
