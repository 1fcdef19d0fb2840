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


@pytest.fixture(scope="module")
def base_fit():
    return gm.autofit(DAT, ZM, candidates=["LDA", "QDA"])


@pytest.fixture(scope="module")
def audit(base_fit):
    return TRUTH[gm.choose_rows(base_fit, 40, labelled=40)]


@pytest.fixture(scope="module")
def recalibrated(base_fit, audit):
    return gm.update(base_fit, late=audit)


def error(fit):
    return (gm.predict(fit, DAT) != TRUTH).mean()


def test_recalibration_gains_more_than_the_added_rows_do(base_fit, audit, recalibrated):
    added = gm.update(base_fit, zm=audit.combine_first(ZM))
    assert error(recalibrated) < 0.14 and error(added) > 0.18
    before, after = (
        (gm.predict(x, DAT, "prob")[1] - TRUTH).mean() for x in (base_fit, recalibrated)
    )
    assert abs(after) < abs(before) / 2


def test_late_corrects_a_label_and_update_remembers_the_first(base_fit, audit, recalibrated):
    fit = gm.gmmsslm(DAT, ZM, type="ign", late=audit)
    assert_allclose(fit.mu, gm.gmmsslm(DAT, audit.combine_first(ZM), type="ign").mu)
    assert error(gm.update(recalibrated, late=None)) == error(base_fit)
    assert error(gm.update(recalibrated, weights=np.ones(600))) == error(recalibrated)


def test_corrections_alone_are_not_taken_for_a_sample(base_fit):
    wrong = TRUTH[ZM.notna() & (ZM != TRUTH)][:20]
    with pytest.warns(gm.DataWarning, match=mentions("late", "correction*")):
        assert error(gm.update(base_fit, late=wrong)) < error(base_fit)


def test_a_recalibrated_fit_survives_a_file(tmp_path, recalibrated):
    gm.write_fit(recalibrated, tmp_path / "fit.json", data=True)
    read = gm.read_fit(tmp_path / "fit.json")
    for fit in (read, gm.update(read)):
        for rows in (DAT, None):
            assert_allclose(gm.predict(fit, rows, "prob"), gm.predict(recalibrated, rows, "prob"))


def test_a_rows_own_late_class_never_reaches_its_held_out_prediction(base_fit, audit, recalibrated):
    row = audit.index[ZM[audit.index].isna()][0]
    flipped = audit.mask(audit.index == row, 1 - audit)
    result = gm.assess(recalibrated, audit=audit, against=base_fit)
    other = gm.assess(gm.update(base_fit, late=flipped))
    assert_allclose(other.probabilities.loc[row], result.probabilities.loc[row])
    assert result.low < error(recalibrated) < result.high
    assert gm.tidy(result).difference_high[0] < 0
