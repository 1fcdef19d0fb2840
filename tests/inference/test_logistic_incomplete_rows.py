"""A logistic fit to a table with missing values, against the fit to its complete rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from wording import mentions, says

import gmmsslm as gm

LINEAR = {"family": "logistic", "ncov": 1}


def incomplete_table(n):
    """Return features u, v and a factor, and classes. Whether u is missing depends on v."""
    rng = np.random.default_rng(0)
    u, v = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], n).T
    classes = pd.Series(np.where(rng.random(n) < expit(1.5 * u + 0.7 * v), "ill", "healthy"))
    site = pd.Series(pd.Categorical(rng.choice(list("pqr"), n))).mask(rng.random(n) < 0.1)
    u[rng.random(n) < expit(v - 0.5)] = np.nan
    return pd.DataFrame({"u": u, "v": v, "site": site}), classes


DAT, CLASSES = incomplete_table(400)
ZM = CLASSES.mask(np.arange(400) % 4 == 0)
COMPLETE = DAT.notna().all(axis=1)


def test_the_odds_ratios_are_consistent():
    dat, classes = incomplete_table(40_000)
    fit = gm.gmmsslm(dat[["u", "v"]], classes, type="com", **LINEAR)
    table = gm.tidy(fit, exponentiate=True)
    assert (abs(np.log(table.estimate) - [0, 1.5, 0.7]) < 3 * table.std_error).all()


@pytest.mark.parametrize("options", [{"type": "ign", "prior": 0}, {"type": "full"}])
@pytest.mark.parametrize("has_groups", [False, True])
def test_inference_is_that_of_the_complete_rows(tmp_path, options, has_groups):
    groups = pd.Series(np.arange(400) // 2) if has_groups else None
    fit = gm.gmmsslm(DAT, ZM, groups=groups, **LINEAR, **options)
    groups = groups[COMPLETE] if has_groups else None
    expected = gm.gmmsslm(DAT[COMPLETE], ZM[COMPLETE], groups=groups, **LINEAR, **options)
    gm.write_fit(fit, tmp_path / "fit.json", data=has_groups)
    for each in (fit, gm.read_fit(tmp_path / "fit.json")):
        assert_allclose(gm.confint(each), gm.confint(expected), atol=1e-4)
        ratios = [gm.tidy(one, exponentiate=True).p_value for one in (each, expected)]
        assert_allclose(*ratios, atol=1e-4)
        assert_allclose(gm.compare(each, expected).delta_bic, 0, atol=1e-4)
        assert says(each, (~COMPLETE).sum(), "left out")
    assert gm.predict(fit).index.equals(ZM.index[ZM.isna()])


def test_drop1_tests_on_the_same_rows_and_update_gets_all_rows_back():
    fit = gm.gmmsslm(DAT, CLASSES, type="com", prior=0, **LINEAR)
    expected = gm.gmmsslm(DAT[COMPLETE], CLASSES[COMPLETE], type="com", prior=0, **LINEAR)
    assert_allclose(gm.drop1(fit).statistic, gm.drop1(expected).statistic, atol=1e-5)
    assert gm.update(fit, family="gaussian").n == 400
    with pytest.raises(ValueError, match=mentions("different data")):
        gm.compare(fit, gm.update(fit, dat=DAT[["v"]]))


@pytest.mark.parametrize("parametric", [False, True])
def test_the_bootstrap_has_the_standard_errors_of_the_complete_rows(parametric):
    fit = gm.gmmsslm(DAT, CLASSES, type="com", **LINEAR)
    replicates = gm.bootstrap_gmmsslm(fit, B=200, parametric=parametric).replicates
    assert_allclose(np.std(replicates, axis=0), gm.tidy(fit).std_error, rtol=0.2)


def test_a_class_without_a_complete_row_is_refused_and_autofit_uses_every_row():
    dat = DAT.assign(v=DAT.v.where(DAT.u.isna()))[["u", "v"]].assign(w=np.arange(400) % 7)
    with pytest.raises(ValueError, match=mentions("'ill'", "'u'", "'v'", "autofit", "gaussian")):
        gm.gmmsslm(dat, CLASSES, type="com", **LINEAR)
    assert gm.gmmsslm(dat[["v", "w"]], CLASSES, type="com", **LINEAR).convergence == 0
    with pytest.warns(UserWarning, match=mentions("both", "'u'", "'v'")):
        assert gm.gmmsslm(dat, CLASSES, type="com", family="gaussian").n == 400
    auto = gm.autofit(DAT, CLASSES, candidates=["linear logistic"])
    (member,) = auto.members
    assert member.n == 400
    assert says(member, "imputed", "update")
    assert gm.update(member).n == COMPLETE.sum()


def test_intervals_for_an_array_of_rows_name_the_classes():
    rows = DAT[["u", "v"]].to_numpy()
    fit = gm.gmmsslm(rows, CLASSES.to_numpy(), type="com", **LINEAR)
    table = gm.tidy(gm.predict(fit, rows[:5], "prob", interval=True))
    assert table["class"].tolist() == ["healthy", "ill"] * 5
    assert_allclose(table.prob, gm.predict(fit, rows[:5], "prob").ravel())
