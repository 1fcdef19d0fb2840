"""Rows are paired by index where both sides have one of the caller's, and else by order."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from designs import simulate
from numpy.testing import assert_allclose
from wording import mentions

import gmmsslm as gm

DAT, ZM, CLUST = (x.reset_index(drop=True) for x in simulate(200))
ORDER = DAT.sort_values("y0").index
DAT, ZM, CLUST = DAT.loc[ORDER], ZM.loc[ORDER], CLUST.loc[ORDER]
RNG = np.random.default_rng(0)
VOTES = pd.DataFrame({name: CLUST.where(RNG.random(200) < 0.8, 3 - CLUST) for name in "ABC"})
WITHOUT_INDEX = {
    "array": pd.DataFrame.to_numpy,
    "polars": lambda table: pl.DataFrame(table.to_dict("list")),
}


@pytest.mark.parametrize(
    "convert",
    [*WITHOUT_INDEX.values(), lambda x: x.to_dict("list"), lambda x: x.to_records(index=False)],
)
def test_labels_follow_the_order_of_a_table_without_an_index(convert):
    assert gm.gmmsslm(convert(DAT), ZM).loglik == pytest.approx(gm.gmmsslm(DAT, ZM).loglik)
    errors = [gm.cross_validate(x, ZM, CLUST, methods="ign").error for x in (DAT, convert(DAT))]
    assert_allclose(*errors)


@pytest.mark.parametrize("convert", WITHOUT_INDEX.values(), ids=WITHOUT_INDEX)
def test_votes_and_covariates_follow_the_order_unless_both_sides_have_an_index(convert):
    expected = gm.gmmsslm(DAT, votes=VOTES.sort_index()).loglik
    for dat, votes in [
        (DAT, convert(VOTES)),
        (convert(DAT), VOTES),
        (convert(DAT), gm.as_votes(VOTES)),
    ]:
        assert gm.gmmsslm(dat, votes=votes).loglik == pytest.approx(expected)
    with pytest.raises(ValueError, match=mentions("votes", 199, 200)):
        gm.gmmsslm(DAT, votes=convert(VOTES[1:]))
    site = (ZM.isna() + RNG.normal(size=200)).to_frame("site")
    fits = [gm.gmmsslm(DAT, ZM, covariates=x) for x in (site.sort_index(), convert(site))]
    assert_allclose(fits[0].xi, fits[1].xi)


def test_update_notices_an_index_that_was_reset():
    fit = gm.gmmsslm(DAT, ZM, type="ign")
    for moved in (DAT, DAT.sort_index()[1:]):
        with pytest.raises(ValueError, match=mentions("reset_index")):
            gm.update(fit, dat=moved.reset_index(drop=True))
    assert gm.update(fit, dat=2 * DAT.sort_index()).loglik == pytest.approx(
        fit.loglik - 400 * np.log(2)
    )
