"""Seeded property tests on random small problems. GMMSSLM_PROBLEMS sets how many are run."""

import os
import warnings

import numpy as np
import pandas as pd
import pytest
from designs import random_problem
from numpy.testing import assert_allclose, assert_array_equal
from wording import says

import gmmsslm as gm

PROBLEMS = int(os.getenv("GMMSSLM_PROBLEMS", "200"))
pytestmark = pytest.mark.filterwarnings("ignore::gmmsslm.GmmsslmWarning")


def test_rough_problems_end_in_a_finite_fit_or_a_clear_error(quick_calibration):
    finished = 0
    for seed in range(PROBLEMS):
        rng = np.random.default_rng(seed)
        dat, zm, options = random_problem(rng, rng.integers(3, 70), rough=True)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", gm.ConvergenceWarning)
            try:
                fit = gm.gmmsslm(dat, zm, **options)
            except gm.FitError:
                continue
        finished += 1
        assert sum(x.category is not gm.ModelWarning for x in caught) == fit.convergence, seed
        loglk = gm.loglk_full if fit.type == "full" else gm.loglk_ig
        assert loglk(dat, zm, paralist=fit) == pytest.approx(fit.loglik, 1e-4, 1e-3), seed
        table = gm.summary(fit).coefficients  # an interval may be open
        assert np.isfinite(table.estimate).all(), seed
        assert fit.convergence or table.notna().all(axis=None), seed
        assert (
            np.isfinite(gm.augment(fit).filter(regex="_prob_|_missing_prob|_entropy")).all().all()
        ), seed
    assert finished > PROBLEMS / 3


def moved(rng, dat, zm, tmp_path, **options):
    matrix = rng.normal(size=(dat.shape[1],) * 2) * 10.0 ** rng.integers(-3, 4, dat.shape[1])
    dat = dat @ matrix + 100 * rng.normal(size=dat.shape[1])
    return gm.gmmsslm(dat, zm, **options), dat


def permuted(rng, dat, zm, tmp_path, **options):
    shuffled = dat.iloc[rng.permutation(len(dat)), rng.permutation(dat.shape[1])]
    return gm.gmmsslm(shuffled, zm, **options), dat


def renamed(rng, dat, zm, tmp_path, **options):
    order = rng.permutation(zm.dropna().unique())
    return gm.gmmsslm(dat, pd.Categorical(zm, order), **options), dat


def recoded(rng, dat, zm, tmp_path, **options):
    codings = [
        (zm.astype("Int64"), None),
        ([None if np.isnan(x) else int(x) for x in zm], None),
        (np.ma.masked_invalid(zm.to_numpy(float)), None),
        (zm.astype(object).where(zm.notna(), " "), None),
        (zm.fillna(99), 99),
        (pd.Categorical(zm.fillna(-8)), ["-8"]),
    ]
    zm, na_values = codings[rng.integers(len(codings))]
    return gm.gmmsslm(dat, zm, na_values=na_values, **options), dat


def split_into_weights(rng, dat, zm, tmp_path, **options):
    counts = rng.integers(2, size=len(dat))
    twice = pd.concat([dat, dat]), np.tile(zm, 2)
    return gm.gmmsslm(*twice, weights=np.append(counts, 1 - counts), **options), dat


def saved(rng, dat, zm, tmp_path, **options):
    gm.write_fit(gm.gmmsslm(dat, zm, **options), tmp_path / "fit.json")
    return gm.read_fit(tmp_path / "fit.json"), dat


@pytest.mark.parametrize("change", [moved, permuted, renamed, recoded, split_into_weights, saved])
def test_invariance(change, tmp_path):
    compared = 0
    for seed in range(PROBLEMS // 10):
        rng = np.random.default_rng(seed)
        dat, zm, options = random_problem(rng, 150, rough=False)
        fit = gm.gmmsslm(dat, zm, **options)
        if fit.convergence == 0:
            other, rows = change(rng, dat, zm, tmp_path, **options)
            tau = gm.predict(other, rows, "prob")[list(fit.classes)]
            assert_allclose(tau, gm.predict(fit, dat, "prob"), atol=1e-4, err_msg=str(seed))
            assert_array_equal(gm.predict(other, rows), gm.predict(fit, dat))
            if fit.type == "full":
                assert_allclose(other.xi, fit.xi, rtol=1e-3, atol=1e-4)
            compared += 1
    assert compared > PROBLEMS // 20


def test_studies_of_rough_problems_raise_no_other_librarys_error(quick_calibration):
    studies = [
        lambda dat, zm, options: gm.bootstrap_gmmsslm(dat, zm, B=6, **options),
        lambda dat, zm, options: gm.bootstrap_gmmsslm(dat, zm, B=6, parametric=True, **options),
        lambda dat, zm, options: gm.gmmsslm(dat, zm, **options | {"density_weight": "cv"}),
        lambda dat, zm, options: gm.cross_validate(dat, zm, methods=["full", "lda_constrained"]),
        lambda dat, zm, options: gm.summary(gm.gmmsslm(dat, zm, family="t", **options)),
    ]
    finished = 0
    for seed in range(PROBLEMS // 2):
        rng = np.random.default_rng(seed)
        try:
            studies[seed % len(studies)](*random_problem(rng, rng.integers(12, 70), rough=True))
            finished += 1
        except ValueError as error:
            assert type(error) is gm.FitError or says(error, "label*", "rows", "class*"), seed
    assert finished > PROBLEMS / 10
