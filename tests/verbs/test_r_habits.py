"""What people who come from R reach for."""

import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import assert_same_model, simulate
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gmmsslm as gm

DAT, ZM, CLUST = simulate(240, 4, 3)
FIT = gm.gmmsslm(DAT, ZM)
VOTES = pd.DataFrame({j: CLUST.mask(np.arange(240) % (4 + j) == 0, 1) for j in range(3)})
SITE = pd.Series(np.resize(list("uvw"), 240), DAT.index, name="site")


@pytest.mark.parametrize(
    "options",
    [
        {"prior": 1, "weights": CLUST, "transform": "power", "mechanism": "class"},
        {"covariates": SITE, "late": CLUST[ZM.isna()][:9], "groups": SITE.index // 6},
        {"votes": VOTES, "sampling_weights": CLUST},
    ],
)
def test_update_keeps_the_data_and_the_other_options(options):
    updated, direct = (
        gm.update(gm.gmmsslm(DAT, ZM, **options), ncov=1),
        gm.gmmsslm(DAT, ZM, ncov=1, **options),
    )
    assert_same_model(updated, direct)
    assert repr(updated) == repr(direct)


def test_update_takes_fewer_rows_and_another_type():
    part = DAT.iloc[::-2, :2]
    assert_same_model(
        gm.update(FIT, dat=part, type="ign"), gm.gmmsslm(part, ZM[part.index], type="ign")
    )


def test_discriminant_coordinates_are_fishers():
    ours = gm.discriminant_coordinates(gm.gmmsslm(DAT, CLUST, type="com", ncov=1), DAT)
    theirs = LinearDiscriminantAnalysis(solver="eigen").fit_transform(DAT, CLUST)
    assert_allclose(np.abs(ours), np.abs(theirs - theirs.mean(0)), atol=1e-8)


def test_a_further_coordinate_goes_where_the_covariances_differ():
    model = {
        "pi": [0.5, 0.5],
        "mu": [[0, 2], [0, 0], [0, 0]],
        "sigma": np.dstack([np.eye(3), np.diag([1, 1, 7])]),
    }
    found = gm.discriminant_coordinates(model, [[1, 5, 4]], n_components=2)
    assert_allclose(np.abs(found), [[0, 2]], atol=1e-12)


def test_the_views_of_a_fit():
    assert gm.plot_fit(FIT).get_xlabel() == "LD1"
    assert gm.plot_fit(FIT, kind="pairs")[2, 1].get_xlabel() == "y1"
    sizes = np.concatenate(
        [x.get_sizes() for x in gm.plot_fit(FIT, kind="uncertainty").collections[:3]]
    )
    pyplot.close("all")
    assert_allclose(np.sort(sizes), np.sort(7 + 110 * gm.augment(FIT)["_uncertainty"]))


@pytest.mark.parametrize(
    "function", [gm.lda, gm.nmc, gm.t_mixture, partial(gm.t_mixture, skew=True)]
)
def test_every_model_is_summarised_and_saved(function, tmp_path):
    model = function(DAT[["y0", "y3"]], ZM)
    gm.write_fit(model, tmp_path / "fit.json", data=True)
    copy = gm.read_fit(tmp_path / "fit.json")
    assert repr(gm.summary(copy)) == repr(gm.summary(model))
    assert gm.tidy(copy).set_index("term").estimate["mu[y3, 2]"] == model.mu.loc["y3", 2]
    assert gm.glance(copy).n_unlabelled[0] == len(gm.predict(copy)) == ZM.isna().sum()
    assert_array_equal(gm.predict(copy, DAT, "prob"), gm.predict(model, DAT, "prob"))
    assert "<table" in copy._repr_html_()


def test_tidy_tests_only_what_can_be_zero_and_takes_other_results():
    table = gm.tidy(FIT).set_index("term")
    assert table.p_value.isna()[
        ["pi[1]", "sigma[y0, y0, 1]", "sigma[y0, y1, 1]", "xi1"]
    ].tolist() == [True, True, False, False]
    bootstrap = gm.bootstrap_gmmsslm(FIT, B=20)
    assert gm.tidy(bootstrap).std_error.iloc[-1] == pytest.approx(bootstrap.xi_sd[1])
    assert gm.tidy(gm.missingness_test(FIT)).p_value[0] == gm.missingness_test(FIT).pvalue


def test_a_method_call_gets_a_hint():
    with pytest.raises(AttributeError, match=r"gm\.summary\(fit\)"):
        FIT.summary()


def test_names_stay_text_in_latex():
    fit = gm.gmmsslm(
        DAT[["y0"]].set_axis([r"5% \a_$"], axis=1),
        CLUST.map({1: "<1", 2: "a&b", 3: "c"}),
        type="com",
    )
    text = gm.to_latex(fit, parm="mu")
    assert r"mu[5\% \textbackslash{}a\_\$, \textless{}1] & " in text
    assert r"a\&b" in text


def test_citations_follow_the_fit():
    assert "Yeo" in gm.citation(gm.update(FIT, transform="power")).text
    assert "Yeo" not in gm.citation(FIT).text
    assert gm.citation(gm.lda(DAT, ZM)).bibtex.startswith("@incollection{loog2016,")


def test_the_manuals_recipe_takes_a_fit_back_to_r(tmp_path, monkeypatch):
    check = ["Rscript", "-e", "library(gmmsslm); library(jsonlite)"]
    if not shutil.which("Rscript") or subprocess.run(check, capture_output=True).returncode:
        pytest.skip("needs R, with gmmsslm and jsonlite")
    root = Path(__file__).parents[2]
    page = (root / "docs" / "coming-from-r.md").read_text("utf-8")
    recipe = next(x for x in re.findall(r"(?s)```r\n(.*?)```", page) if "fromJSON" in x)
    shutil.copy(root / "tests" / "r_files" / "leaves.rds", tmp_path)
    leaves = pd.read_csv(
        root / "tests" / "r_files" / "leaves.csv", keep_default_na=False, na_values=["NA", ""]
    )
    # Both orders are the reverse of R's.
    fit = gm.gmmsslm(leaves[["depth", "width"]], pd.Categorical(leaves.damage, ["Some", "None"]))
    gm.write_fit(fit, tmp_path / "fit.json")
    script = recipe + "cat(classes)"
    found = subprocess.run(
        ["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert found.stdout.split() == gm.predict(fit, leaves).tolist()


def test_update_takes_covariates_as_columns_of_the_table():
    dat, zm, _ = simulate(200)
    table = dat.assign(site=np.tile(["a", "b"], 100), year=np.arange(200) % 7)
    fit = gm.gmmsslm(table, zm, covariates=["site", "year"])
    assert gm.update(fit, dat=table).loglik == pytest.approx(fit.loglik)
    fewer = gm.gmmsslm(table.drop(columns="year"), zm, covariates="site")
    assert gm.update(fit, covariates=["site"]).loglik == pytest.approx(fewer.loglik)


@pytest.mark.parametrize("function", [gm.lda, gm.nmc, gm.t_mixture])
def test_other_models_keep_their_facts_in_a_file_and_warn_of_far_rows(function, tmp_path):
    dat, zm, _ = simulate(200)
    model = function(dat, zm)
    gm.write_fit(model, tmp_path / "fit.json")
    again = gm.read_fit(tmp_path / "fit.json")
    assert repr(gm.summary(again)) == repr(gm.summary(model))
    assert gm.citation(again).text == gm.citation(model).text
    with pytest.warns(gm.DataWarning, match="far outside"):
        gm.predict(model, dat[:2] + 870)
