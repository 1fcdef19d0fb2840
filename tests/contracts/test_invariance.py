"""No estimator's predictions depend on how a table happens to be laid out."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest

import gmmsslm as gm
from gmmsslm._resampling.folds import make_folds

# By default, two results that are both NaN would count as equal.
assert_allclose = partial(np.testing.assert_allclose, equal_nan=False)


@cache
def problem(seed):
    """A skewed column, a rounded one, one with two values, groups and sampling weights."""
    rng = np.random.default_rng(seed)
    clust = pd.Series(rng.choice(["a", "b", "c"][: 2 + seed % 2], 150))
    shift = 1.5 * clust.map({"a": 0, "b": 1, "c": -1})
    noise = pd.DataFrame(rng.normal(size=(150, 3)))
    columns = {
        "size": np.exp((noise[0] + shift) / 3),
        "grade": (3 * noise[1] + shift).round(),
        "flag": 1.0 * (noise[2] + shift > 0),
    }
    hidden = rng.random(150) < np.where(np.abs(noise[0] + shift - 0.7) < 0.7, 0.6, 0.2)
    parts = {
        "groups": pd.Series(rng.integers(60, size=150)),
        "sampling_weights": pd.Series(rng.uniform(1, 3, 150)),
    }
    return pd.DataFrame(columns), clust.mask(hidden), clust, parts if seed % 2 else {}


def changed(seed, keeps_units):
    """Other orders of rows and columns, class names, signs, units and scale of weights at once."""
    dat, zm, clust, parts = problem(seed)
    rng, names = np.random.default_rng(seed + 100), {"a": 3, "b": 1, "c": 2}
    units = [-1, 1, -1] * (np.ones(3) if keeps_units else rng.uniform(0.01, 100, 3))
    dat = (dat * units + 7).iloc[rng.permutation(150), ::-1]
    parts = {name: 1000 * x if "weights" in name else 99 - x for name, x in parts.items()}
    return (dat, zm.map(names), clust.map(names), parts), names


def probabilities_of(function, **options):
    return lambda dat, zm, clust, parts: gm.predict(
        function(dat, zm, **parts, **options), dat, "prob"
    )


def assessed(dat, zm, clust, parts):
    return gm.assess(dat, zm, method="QDA", **parts).probabilities


ESTIMATORS = {
    "gmmsslm": probabilities_of(gm.gmmsslm, prior=1),
    "density weight": probabilities_of(gm.gmmsslm, prior=1, ncov=1, density_weight="cv"),
    "autofit": probabilities_of(gm.autofit),
    "select": probabilities_of(
        gm.select, covariance=["EEE", "VVI"], criterion="cv", features="forward"
    ),
    "lda": probabilities_of(gm.lda),
    "nmc": probabilities_of(gm.nmc),  # which measures plain distances, and so depends on the units
    "t_mixture": probabilities_of(gm.t_mixture, prior=1),
    "assess": assessed,
}


@pytest.mark.filterwarnings("ignore::gmmsslm.GmmsslmWarning")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_probabilities_stay(name, seed):
    expected = ESTIMATORS[name](*problem(seed))
    other, names = changed(seed, name == "nmc")
    found = ESTIMATORS[name](*other)
    assert_allclose(found.loc[expected.index, expected.columns.map(names)], expected, atol=2e-3)


@pytest.mark.parametrize("seed", range(2))
def test_the_table_of_cross_validate_stays(seed):
    tables = [
        gm.cross_validate(*rows, **parts, repeats=2, prior=1)[["error", "error_se"]]
        for *rows, parts in (problem(seed), changed(seed, False)[0])
    ]
    assert_allclose(*(table.drop("majority") for table in tables))


@pytest.mark.parametrize("seed", range(2))
def test_the_table_of_an_audit_stays(seed):
    tables = [
        gm.tidy(gm.assess(dat, zm, method="QDA", audit=clust[::2], **parts)).iloc[:7, 1:]
        for dat, zm, clust, parts in (problem(seed), changed(seed, False)[0])
    ]
    assert_allclose(*tables, atol=2e-3)


@pytest.mark.parametrize("seed", range(20))
def test_the_folds_stay(seed):
    def folds(dat, zm, clust, parts):
        return pd.Series(make_folds(gm.study(dat, zm, **parts))[0], dat.index).sort_index()

    assert folds(*changed(seed, False)[0]).equals(folds(*problem(seed)))


@pytest.mark.filterwarnings("ignore::gmmsslm.GmmsslmWarning")
def test_autofit_on_the_nodules_stays():
    nodules = gm.datasets.load_lung_nodules()
    one = gm.autofit(nodules.dat, nodules.zm)
    other = gm.autofit(-nodules.dat.iloc[::-1, ::-1], nodules.zm.map({"benign": 1, "malignant": 0}))
    assert_allclose(other.table.weight[one.table.index], one.table.weight, atol=2e-3)
    assert (gm.predict(one) == "benign").equals(
        gm.predict(other).sort_index().loc[gm.predict(one).index] == 1
    )
