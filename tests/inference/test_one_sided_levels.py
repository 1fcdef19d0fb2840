"""A level of a covariate that has no missing label."""

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from wording import mentions, sentences_with

import gmmsslm as gm


@pytest.mark.parametrize("groups", [None, np.arange(600) // 2])
def test_only_the_infinite_terms_lose_their_standard_errors(groups, tmp_path):
    dat, zm, clust = simulate(600)
    site = np.array(list("abc"))[np.arange(600) % 3]
    zm, slopes = np.where(site == "c", clust, zm), []
    for order in ("abc", "cab"):
        sites = pd.DataFrame({"site": pd.Categorical(site, list(order))}, dat.index)
        with pytest.warns(gm.DataWarning, match=mentions("'site'", "'c'")):
            fit = gm.gmmsslm(dat, zm, covariates=sites, groups=groups)
        gm.write_fit(fit, tmp_path / "fit.json", data=False)
        for report in map(gm.summary, (fit, gm.read_fit(tmp_path / "fit.json"))):
            table = report.coefficients
            assert table.index[table.std_error.isna()].tolist() == ["xi[site=c]"]
            assert sentences_with(report, ("finite", "infinite"), "xi[site=c]", "level")
        slopes.append(table.loc[["xi0", "xi1", "xi[site=b]"]])
    np.testing.assert_allclose(*slopes, rtol=1e-3)
