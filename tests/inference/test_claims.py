"""A report claims only what the data show."""

import numpy as np
import pytest
from designs import simulate
from wording import NO_DIFFERENCE, says

import gmmsslm as gm

DAT, ZM, CLUST = simulate(300)


@pytest.mark.parametrize("seed", range(1, 4))
def test_summary_does_not_interpret_a_slope_without_evidence(seed):
    report = gm.summary(gm.gmmsslm(DAT, CLUST.mask(np.random.default_rng(seed).random(300) < 0.4)))
    assert report.test.pvalue > 0.05
    assert says(report, NO_DIFFERENCE)
    assert not says(report, ("more likely", "less likely", "wrong sign"))
