"""Saved files of models without a likelihood, and a fit's way back to R."""

import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from designs import simulate
from numpy.testing import assert_array_equal
from wording import mentions

import gmmsslm as gm

DAT, ZM, CLUST = simulate(240, 4, 3)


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


@pytest.mark.parametrize("function", [gm.lda, gm.nmc, gm.t_mixture])
def test_other_models_keep_their_facts_in_a_file_and_warn_of_far_rows(function, tmp_path):
    dat, zm, _ = simulate(200)
    model = function(dat, zm)
    gm.write_fit(model, tmp_path / "fit.json")
    again = gm.read_fit(tmp_path / "fit.json")
    assert repr(gm.summary(again)) == repr(gm.summary(model))
    assert gm.citation(again).text == gm.citation(model).text
    with pytest.warns(gm.DataWarning, match=mentions("newdata", "extrapolat*")):
        gm.predict(model, dat[:2] + 870)
