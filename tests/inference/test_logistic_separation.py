"""Separated classes and collinear columns in a logistic fit without a ridge.

R's numbers are from ``glm(y ~ age + sign, binomial)`` and ``drop1``. Its ``confint`` fails for the
infinite coefficient, so the limits solve deviance(glm(y ~ age + offset(b * sign))) − deviance =
qchisq(level, 1).
"""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.stats import chi2
from wording import mentions, says

import gmmsslm as gm

LINEAR = {"type": "com", "family": "logistic", "ncov": 1, "prior": 0}
ROW = np.arange(200)
# 16 of the 66 cases have the sign, and none of the 134 controls.
CASES = pd.DataFrame(
    {"age": 40 + (ROW * 7) % 31 + 4 * (ROW < 66), "sign": (ROW < 16) * 1, "y": (ROW < 66) * 1}
)
NOISE = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))


@pytest.fixture(scope="module")
def separated():
    with pytest.warns(gm.ModelWarning, match=mentions("separat*", "'sign'", "prior=1")) as caught:
        fit = gm.gmmsslm(CASES, "y", **LINEAR)
    assert not says(caught[0].message, "age")
    return fit


@pytest.mark.parametrize(("level", "lower"), [(0.95, 21.4962), (0.9, 31.4111)])
def test_a_sign_of_cases_only_gets_rs_profile_limit_and_test(separated, tmp_path, level, lower):
    gm.write_fit(separated, tmp_path / "fit.json")
    for fit in (separated, gm.read_fit(tmp_path / "fit.json")):
        table = gm.tidy(fit, True, level, exponentiate=True).set_index("term")
        sign = table.loc["sign=1"]
        assert sign.estimate == sign.conf_high == np.inf
        assert_allclose([sign.conf_low, sign.p_value], [lower, 6.3101e-10], rtol=1e-3)
        age = table.loc["age"]
        assert_allclose([np.log(age.estimate), age.std_error], [0.0490709, 0.0190624], rtol=1e-4)
        limits = gm.confint(fit, "sign=1", level=level)
        assert_allclose(limits, [[np.log(lower), np.inf]], rtol=1e-3)
        assert fit.convergence == 1
        assert says(gm.summary(fit), "'sign'", "separat*", "profile")


def test_a_file_that_also_bounds_the_rules_own_coefficients_opens(separated, tmp_path):
    path = tmp_path / "fit.json"
    gm.write_fit(separated, path)
    document = json.loads(path.read_text())
    del document["checksum"]
    # The rule has 2 intercepts, 2 slopes and 4 level effects. Only the slopes are finite.
    derived = document["derived"]
    derived["unbounded"][:0] = [[False, True]] * 2 + [[False, False]] * 2 + [[False, True]] * 4
    derived["one_sided_profiles"][:0] = [[[0, 1], [-4, 0]]] * 6
    path.write_text(json.dumps(document))
    assert_allclose(gm.confint(gm.read_fit(path)), gm.confint(separated))


def test_drop1_vcov_and_predict_of_a_separated_fit(separated):
    assert_allclose(gm.drop1(separated).statistic[1:], [6.95648, 38.22309], rtol=1e-5)
    variances = pd.Series(np.diag(gm.vcov(separated)), gm.coef(separated).index)
    assert variances.dropna().index.tolist() == ["(Intercept)", "age"]
    with pytest.warns(gm.ModelWarning, match=mentions("'sign'", "separat*")):
        intervals = gm.predict(separated, CASES[["age", "sign"]][:1], "prob", interval=True)
    assert_allclose([intervals.lower[1], intervals.upper[1]], [[0], [1]])


def test_a_ridge_or_one_control_with_the_sign_gives_finite_estimates():
    overlapping = CASES.assign(sign=CASES.sign.mask(ROW == 199, 1))
    for table, prior in ((CASES, 1), (overlapping, 0)):
        fit = gm.gmmsslm(table, "y", **LINEAR | {"prior": prior})
        assert fit.convergence == 0
        assert np.isfinite(gm.confint(fit)).all(axis=None)


