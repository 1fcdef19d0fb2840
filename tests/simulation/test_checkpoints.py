"""The cells that a grid keeps on disk."""

import pandas as pd
import pytest
from designs import simulate, truth

import gmmsslm as gm

DAT, ZM, CLUST = simulate(300)


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"missing": 0.'])
def test_a_damaged_checkpoint_is_run_again(text, tmp_path):
    table = gm.simulate_grid([truth()], B=4, checkpoint=tmp_path)
    next(tmp_path.iterdir()).write_text(text)
    pd.testing.assert_frame_equal(gm.simulate_grid([truth()], B=4, checkpoint=tmp_path), table)
