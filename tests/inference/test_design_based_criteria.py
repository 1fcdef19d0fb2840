"""AIC and BIC with groups or sampling weights, against R's survey and formulas by hand."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from numpy.testing import assert_allclose
from scipy.special import expit
from wording import mentions, says

import gmmsslm as gm

TESTS = Path(__file__).parents[1]
FROM_R = pd.read_csv(TESTS / "golden" / "survey.csv")
ROWS = pd.read_csv(TESTS.parent / "data" / "haberman.csv")
LINEAR = {"type": "com", "family": "logistic", "ncov": 1, "prior": 0}
DAT, ZM, _ = simulate(240, p=1)
GROUPS = np.argsort(np.argsort(DAT.y0.to_numpy() + np.random.default_rng(0).normal(size=240))) // 4


@pytest.fixture(scope="module")
def grouped():
    return gm.gmmsslm(DAT, ZM, groups=GROUPS)


@pytest.mark.parametrize("case", list(FROM_R.itertuples()), ids=lambda x: f"{x.design}: {x.terms}")
def test_aic_and_p_values_are_those_of_svyglm(case):
    design = {}
    if case.design != "weights":
        design["groups"] = ROWS.age.to_numpy() + 1000
    if case.design != "groups":
        design["sampling_weights"] = 1 + ROWS.age.to_numpy() % 4
    fit = gm.gmmsslm(ROWS[case.terms.split(" + ")], ROWS["class"], **LINEAR, **design)
    assert gm.aic(fit) == pytest.approx(case.aic, abs=1e-4)
    assert gm.compare(fit).effective_df[1] == pytest.approx(case.effective_df, abs=1e-4)
    assert gm.tidy(fit, exponentiate=True).p_value.iloc[-1] == pytest.approx(case.p_nodes, rel=1e-3)


def test_features_that_are_constant_within_groups_cost_nothing_if_outcomes_are_independent():
    rng = np.random.default_rng(0)
    groups = np.arange(100).repeat(20)
    effects, keeps_b = [], []
    for _ in range(10):
        dat = pd.DataFrame(rng.normal(size=(100, 2))[groups], columns=["a", "b"])
        y = rng.random(2000) < expit(0.5 * dat.a + 0.2 * dat.b)
        table = gm.compare(*(gm.gmmsslm(x, y, groups=groups, **LINEAR) for x in (dat, dat[["a"]])))
        effects.append(table.design_effect[1])
        keeps_b.append(table.delta_aic[1] == 0)
    assert np.mean(effects) == pytest.approx(1, abs=0.1)
    assert sum(keeps_b) >= 9


def test_bic_gives_each_parameter_its_effective_sample_size():
    rows = pd.concat([ROWS, ROWS[ROWS.age < 55]], ignore_index=True)
    groups = rows.age.to_numpy()
    fit = gm.gmmsslm(rows[["nodes"]], rows["class"], groups=groups, **LINEAR)
    x = np.column_stack([np.ones(len(rows)), rows.nodes])
    q = gm.predict(fit, rows[["nodes"]], "prob")[2].to_numpy()
    residuals = (rows["class"] == 2).to_numpy() - q
    scores = pd.DataFrame(x * residuals[:, None]).groupby(groups).sum().to_numpy()
    variance = scores.T @ scores * len(scores) / (len(scores) - 1)
    effects = np.linalg.eigvals(np.linalg.solve((x.T * q * (1 - q)) @ x, variance))
    assert gm.bic(fit) == pytest.approx(effects @ np.log(len(rows) / effects) - 2 * fit.loglik)


def test_bic_penalises_no_less_than_in_a_simple_random_sample():
    fit = gm.gmmsslm(
        ROWS[["age", "year", "nodes"]], ROWS["class"], groups=ROWS.age.to_numpy() + 99, **LINEAR
    )
    assert gm.compare(fit).design_effect[1] < 0.9
    assert gm.bic(fit) == pytest.approx(4 * np.log(len(ROWS)) - 2 * fit.loglik)


def test_copies_of_each_row_only_multiply_the_criteria():
    tables = []
    for copies in (2, 6):
        rows = np.arange(240).repeat(copies)
        full = gm.gmmsslm(DAT.to_numpy()[rows], ZM.to_numpy()[rows], groups=rows)
        tables.append(gm.compare(full, gm.update(full, type="ign"))[["aic", "bic"]])
    assert_allclose(tables[1], 3 * tables[0], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_an_ignorable_fit_is_compared_as_the_constant_mechanism(grouped):
    table = gm.compare(gm.update(grouped, mechanism="constant"), gm.update(grouped, type="ign"))
    assert_allclose(table[["delta_aic", "delta_bic"]], 0, atol=1e-3)


def test_every_function_gives_the_same_criteria(grouped):
    expected = pytest.approx([gm.aic(grouped), gm.bic(grouped)], abs=1e-3)
    selection = gm.select(DAT, ZM, groups=GROUPS).table.set_index("covariance")
    mechanisms = gm.compare_mechanisms(DAT, ZM, groups=GROUPS)
    for row in (gm.compare(grouped).loc[1], selection.loc["VVV"], mechanisms.loc["entropy"]):
        assert [row.aic, row.bic] == expected
        assert row.aic == pytest.approx(2 * row.effective_df - 2 * row.loglik)
    assert gm.glance(grouped).loc[0, ["AIC", "BIC"]].tolist() == expected
    assert says(gm.summary(grouped), f"{gm.aic(grouped):.2f}", "robust penalty")


def test_saved_fits_keep_their_criteria(grouped, tmp_path):
    path = tmp_path / "fit.json"
    fits = [gm.update(grouped, type="ign"), grouped]
    saved = []
    for fit in fits:
        gm.write_fit(fit, path)
        saved.append(gm.read_fit(path))
    pd.testing.assert_frame_equal(gm.compare(*saved), gm.compare(*fits))

    older = json.loads(path.read_text())
    del older["derived"]["penalties"], older["checksum"]
    older["derived"] |= {"rows_per_unit": 2.5, "hausman": older["derived"]["hausman"][:2]}
    path.write_text(json.dumps(older))
    assert gm.aic(gm.read_fit(path)) == pytest.approx(gm.aic(grouped))
    assert says(gm.summary(gm.read_fit(path)), "Hausman", "not saved")


@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_fits_whose_groups_cannot_be_matched_are_refused(grouped):
    with pytest.raises(ValueError, match=mentions(2, "groups")):
        gm.compare(grouped, gm.gmmsslm(DAT[::-1], ZM[::-1]))
    remedied = gm.gmmsslm(DAT[::-1], ZM[::-1], groups=GROUPS[::-1])
    assert gm.compare(grouped, remedied).delta_aic.max() < 1e-3


def test_a_fit_that_is_no_maximum_has_no_design_effects(grouped):
    with pytest.warns(gm.ConvergenceWarning):
        stopped = gm.update(grouped, iter_max=1)
    with pytest.raises(gm.FitError, match=mentions("AIC", "maximum")):
        gm.aic(stopped)
    with pytest.warns(gm.GmmsslmWarning, match=mentions(2, "maximum")):
        assert gm.compare(grouped, stopped).aic.isna().tolist() == [False, True]
    assert says(gm.summary(stopped), "AIC and BIC need")