def test_complete_separation_has_the_limit_of_the_likelihood_worked_by_hand():
    x = np.array([-2.0, -1, 1, 2])
    with pytest.warns(gm.ModelWarning, match=mentions("x1", "separat*")):
        fit = gm.gmmsslm(x, x > 0, **LINEAR)
    intercept, slope = gm.tidy(fit, True, exponentiate=True).itertuples()
    # By symmetry, the best intercept is zero at every slope.
    limit = brentq(lambda b: 2 * np.log1p(np.exp(-b * abs(x))).sum() - chi2.ppf(0.95, 1), 0, 9)
    assert np.log(slope.conf_low) == pytest.approx(limit, abs=2e-3)
    assert slope.p_value == pytest.approx(chi2.sf(8 * np.log(2), 1), rel=1e-3)
    assert (intercept.conf_low, intercept.conf_high) == (0, np.inf)


def test_columns_that_separate_only_together_are_named_without_the_others():
    with pytest.warns(gm.ModelWarning, match=mentions("'b'", "'c'", "separat*")) as caught:
        gm.gmmsslm(NOISE, NOISE.b + NOISE.c > 0, **LINEAR)
    assert not says(caught[0].message, "'a'")


def test_a_level_that_one_of_three_classes_lacks():
    cells = pd.DataFrame({"level": pd.Categorical(list("uuuvv")), "zm": list("abcab")})
    with pytest.warns(gm.ModelWarning, match=mentions("'level'", "separat*")):
        fit = gm.gmmsslm(cells, "zm", weights=[30, 20, 10, 15, 25], **LINEAR)
    table = gm.tidy(fit, True, exponentiate=True).set_index(["class", "term"])
    assert table.estimate["b", "level=v"] == pytest.approx(25 * 30 / (15 * 20), rel=1e-5)
    assert table.test.tolist() == ["Wald"] * 3 + ["profile likelihood"]
    assert table.estimate["c", "level=v"] == table.conf_low["c", "level=v"] == 0
    # An odds ratio of 1 makes the level independent of "c or a", which is this G² test.
    observed = np.array([30, 10, 15])
    expected = np.array([40 * 45, 40 * 10, 15 * 45]) / 55
    g_squared = 2 * observed @ np.log(observed / expected)
    assert table.statistic["c", "level=v"] == pytest.approx(-np.sqrt(g_squared), rel=1e-4)


def test_groups_of_identical_rows_have_the_statistic_of_single_rows():
    with pytest.warns(gm.ModelWarning, match=mentions("separat*")):
        fit = gm.gmmsslm(CASES.iloc[ROW.repeat(3)], "y", groups=ROW.repeat(3), **LINEAR)
    assert gm.tidy(fit, exponentiate=True).statistic[2] ** 2 == pytest.approx(38.22309, rel=1e-4)
    with pytest.warns(gm.ModelWarning, match=mentions("separat*")):
        intervals = gm.predict(fit, CASES[["age", "sign"]][:1], "prob", interval=True)
    assert_allclose([intervals.lower[1], intervals.upper[1]], [[0], [1]])


def test_the_profile_of_a_finite_contrast_is_that_of_rs_confint(separated):
    assert_allclose(gm.confint(separated, "age"), [[0.0124337, 0.0874978]], atol=1e-5)


@pytest.mark.parametrize(
    ("extra", "names"),
    [
        (pd.get_dummies(ROW % 3, prefix="k"), ["'k_0'", "'k_1'", "'k_2'"]),
        (pd.DataFrame({"d": NOISE.a - 1000 * NOISE.b}), ["'a'", "'b'", "'d'"]),
    ],
)
def test_collinear_columns_are_refused_by_name_unless_there_is_a_ridge(extra, names):
    table = NOISE.join(extra)
    with pytest.raises(ValueError, match=mentions("collinear", "prior=1", *names)) as caught:
        gm.gmmsslm(table, CASES.y, **LINEAR)
    assert not says(caught.value, "'c'")
    assert gm.gmmsslm(table.iloc[:, :-1], CASES.y, **LINEAR).convergence == 0
    assert gm.gmmsslm(table, CASES.y, **LINEAR | {"prior": 1}).convergence == 0
