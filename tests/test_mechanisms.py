"""The label models against formulas written out."""

import numpy as np
import pytest
from designs import simulate, truth
from numpy.testing import assert_allclose
from scipy.special import expit

import gmmsslm as gm

DAT, ZM, CLUST = simulate(300, 2, 3)


def test_a_constant_chance_of_a_gap_changes_nothing_but_the_likelihood():
    fit, ignorable = gm.gmmsslm(DAT, ZM, mechanism="constant"), gm.gmmsslm(DAT, ZM, type="ign")
    assert_allclose(fit.mu, ignorable.mu, atol=1e-6)
    assert expit(fit.xi) == pytest.approx([ZM.isna().mean()])
    assert gm.compare(fit, ignorable).delta_aic.max() < 1e-6
    with pytest.raises(gm.FitError, match="itself the null"):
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
    chances = [gm.augment(x | {"xi": [1, -0.7], "mechanism": "margin"}, DAT) for x in (two, three)]
    assert_allclose(chances[0]["_missing_prob"], chances[1]["_missing_prob"], rtol=1e-9)


def test_a_mechanism_needs_a_full_fit():
    with pytest.raises(ValueError, match="Use type='full'"):
        gm.gmmsslm(DAT, ZM, type="ign", mechanism="entropy")
