"""With every class known, `assess` agrees with R's pROC, epiR, rms and dcurves."""

from pathlib import Path

import pandas as pd
import pytest
from scipy.special import expit

import gmmsslm as gm

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def golden():
    """The output of diagnostic.R."""
    return pd.read_csv(ROOT / "tests/golden/diagnostic.csv", index_col="term")


@pytest.fixture(scope="module")
def patients():
    """Haberman's patients, with the risks of diagnostic.R."""
    table = pd.read_csv(ROOT / "data/haberman.csv")
    table["died"] = (table["class"] == 2).astype(int)
    table["risk"] = expit(-2.5 + 0.02 * table.age + 0.09 * table.nodes).round(2)
    return table


def assessed(patients, name, **options):
    """Assess the risks as probabilities, or another column as a score."""
    method = patients.risk.to_frame(1) if name == "risk" else patients[name]
    return gm.assess(patients[["age"]], patients.died, method=method, **options)


@pytest.mark.parametrize("name", ["risk", "nodes", "year"])
def test_auc_standard_error_and_youden_threshold_are_those_of_proc(patients, golden, name):
    result = assessed(patients, name, threshold="youden")
    assert result.auc == pytest.approx(golden.estimate[f"auc_{name}"])
    assert result.auc_se == pytest.approx(golden.estimate[f"se_{name}"])
    assert result.threshold == pytest.approx(golden.estimate[f"youden_{name}"])


def test_paired_difference_of_aucs_is_that_of_proc(patients, golden):
    table = gm.tidy(assessed(patients, "risk", against=patients.nodes)).set_index("term")
    ours = table.loc["auc", ["difference", "difference_low", "difference_high"]]
    theirs = golden.loc["difference", ["estimate", "low", "high"]]
    assert ours.tolist() == pytest.approx(theirs.tolist())


@pytest.mark.parametrize("threshold", [0.18, 0.2, 0.25, 0.3, 0.35])
def test_two_by_two_metrics_are_those_of_epir_and_dcurves(patients, golden, threshold):
    assert (patients.risk == threshold).any()
    table = gm.tidy(assessed(patients, "risk", threshold=threshold)).set_index("term")
    theirs = golden[golden.threshold == threshold]
    ours = table.loc[theirs.index + "[1]"].set_axis(theirs.index)
    assert len(theirs) == 9
    assert ours.estimate.to_dict() == pytest.approx(theirs.estimate.to_dict())

    # Both give Wilson's interval for a proportion. For the other metrics their methods differ.
    proportions = ["share", "sensitivity", "specificity", "ppv", "npv"]
    limits = ours.loc[proportions, ["low", "high"]].to_numpy()
    assert limits == pytest.approx(theirs.loc[proportions, ["low", "high"]].to_numpy())


def test_calibration_and_brier_score_are_those_of_rms(patients, golden):
    table = gm.tidy(assessed(patients, "risk")).set_index("term")
    terms = ["calibration_slope", "calibration_intercept", "brier"]
    assert table.estimate[terms].tolist() == pytest.approx(golden.estimate[terms].tolist(), 1e-5)
