"""Simulated studies and their power."""

import pytest
from designs import simulate, truth
from numpy.testing import assert_allclose
from wording import mentions

import gmmsslm as gm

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
    assert gm.power(truth() | {"xi": [0, 0]}, n=400, B=100).power[0] < 0.15


@pytest.mark.parametrize("tool", [gm.simulate, gm.missing_rate, lambda fit: gm.power(fit, 100, 2)])
def test_planning_from_a_fit_that_describes_only_the_rule_warns(tool):
    with pytest.warns(gm.DataWarning, match=mentions("density_weight")):
        tool(gm.gmmsslm(DAT, ZM, density_weight=0.1))


def test_labels_missing_completely_at_random_leave_no_test_to_have_power():
    assert gm.power(gm.gmmsslm(DAT, ZM, type="ign"), n=[100], B=5).power.isna().all()
