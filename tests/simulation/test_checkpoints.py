"""The cells that a grid keeps on disk."""

import json

import pandas as pd
import pytest
from designs import simulate, truth
from wording import mentions

import gmmsslm as gm

DAT, ZM, CLUST = simulate(300)


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"missing": 0.'])
def test_a_damaged_checkpoint_is_run_again(text, tmp_path):
    table = gm.simulate_grid([truth()], B=4, checkpoint=tmp_path)
    next(tmp_path.iterdir()).write_text(text)
    pd.testing.assert_frame_equal(gm.simulate_grid([truth()], B=4, checkpoint=tmp_path), table)


def test_a_checkpoint_of_the_released_version_opens(tmp_path):
    model = {"pi": [0.4, 0.6], "mu": [0, 2], "sigma": [1, 2], "xi": [1, 1.5]}
    saved = {
        "missing": 0.4,
        "full_vs_com": 0.6136085782780075,
        "full_vs_com_se": 0.380714616718459,
        "full_vs_ign": 0.8612066632047558,
        "full_vs_ign_se": 0.5409770428021151,
        "failed": 0,
        "excess[ign]": 0.0021800894855100728,
        "excess_se[ign]": 0.0009969613679663557,
        "failed[ign]": 0.0,
        "unconverged[ign]": 0.0,
        "pi_bias[ign]": -0.034663851918479996,
        "pi_bias_se[ign]": 0.007744814067021294,
        "pi_coverage[ign]": 1.0,
        "pi_coverage_se[ign]": 0.0,
    }
    (tmp_path / "e6ea33f9cfeae38c395a67b45368dc9c.json").write_text(json.dumps(saved))
    with pytest.warns(gm.GmmsslmWarning, match=mentions("new folder")):
        table = gm.simulate_grid([model], B=4, methods=["ign"], checkpoint=tmp_path)
    assert table.iloc[0].to_dict() == saved
    table = gm.simulate_grid([model], B=4, methods=["ign"], checkpoint=tmp_path / "new")
    assert table.iloc[0][list(saved)].to_dict() == pytest.approx(saved, rel=1e-3)
    assert "rmse" in gm.tidy(table)
