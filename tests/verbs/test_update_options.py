"""``update`` with other options, rows and covariates."""

import numpy as np
import pandas as pd
import pytest
from designs import assert_same_model, simulate

import gmmsslm as gm

DAT, ZM, CLUST = simulate(240, 4, 3)
VOTES = pd.DataFrame({j: CLUST.mask(np.arange(240) % (4 + j) == 0, 1) for j in range(3)})
SITE = pd.Series(np.resize(list("uvw"), 240), DAT.index, name="site")


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(DAT, ZM)


@pytest.mark.parametrize(
    "options",
    [
        {"prior": 1, "weights": CLUST, "transform": "power", "mechanism": "class"},
        {"covariates": SITE, "late": CLUST[ZM.isna()][:9], "groups": SITE.index // 6},
        {"votes": VOTES, "sampling_weights": CLUST},
    ],
)
@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_update_keeps_the_data_and_the_other_options(options):
    updated, direct = (
        gm.update(gm.gmmsslm(DAT, ZM, **options), ncov=1),
        gm.gmmsslm(DAT, ZM, ncov=1, **options),
    )
    assert_same_model(updated, direct)
    assert repr(updated) == repr(direct)


def test_update_takes_fewer_rows_and_another_type(base_fit):
    part = DAT.iloc[::-2, :2]
    assert_same_model(
        gm.update(base_fit, dat=part, type="ign"), gm.gmmsslm(part, ZM[part.index], type="ign")
    )


def test_update_takes_covariates_as_columns_of_the_table():
    dat, zm, _ = simulate(200)
    table = dat.assign(site=np.tile(["a", "b"], 100), year=np.arange(200) % 7)
    fit = gm.gmmsslm(table, zm, covariates=["site", "year"])
    assert gm.update(fit, dat=table).loglik == pytest.approx(fit.loglik)
    fewer = gm.gmmsslm(table.drop(columns="year"), zm, covariates="site")
    assert gm.update(fit, covariates=["site"]).loglik == pytest.approx(fewer.loglik)
