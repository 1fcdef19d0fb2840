"""The 14 forms against mclust's recorded fits, shrinkage against its formula, and `select`."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from numpy.testing import assert_allclose
from wording import mentions

import gmmsslm as gm
from gmmsslm._families.shared.covariance import FORMS

MCLUST = pd.read_csv(Path(__file__).parents[1] / "golden" / "mclust.csv")


def real_set(name):
    if name == "thyroid":
        if not os.getenv("GMMSSLM_DATA"):
            pytest.skip("needs the thyroid data: set GMMSSLM_DATA")
        table = pd.read_csv(Path(os.environ["GMMSSLM_DATA"], "partial", "thyroid.csv"))
        return table.iloc[:, :5], table.truth
    data = gm.datasets.load_uci(name)
    return np.log(data.dat.iloc[:, [0, 1, 4, 8]]) if name == "wdbc" else data.dat, data.clust


@pytest.mark.parametrize("case", list(MCLUST.itertuples()), ids=lambda x: f"{x.set}-{x.form}")
@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_each_form_has_mclusts_parameters_and_at_least_its_likelihood(case):
    dat, clust = real_set(case.set)
    for type, zm in (("com", clust), ("ign", clust.mask(np.arange(len(dat)) % 2 == 1))):
        fit = gm.gmmsslm(dat, zm, type=type, covariance=case.form)
        assert gm.glance(fit).df[0] == case.df
        assert fit.loglik > getattr(case, type) - 1e-4
        assert gm.loglk_ig(dat, zm, fit.pi, fit.mu, fit.sigma) == pytest.approx(fit.loglik)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_keeps_its_constraints(form):
    sigma = gm.gmmsslm(*simulate(300, 3, 3)[:2], covariance=form).sigma
    sigma = np.array([sigma] * 3) if sigma.ndim == 2 else np.moveaxis(sigma, -1, 0)
    volumes = np.linalg.det(sigma) ** (1 / 3)
    shapes = np.linalg.eigvalsh(sigma) / volumes[:, None]
    assert np.allclose(volumes, volumes[0]) == (form[0] == "E")
    assert np.allclose(shapes, shapes[0]) == (form[1] != "V")
    assert np.allclose(shapes, 1) == (form[1] == "I")
    assert np.allclose(sigma[0] @ sigma, sigma @ sigma[0]) == (form[2] != "V")
    assert np.allclose(sigma, sigma * np.eye(3)) == (form[2] == "I")


@pytest.mark.parametrize("options", [{}, {"density_weight": 1 - 1e-9}, {"ncov": 1}])
@pytest.mark.parametrize("shrinkage", [0.3, 1])
def test_shrinkage_mixes_a_covariance_with_its_diagonal(shrinkage, options):
    dat, _, clust = simulate(100, 3)
    plain = np.atleast_3d(gm.gmmsslm(dat, clust, type="com", **options).sigma)
    shrunk = np.atleast_3d(gm.gmmsslm(dat, clust, type="com", shrinkage=shrinkage, **options).sigma)
    assert_allclose(shrunk, plain * (1 - shrinkage + shrinkage * np.eye(3)[..., None]), atol=1e-5)


@pytest.mark.parametrize(
    "options", [{"shrinkage": 0.5}, {"covariance": "VVI"}, {"family": "logistic", "ncov": 1}]
)
def test_there_is_a_fit_with_more_features_than_rows(options):
    rng, clust = np.random.default_rng(0), np.arange(240) % 2
    dat = rng.normal(size=(240, 60)) + clust[:, None]
    fit = gm.gmmsslm(
        dat[:40], np.where(np.arange(40) < 20, clust[:40], np.nan), type="ign", **options
    )
    assert (gm.predict(fit, dat[40:]) != clust[40:]).mean() < 0.05


def test_select_ranks_every_combination_and_shows_failures():
    dat, zm, _ = simulate(400, 3, ncov=1)
    found = gm.select(dat, zm, family=["gaussian", "t"])
    assert len(found.table) == 28
    assert found.table.bic.is_monotonic_increasing
    assert found.table.bic[0] == gm.bic(found.best) == gm.bic(gm.gmmsslm(dat, zm, ncov=1))
    few = gm.select(dat[:7], list("aaabbbb"), covariance=["EII", "VVV"]).table
    assert few.converged.tolist() == [True, False]
    assert "singular" in few.message[1]


@pytest.mark.skipif(not os.getenv("GMMSSLM_DATA"), reason="needs GMMSSLM_DATA")
def test_forward_selection_keeps_what_related_factors_add():
    table = pd.read_csv(Path(os.environ["GMMSSLM_DATA"], "partial", "mammo.csv"))
    factors = dict.fromkeys(["shape", "margin", "density"], "category")
    found = gm.select(table.drop(columns="truth").astype(factors), "label", features="forward")
    assert list(found.features) == ["age", "shape", "margin"]


def test_select_lists_only_the_forms_that_differ_for_one_column():
    dat, zm, _ = simulate(200, 1)
    assert sorted(gm.select(dat, zm).table.covariance) == ["EEE", "VVV"]


def test_select_by_held_out_score_finds_the_columns_that_matter():
    dat, _, clust = simulate(400, 2, 3)
    dat = dat.assign(
        **{f"noise{j}": np.random.default_rng(j + 1).normal(size=400) for j in range(3)}
    )
    families = ["gaussian", "logistic"]
    found = gm.select(dat, clust, family=families, criterion="cv", features="forward")
    assert list(found.best.features) == ["y0", "y1"]
    assert found.path.chosen.tolist() == [True, True, False]
    with pytest.raises(ValueError, match=mentions("criterion='cv'")):
        gm.select(dat, clust, family=families)
