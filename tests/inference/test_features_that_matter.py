"""Logistic coefficients, drop1 and nested fits, against R and refits by hand."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from numpy.testing import assert_allclose
from wording import mentions, says

import gmmsslm as gm

TESTS = Path(__file__).parents[1]
FROM_R = pd.read_csv(TESTS / "golden" / "logistic.csv", index_col="model")
DROP1 = pd.read_csv(TESTS / "golden" / "logistic_drop1.csv", index_col="model")
ROWS = pd.read_csv(TESTS.parent / "data" / "haberman.csv")
ROWS["era"] = pd.cut(ROWS.year, [0, 60, 64, 99], labels=["early", "middle", "late"])
LINEAR = {"type": "com", "family": "logistic", "ncov": 1, "prior": 0}
DAT, ZM, CLUST = simulate(150)


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(ROWS[["age", "era", "nodes"]], ROWS["class"], **LINEAR)


def assert_is_rs_table(fit, model):
    """Compare every report of a fit with what R gave for one model."""
    expected = FROM_R.loc[model]
    table = gm.tidy(fit, conf_int=True)
    columns = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    assert_allclose(table[columns], expected[columns], rtol=1e-4, atol=1e-5)
    assert_allclose(gm.coef(fit), expected.estimate, rtol=1e-4)
    assert_allclose(gm.confint(fit), expected[["conf_low", "conf_high"]], rtol=1e-4, atol=1e-5)
    in_summary = gm.summary(fit).coefficients
    assert_allclose(in_summary, table[["estimate", "std_error", "conf_low", "conf_high"]])
    assert_allclose(np.sqrt(np.diag(gm.vcov(fit))), expected.std_error, rtol=1e-4)
    assert_allclose(gm.vcov(fit).iloc[0], expected.covariance, rtol=1e-4, atol=1e-8)


def test_two_classes_are_reported_as_by_glm_also_from_a_file(tmp_path, base_fit):
    gm.write_fit(base_fit, tmp_path / "fit.json")
    for fit in (base_fit, gm.read_fit(tmp_path / "fit.json")):
        assert_is_rs_table(fit, "glm")
    terms = ["(Intercept)", "age", "era=middle", "era=late", "nodes"]
    assert gm.coef(gm.paraextract(base_fit)).index.tolist() == terms
    assert f"nodes & {FROM_R.estimate['glm'].iloc[-1]:.3g} &" in gm.to_latex(base_fit, parm="nodes")
    assert says(gm.summary(base_fit), "profile", "log odds")


def test_squares_and_products_are_those_of_the_raw_features():
    fit = gm.gmmsslm(ROWS[["age", "nodes"]], ROWS["class"], **LINEAR | {"ncov": 2})
    assert_is_rs_table(fit, "quadratic")
    assert gm.coef(fit).index[3:].tolist() == ["age^2", "age:nodes", "nodes^2"]


def test_three_classes_are_reported_as_by_multinom():
    fit = gm.gmmsslm(ROWS[["age", "nodes"]], ROWS.era, **LINEAR)
    assert_is_rs_table(fit, "multinom")
    assert gm.tidy(fit)["class"].tolist() == ["middle"] * 3 + ["late"] * 3
    assert gm.confint(fit, "age").index.tolist() == ["middle:age", "late:age"]
    table = gm.drop1(fit, folds=2)
    assert_allclose(
        table[["deviance", "aic"]], DROP1.loc["multinom", ["deviance", "aic"]], atol=1e-4
    )


def test_a_file_without_profiles_or_rows_gives_wald_intervals(tmp_path, base_fit):
    path = tmp_path / "fit.json"
    gm.write_fit(base_fit, path)
    document = json.loads(path.read_text())
    for key in ("log_odds_profiles", "log_odds_variances", "log_odds_sandwich"):
        del document["derived"][key]
    del document["checksum"]
    path.write_text(json.dumps(document))
    fit = gm.read_fit(path)
    expected = FROM_R.loc["glm"]
    assert_allclose(gm.confint(fit).upper, expected.estimate + 1.96 * expected.std_error, atol=1e-4)
    assert not says(gm.summary(fit), "profile")
    with pytest.raises(ValueError, match=mentions("data=True")):
        gm.confint(fit, method="profile")


def test_a_file_without_covariances_keeps_the_standard_errors(tmp_path, monkeypatch, base_fit):
    monkeypatch.setattr("gmmsslm._storage.writer._MAX_BYTES", 0)
    gm.write_fit(base_fit, tmp_path / "fit.json")
    fit = gm.read_fit(tmp_path / "fit.json")
    assert_allclose(gm.tidy(fit).std_error, FROM_R.std_error["glm"], rtol=1e-4)
    with pytest.raises(ValueError, match=mentions("covariances=True")):
        gm.vcov(fit)


def test_a_profile_goes_as_far_as_the_level_needs_but_not_with_the_sandwich(base_fit):
    usual, wide = (gm.confint(base_fit, "age", level).upper["age"] for level in (0.999, 0.99999))
    assert usual < wide < np.inf
    with pytest.raises(ValueError, match=mentions("sandwich=True", "method='wald'")):
        gm.confint(base_fit, method="profile", sandwich=True)
    assert np.isfinite(gm.confint(base_fit, method="wald", sandwich=True)).all(axis=None)


def test_exponentiate_only_exponentiates():
    fit = gm.gmmsslm(DAT.set_axis(["xi1", "b"], axis=1), ZM, family="logistic", ncov=1)
    assert gm.coef(fit).index.is_unique
    expected = gm.tidy(fit, conf_int=True)
    columns = ["estimate", "conf_low", "conf_high"]
    expected[columns] = np.exp(expected[columns])
    pd.testing.assert_frame_equal(gm.tidy(fit, conf_int=True, exponentiate=True), expected)
    with pytest.raises(ValueError, match=mentions("family='logistic'", "ncov=1")):
        gm.tidy(gm.gmmsslm(DAT, ZM), exponentiate=True)


def test_likelihood_ratios_are_those_of_rs_drop1_and_of_compare(base_fit):
    table = gm.drop1(base_fit)
    assert table.index.tolist() == ["<none>", "age", "era", "nodes"]
    assert_allclose(table[DROP1.columns], DROP1.loc["glm"], rtol=1e-5)
    narrow = gm.gmmsslm(ROWS[["nodes", "age"]][::-1], ROWS["class"], **LINEAR)
    fits = gm.compare(base_fit, narrow)
    assert fits.aic[2] - fits.aic[1] == pytest.approx(table.statistic["era"] - 4, abs=1e-5)
    shifted = gm.gmmsslm(ROWS[["nodes", "age"]], np.roll(ROWS["class"], 1), **LINEAR)
    with pytest.raises(ValueError, match=mentions(2, "cross_validate")):
        gm.compare(base_fit, shifted)


@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")  # the weights are no real repeats
@pytest.mark.parametrize("part", ["weights", "groups"])
def test_held_out_changes_are_those_of_refits_by_hand(part):
    folds, labelled = np.arange(150) // 2 % 3, ZM.notna().to_numpy()
    weights = 1 + np.arange(150) % 2 if part == "weights" else np.ones(150)
    given = weights if part == "weights" else np.arange(150) // 2

    def losses(dat):
        found = np.zeros((150, 2))
        for held in folds == np.arange(3)[:, None]:
            fit = gm.gmmsslm(dat[~held], ZM[~held], weights=weights[~held])
            own = gm.predict(fit, dat[held], "prob").to_numpy()[np.arange(50), CLUST[held] - 1]
            found[held] = np.column_stack([own < 0.5, -np.log(own)])
        return found[labelled]

    line = gm.drop1(gm.gmmsslm(DAT, ZM, **{part: given}), folds=folds).loc["y1"]
    changes = (losses(DAT[["y0"]]) - losses(DAT)).repeat(weights[labelled].astype(int), axis=0)
    assert_allclose(line[["error_change", "log_loss_change"]], changes.mean(0), atol=1e-5)
    units = np.arange(len(changes)) if part == "weights" else given[labelled]
    totals = pd.DataFrame(changes - changes.mean(0)).groupby(units).sum()
    errors = totals.std() * np.sqrt(len(totals)) / len(changes)
    assert_allclose(line[["error_change_se", "log_loss_change_se"]], errors, atol=1e-5)
    assert "statistic" not in line
