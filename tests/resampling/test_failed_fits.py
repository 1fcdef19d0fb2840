"""Folds and resamples that cannot be fitted are counted, each with its own cause."""

from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from designs import simulate
from wording import mentions

import gmmsslm as gm

DAT, ZM, CLUST = simulate(300)


def with_a_rare_value(n):
    dat, zm, clust = simulate(n)
    return dat.assign(rare=np.arange(n) == 0), zm, clust


def test_a_column_that_is_constant_in_one_fold_fails_that_fold_alone():
    dat, zm, clust = with_a_rare_value(400)
    with pytest.warns(gm.ConvergenceWarning, match=mentions(1, 5, "'rare'")):
        gm.cross_validate(dat, zm, clust, methods=["lda_em"])


@pytest.mark.parametrize("n", [400, 30_000])
@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_a_resample_without_the_rare_value_is_counted_as_failed(n):
    fit = gm.lda(*with_a_rare_value(n)[:2], "em")
    with pytest.warns(gm.ConvergenceWarning, match=mentions(20, ("maximum", "converg*"))):
        assert 2 <= gm.bootstrap_gmmsslm(fit, B=20).failed <= 14


def test_a_fold_that_loses_a_class_gets_only_that_row_wrong():
    zm, clust = ZM.copy(), CLUST.copy()
    zm.iloc[0] = clust.iloc[0] = 3
    result = gm.cross_validate(DAT, zm, clust, methods=["ign"], ncov=1, details=True)
    assert result.table.failed.tolist() == [0]
    assert result.answers.ign.iloc[0] != 3
    assert result.table.error.ign < 0.25


@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_a_bootstrap_of_a_hundred_million_rows_is_refused():
    fit = gm.gmmsslm(DAT, ZM, weights=np.full(300, 1e6))
    with pytest.raises(ValueError, match=mentions("300,000,000", "parametric=False")):
        gm.bootstrap_gmmsslm(fit, parametric=True)


def test_threads_and_forked_workers_count_the_same_unconverged_fits():
    def count(n_jobs=1):
        return gm.cross_validate(DAT, ZM, CLUST, iter_max=1, n_jobs=n_jobs).unconverged.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, [1] * 4)) == [[0, 5, 5, 0, 0]] * 4
    with joblib.parallel_config(backend="multiprocessing"):
        assert count(2) == [0, 5, 5, 0, 0]
