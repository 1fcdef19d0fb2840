"""Agreement with the stored outputs of the R package."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gmmsslm as gm

FILES = sorted((Path(__file__).parents[1] / "golden").glob("case_*.json"))
TYPES = ["com", "ign", "full"]


@pytest.fixture(params=FILES, ids=lambda path: path.stem)
def case(request):
    case = json.loads(request.param.read_text())
    given = case["inputs"]
    model = [np.array(given[name], dtype=float) for name in ("pi", "mu", "sigma")]
    return {**case, **given, "model": model, "R": case["outputs"]}


def close(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    assert_allclose(ours, theirs, rtol=0, atol=1e-10)


def test_all_cases_are_present():
    assert len(FILES) == 8


def test_classifying(case):
    dat, n, p, g, model, r = (case[name] for name in ("dat", "n", "p", "g", "model", "R"))
    close(gm.get_clusterprobs(dat, n, p, g, *model), r["get_clusterprobs"])
    close(gm.get_entropy(dat, n, p, g, *model), r["get_entropy"])
    assert_array_equal(gm.bayesclassifier(dat, p, g, *model), r["bayesclassifier"])
    close(gm.erate(dat, p, g, *model, clust=case["clust"]), r["erate"])
    if "errorrate" in r:
        rule = gm.discriminant_beta(*model)
        close(rule["beta0"], r["discriminant_beta"]["beta0"])
        close(rule["beta"], np.array(r["discriminant_beta"]["beta"])[:, None])
        close(gm.errorrate(rule.beta0, rule.beta, *model), r["errorrate"])


def test_log_likelihoods(case):
    arguments = (case["dat"], case["zm"], *case["model"])
    close(gm.loglk_ig(*arguments), case["R"]["loglk_ig"])
    close(gm.loglk_miss(*arguments, case["xi"]), case["R"]["loglk_miss"])
    close(gm.loglk_full(*arguments, case["xi"]), case["R"]["loglk_full"])


def test_packing_one_part(case):
    pi, _, sigma = case["model"]
    close(gm.pro2vec(pi), case["R"]["pro2vec"])
    close(gm.vec2pro(case["R"]["pro2vec"]), pi)
    matrices = [sigma] if case["ncov"] == 1 else np.moveaxis(sigma, -1, 0)
    for matrix, packed in zip(matrices, np.atleast_2d(case["R"]["cov2vec"]), strict=True):
        close(gm.cov2vec(matrix), packed)
        close(gm.vec2cov(packed), matrix)


@pytest.mark.parametrize("type", TYPES)
def test_packing_everything(case, type):
    p, g, ncov, r = case["p"], case["g"], case["ncov"], case["R"]
    par = r["list2par"][type]
    close(gm.list2par(p, g, *case["model"], case["xi"], type), par)
    unpacked = gm.par2list(par, g, p, ncov, type)
    assert list(unpacked) == ["pi", "mu", "sigma", "xi"][: 3 + (type == "full")]
    for name in unpacked:
        close(unpacked[name], case[name])
    labels = case["clust" if type == "com" else "zm"]
    # R's own objective is wrong for three classes with a common covariance.
    expected = r.get("neg_objective_function", {"ign": -r["loglk_ig"], "full": -r["loglk_full"]})
    if type in expected:
        close(gm.neg_objective_function(case["dat"], labels, g, par, ncov, type), expected[type])


@pytest.mark.parametrize("type", TYPES)
def test_fits(case, type):
    expected = (case["R"].get("fit") or case["workaround_fit"])[type]
    labels = case["clust" if type == "com" else "zm"]
    fit = gm.gmmsslm(case["dat"], labels, *case["model"], xi=case["xi"], type=type)
    assert (fit.convergence, fit.type, fit.ncov, fit.starts) == (0, type, case["ncov"], 1)
    assert fit.objective == pytest.approx(expected["objective"], abs=1e-6)
    for name in gm.paraextract(fit):
        assert fit[name].shape == np.shape(expected[name])
        assert_allclose(fit[name], expected[name], rtol=0, atol=1e-3)
    own = gm.gmmsslm(case["dat"], labels, type=type, ncov=case["ncov"])
    assert own.objective <= expected["objective"] + 1e-6
