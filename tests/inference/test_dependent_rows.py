"""Groups, sampling weights and few labels."""

import numpy as np
import pytest
from designs import simulate
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from wording import mentions, says

import gmmsslm as gm

DAT, ZM, CLUST = simulate(400)


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(DAT, ZM)


def test_copies_within_groups_are_worth_one_row(tmp_path, base_fit):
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
    spread = [gm.bootstrap_gmmsslm(x, B=100).mu_sd for x in (grouped, base_fit)]
    assert_allclose(*spread, rtol=0.3)  # without groups it is 0.45 of this


@pytest.mark.parametrize(
    ("groups", "names"),
    [
        (["a"] * 400, ["groups", ("one", 1, "single")]),
        (["a", "b", " ", "c"] * 100, ["groups", 100]),
    ],
)
def test_groups_that_cannot_serve_are_refused(groups, names):
    with pytest.raises(ValueError, match=mentions(*names)):
        gm.gmmsslm(DAT, ZM, groups=groups)


def test_fewer_groups_than_parameters_warn():
    with pytest.warns(gm.DataWarning, match=mentions(8, "groups", 13)) as caught:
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


def test_a_profile_limit_is_where_a_general_optimiser_has_lost_1_92():
    dat, zm, _ = simulate(120, 1)
    fit = gm.gmmsslm(dat, zm)
    limits = gm.confint(fit, method="profile")
    assert list(limits.index) == ["xi0", "xi1"]
    for limit in limits.loc["xi1"]:
        start = gm.list2par(paralist=fit)[:-1]
        best = minimize(
            lambda x, limit=limit: gm.neg_objective_function(dat, zm, 2, [*x, limit]), start
        )
        assert best.fun - fit.objective == pytest.approx(1.92, abs=0.01)
    assert list(gm.confint(fit, parm=["xi", 0]).index) == ["xi0", "xi1", "pi[1]"]


def test_few_labels_draw_a_caution_with_the_remedy(base_fit):
    assert says(gm.summary(gm.gmmsslm(*simulate(60)[:2])).cautions, "xi", "bootstrap_gmmsslm")
    assert gm.summary(base_fit).cautions == []
