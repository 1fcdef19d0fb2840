"""Simulations of any method, under any way of losing labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from wording import mentions

import gmmsslm as gm

MODEL = {"pi": [0.5, 0.5], "mu": [0, 2], "sigma": 1}


def test_bias_and_coverage_where_one_class_hides():
    """Labels of 80% and 20% are lost, so the labelled rows are 20% of the first class."""
    result = gm.simulate_efficiency(
        **MODEL,
        n=400,
        B=60,
        methods=["com", "labelled", {"mechanism": "class", "ncov": 1}],
        missing=lambda dat, clust: np.where(clust == 1, 0.8, 0.2),
    )
    com, labelled, by_class = (line for _, line in result.methods.iterrows())
    assert result.missing == pytest.approx(0.5, abs=0.02)
    assert labelled.pi_bias == pytest.approx(-0.3, abs=3 * labelled.pi_bias_se)
    assert com.pi_bias_se == pytest.approx(np.sqrt(0.25 / 400 / 60), rel=0.25)
    assert labelled.pi_coverage == 0 and min(com.pi_coverage, by_class.pi_coverage) > 0.85
    assert com.excess == pytest.approx((result.errors.com - result.errors.bayes).mean(), abs=1e-9)
    assert not result.estimates.term.str.startswith("xi").any()  # which have no true value


def test_further_methods_leave_the_seeded_results_as_they_are():
    plain = gm.simulate_efficiency(**MODEL, xi=[1, -0.5], B=12)
    methods = {"ours": "lda_supervised", "theirs": LinearDiscriminantAnalysis(), "full": "full"}
    more = gm.simulate_efficiency(**MODEL, xi=[1, -0.5], B=12, methods=methods)
    pd.testing.assert_frame_equal(plain.errors, more.errors)
    assert more.methods.excess.ours == pytest.approx(more.methods.excess.theirs, abs=3e-4)
    assert more.estimates.query("term == 'xi1'")[["method", "truth"]].to_numpy().tolist() == [
        ["full", -0.5]
    ]


@pytest.mark.parametrize("how", [{}, {"xi": [1, -0.5]}, {"missing": lambda x: 0.2 + 0.5 * (x > 1)}])
def test_the_rate_of_missing_labels_is_met(how):
    result = gm.simulate_efficiency(**MODEL, **how, missing_rate=0.7, B=40, methods="majority")
    assert result.missing == pytest.approx(0.7, abs=0.02)
    assert result.methods.excess.majority == pytest.approx(0.5 - stats.norm.cdf(-1), abs=1e-3)


def test_a_grid_has_each_methods_metrics_and_no_checkpoint_of_a_function(tmp_path):
    designs = [MODEL | {"missing_rate": rate} for rate in (0.2, 0.8)]
    first, again = (
        gm.simulate_grid(designs, B=10, methods=["ign"], checkpoint=tmp_path) for _ in "12"
    )
    pd.testing.assert_frame_equal(first, again)
    assert first.missing.tolist() == pytest.approx([0.2, 0.8], abs=0.04)
    assert first["pi_bias_se[ign]"].min() > 0
    with pytest.raises(ValueError, match=mentions("checkpoint", "function")):
        gm.simulate_grid(designs, missing=lambda x: 0.5, checkpoint=tmp_path)


def test_the_true_error_of_a_function_under_t_classes():
    def cut(rows):
        return np.where(rows[:, 0] > 0.5, 2, 1)

    expected = (stats.t.sf(0.5, 3) + stats.t.cdf(-1.5, 3)) / 2
    assert gm.true_error(cut, MODEL | {"df": 3}) == pytest.approx(expected, abs=0.003)
    assert gm.true_error(MODEL, MODEL | {"df": 3}) == pytest.approx(stats.t.sf(1, 3), abs=0.002)
    expected = (stats.norm.sf(0.5) + stats.norm.cdf(-1.5)) / 2
    assert gm.true_error(cut, MODEL) == pytest.approx(expected, abs=1e-4)
