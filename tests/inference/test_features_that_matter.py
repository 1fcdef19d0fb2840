"""drop1, odds ratios and nested logistic fits, against R and refits by hand."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from numpy.testing import assert_allclose
from wording import mentions

import gmmsslm as gm

TESTS = Path(__file__).parents[1]
FROM_R = pd.read_csv(TESTS / "golden" / "logistic.csv", index_col="model")
ROWS = pd.read_csv(TESTS.parent / "data" / "haberman.csv")
ROWS["era"] = pd.cut(ROWS.year, [0, 60, 64, 99], labels=["early", "middle", "late"])
LINEAR = {"type": "com", "family": "logistic", "ncov": 1, "prior": 0}
DAT, ZM, CLUST = simulate(150)


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(ROWS[["age", "era", "nodes"]], ROWS["class"], **LINEAR)


def test_odds_ratios_and_their_intervals_are_those_of_glm_and_multinom(tmp_path, base_fit):
    three = gm.gmmsslm(ROWS[["age", "nodes"]], ROWS.era, **LINEAR)
    for name, fit in (("multinom", three), ("glm", base_fit)):
        gm.write_fit(fit, tmp_path / "fit.json")
        table = gm.tidy(gm.read_fit(tmp_path / "fit.json"), True, exponentiate=True)
        assert_allclose(table[["estimate", "conf_low", "conf_high"]], FROM_R.loc[name], rtol=1e-4)
    assert table.term.tolist() == ["(Intercept)", "age", "era=middle", "era=late", "nodes"]
    assert gm.tidy(three, exponentiate=True)["class"].tolist() == ["middle"] * 3 + ["late"] * 3


@pytest.mark.parametrize("options", [{}, {"family": "logistic", "ncov": 2}])
def test_other_models_have_no_odds_ratios(options):
    with pytest.raises(ValueError, match=mentions("family='logistic'", "ncov=1")):
        gm.tidy(gm.gmmsslm(DAT, ZM, **options), exponentiate=True)


def test_likelihood_ratios_are_those_of_rs_drop1_and_of_compare(base_fit):
    table = gm.drop1(base_fit)
    assert_allclose(table[["df", "statistic", "p_value"]], FROM_R.loc["drop1"], rtol=1e-5)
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
