"""Every entry point with every part of a study: it has its effect, or is refused by name.

A new entry point, or a new keyword of `study`, fails here until it has a line.
"""

import inspect
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from numpy.testing import assert_allclose
from wording import mentions

import gmmsslm as gm
from gmmsslm._warnings import collecting

DAT, ZM, CLUST = simulate(160)
RNG = np.random.default_rng(0)
WEIGHTS = np.where(CLUST == 1, 3, 1)
FOLDS = np.arange(160) // 2 % 4
VOTES = pd.DataFrame({j: CLUST.where(RNG.random(160) < 0.9, 3 - CLUST) for j in "abc"})
LATE = CLUST[ZM.isna()][::2]
SITE = pd.DataFrame(
    {"site": np.where(RNG.random(160) < 0.3 + 0.4 * ZM.isna(), "u", "v")}, DAT.index
)


def rule(function, **options):
    return lambda *rows, **parts: gm.predict(function(*rows, **options, **parts), DAT, "prob")


def mechanisms(*rows, **parts):
    return gm.compare_mechanisms(*rows, ncov=1, **parts).loglik.sort_index()


def folds_for(dat):
    is_repeated = isinstance(dat, pd.DataFrame) and dat.index.has_duplicates
    return np.repeat(FOLDS, WEIGHTS) if is_repeated else FOLDS


def stacked(dat, *zm, **parts):
    auto = gm.autofit(dat, *zm, candidates=["LDA", "full"], folds=folds_for(dat), **parts)
    return gm.predict(auto, DAT, "prob")


def validated(dat, *zm, **parts):
    table = gm.cross_validate(dat, *zm, methods=["full"], folds=folds_for(dat), **parts)
    return table[["error", "loglik"]]


def assessed(dat, *zm, **parts):
    probabilities = gm.assess(dat, *zm, folds=folds_for(dat), **parts).probabilities
    return probabilities[~probabilities.index.duplicated()]


def curve(*rows, **parts):
    return gm.learning_curve(*rows, labelled=20, unlabelled=8, repeats=4, **parts).loglik


# The numbers by which each entry point is judged.
ENTRY_POINTS = {
    "gmmsslm": rule(gm.gmmsslm),
    "autofit": stacked,
    "select": rule(gm.select, covariance=["EEE", "VVV"]),
    "compare_mechanisms": mechanisms,
    "lda": rule(gm.lda),
    "nmc": rule(gm.nmc),
    "t_mixture": rule(gm.t_mixture, df=6),
    "cross_validate": validated,
    "assess": assessed,
    "learning_curve": curve,
}
REFUSED = {
    "autofit": ["covariates"],
    "compare_mechanisms": ["votes"],
    "lda": ["covariates", "votes"],
    "nmc": ["covariates", "votes"],
    "t_mixture": ["covariates", "votes"],
    "learning_curve": ["groups", "late", "covariates", "votes", "unseen"],
}
PARTS = {
    "weights": WEIGHTS,
    "sampling_weights": WEIGHTS / 7,
    "groups": np.arange(160) // 2,
    "late": LATE,
    "covariates": SITE,
    "votes": VOTES,
    "unseen": ZM.isna() & (np.arange(160) % 3 == 0),
    "classes": [1, 2],
    "na_values": 99,
}


def test_the_tables_are_complete():
    # `positive` changes no fit, and is tested with `assess`.
    assert [*PARTS, "positive"] == list(inspect.signature(gm.study).parameters)[2:]
    functions = {name: getattr(gm, name) for name in gm.__all__}
    takes_a_study = {
        name
        for name, function in functions.items()
        if inspect.isfunction(function)
        and re.search(r"\bData\b", function.__annotations__.get("dat", ""))
    }
    fit_nothing = {"study", "plot_fit", "loglk_full", "loglk_ig", "loglk_miss"}
    assert takes_a_study - fit_nothing - {"bootstrap_gmmsslm"} == set(ENTRY_POINTS)


def differ(one, other):
    return not np.allclose(one, other, rtol=0, atol=1e-3)


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_a_part_has_its_effect_or_is_refused_by_name(name, part):
    numbers, given = ENTRY_POINTS[name], {part: PARTS[part]}
    plain = CLUST if name == "learning_curve" else ZM
    zm = plain.fillna(99) if part == "na_values" else plain
    if part in REFUSED.get(name, ()):
        with pytest.raises(ValueError, match=mentions(part)), collecting():
            numbers(DAT, ZM, **given)
        return

    with collecting():  # cross_validate says which rows it can score
        found, without = numbers(DAT, zm, **given), numbers(DAT, plain)
        assert np.isfinite(np.asarray(found, float)).all()  # NaN would pass every check below
        assert_allclose(numbers(gm.study(DAT, zm, **given)), found)
        close = partial(assert_allclose, found, atol=2e-4)
        ignores_why = part == "unseen" and name in ("lda", "nmc", "t_mixture")
        if ignores_why or part in ("groups", "classes", "na_values"):
            close(without)  # the next test has what groups do change
        else:
            assert differ(found, without)
        if part == "weights" and name != "learning_curve":
            rows = DAT.index.repeat(WEIGHTS)
            close(numbers(DAT.loc[rows], zm[rows]))
        if part == "sampling_weights":
            close(numbers(DAT, zm, sampling_weights=WEIGHTS * 1000))
        if part == "late" and name in ("lda", "nmc", "t_mixture"):
            close(numbers(DAT, zm.fillna(LATE)))


@pytest.mark.parametrize("function", [gm.gmmsslm, gm.lda, gm.nmc])
def test_a_result_keeps_its_groups_for_resampling(function):
    """Noisy copies within a group are worth about one row, and not four."""
    rows = DAT.index.repeat(4)
    dat = DAT.loc[rows].reset_index(drop=True) + RNG.normal(0, 0.01, (640, 2))
    grouped = function(dat, ZM[rows].to_numpy(), groups=rows)
    spreads = [
        gm.bootstrap_gmmsslm(x, B=100).mu_sd.to_numpy().sum() for x in (grouped, function(DAT, ZM))
    ]
    assert spreads[0] == pytest.approx(spreads[1], rel=0.2)
    with pytest.raises(ValueError, match=mentions("folds", "GroupKFold")):
        gm.assess(grouped, folds=np.arange(640) % 5)


def test_a_study_takes_no_further_parts_and_a_slip_is_named():
    with pytest.raises(ValueError, match=mentions("'groups'", "study")):
        gm.autofit(gm.study(DAT, ZM), groups=FOLDS)
    with pytest.raises(TypeError, match=mentions("'group'")):
        gm.lda(DAT, ZM, group=FOLDS)
