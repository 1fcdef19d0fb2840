"""Late true classes correct labels, and teach `autofit` how the others are biased."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from wording import mentions

import gmmsslm as gm

RNG = np.random.default_rng(0)
DAT = pd.DataFrame(RNG.normal(size=(600, 2)), columns=["x", "u"])
TRUTH = 1 * (DAT.x + RNG.normal(0, 0.3, 600) > 0)
ZM = (1 * (DAT.x + RNG.normal(0, 0.3, 600) > 0.8)).mask(RNG.random(600) < 0.3)  # too few ones
AUTO = gm.autofit(DAT, ZM, candidates=["LDA", "QDA"])
AUDIT = TRUTH[gm.choose_rows(AUTO, 40, labelled=40)]
BETTER = gm.update(AUTO, late=AUDIT)


def error(fit):
    return (gm.predict(fit, DAT) != TRUTH).mean()


def test_mending_gains_more_than_the_added_rows_do():
    added = gm.update(AUTO, zm=AUDIT.combine_first(ZM))
    assert error(BETTER) < 0.14 and error(added) > 0.18
    before, after = ((gm.predict(x, DAT, "prob")[1] - TRUTH).mean() for x in (AUTO, BETTER))
    assert abs(after) < abs(before) / 2


def test_late_corrects_a_label_and_update_remembers_the_first():
    fit = gm.gmmsslm(DAT, ZM, type="ign", late=AUDIT)
    assert_allclose(fit.mu, gm.gmmsslm(DAT, AUDIT.combine_first(ZM), type="ign").mu)
    assert error(gm.update(BETTER, late=None)) == error(AUTO)
    assert error(gm.update(BETTER, weights=np.ones(600))) == error(BETTER)


def test_corrections_alone_are_not_taken_for_a_sample():
    wrong = TRUTH[ZM.notna() & (ZM != TRUTH)][:20]
    with pytest.warns(gm.DataWarning, match=mentions("late", "correction*")):
        assert error(gm.update(AUTO, late=wrong)) < error(AUTO)


def test_a_mended_fit_survives_a_file(tmp_path):
    gm.write_fit(BETTER, tmp_path / "fit.json", data=True)
    read = gm.read_fit(tmp_path / "fit.json")
    for fit in (read, gm.update(read)):
        for rows in (DAT, None):
            assert_allclose(gm.predict(fit, rows, "prob"), gm.predict(BETTER, rows, "prob"))


def test_a_rows_own_late_class_never_reaches_its_held_out_answer():
    row = AUDIT.index[ZM[AUDIT.index].isna()][0]
    flipped = AUDIT.mask(AUDIT.index == row, 1 - AUDIT)
    result = gm.assess(BETTER, audit=AUDIT, against=AUTO)
    other = gm.assess(gm.update(AUTO, late=flipped))
    assert_allclose(other.probabilities.loc[row], result.probabilities.loc[row])
    assert result.low < error(BETTER) < result.high
    assert gm.tidy(result).difference_high[0] < 0
