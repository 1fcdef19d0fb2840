"""A report claims only what the data show."""

import re

import numpy as np
import pytest
from designs import simulate

import gmmsslm as gm

DAT, ZM, CLUST = simulate(300)


@pytest.mark.parametrize("seed", range(1, 4))
def test_summary_does_not_interpret_a_slope_without_evidence(seed):
    report = gm.summary(gm.gmmsslm(DAT, CLUST.mask(np.random.default_rng(seed).random(300) < 0.4)))
    assert report.test.pvalue > 0.05
    assert "no clear difference" in repr(report)
    assert not re.search("hard to classify|wrong sign", repr(report))
