"""How error and log-likelihood change as unlabelled rows are added."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.methods import read_methods, with_true_classes
from gmmsslm._fitting.discriminants import METHODS
from gmmsslm._inputs.arguments import choice, listing, whole
from gmmsslm._inputs.reading import read_study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import require_complete
from gmmsslm._resampling.cross_fit import FitLog, predict_fold
from gmmsslm._resampling.runner import run, spawn_seeds
from gmmsslm._results.recipe import Attempt, Recipe, fit_many
from gmmsslm._types import Seed

# A block holds several numbers per draw and row, so large sets get fewer draws to a block.
_MOST_DRAWS, _MOST_ENTRIES = 50, 2**19
_MOST_TRIES = 10_000


def learning_curve(
    dat: Any,
    clust: Any = None,
    labelled: int | None = None,
    unlabelled: int | Sequence[int] = (2, 8, 32, 128, 512, 2048),
    *,
    methods: Any = None,
    against: str | None = None,
    repeats: int = 100,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
    **about_rows: Any,
) -> pd.DataFrame:
    """Measure what more and more unlabelled rows do to classifiers.

    The set stands in for the population: training rows are drawn from it with replacement, and
    every fit is scored on all of it. Labels are thus missing completely at random. Within a
    repeat all methods and sizes share the labelled rows, and each size extends the unlabelled
    rows of the one before.

    Parameters
    ----------
    dat, clust
        The features and every row's class, as in `study`; or a study alone.
    labelled : int
        How many labelled rows to draw, in all.
    unlabelled : int or list of int
        The numbers of unlabelled rows to draw.
    methods : list or dict, optional
        As in `cross_validate`. By default the four of LDA: ``lda_`` followed by "supervised",
        "self_learning", "em" or "constrained". "com" sees the labels of all drawn rows.
    against : name, optional
        The method to report paired differences from; by default the first.
    repeats : int
        How many training sets to draw.
    rng : seed or Generator
        Makes the draws. They do not depend on the methods, on the other sizes or on ``n_jobs``,
        and more repeats add to the same draws.
    n_jobs : int
        How many processes share the draws.
    progress : bool
        Show a progress bar.
    **about_rows
        Of the keywords of `study`, ``weights``, ``sampling_weights`` and ``na_values``.

    Returns
    -------
    DataFrame
        A row for each ``method`` and number of ``labelled`` and ``unlabelled`` rows, with:

        - ``error``: the mean share of rows misclassified.
        - ``loglik``: the mean of `mean_loglik`; NaN for a method that gives no mixture.
        - ``error_diff``, ``loglik_diff``: the mean difference from ``against``.
        - ``error_step``, ``loglik_step``: the mean change from the size before.
        - a standard error over the draws for each of those six, named with ``_se``.
        - ``fits``, ``failed``, ``unconverged``: numbers of draws.
        - ``redrawn``: how many labelled sets lacked a class; the same in every row.

    See Also
    --------
    plot_learning_curve, cross_validate

    Notes
    -----
    A labelled set that lacks a class is drawn again. One that gives a singular covariance is
    kept, since other methods may cope with it. A fit that fails on it, or raises any ValueError,
    is left out of the means and differences that need it, with a warning; many failures
    therefore flatter a method. If your function raises on every draw, and never a `FitError`,
    that is taken for a mistake and raised. An unconverged fit is scored where it stopped.

    References
    ----------
    Loog, Krijthe and Jensen (2016), On measuring and quantifying performance: error rates,
    surrogate loss, and an example in SSL.

    Examples
    --------
    >>> wdbc = gm.datasets.load_uci("wdbc")
    >>> methods = ["lda_supervised", "lda_constrained"]
    >>> curve = gm.learning_curve(wdbc.dat, wdbc.clust, 100, [8, 512], methods=methods, repeats=20)
    >>> (curve.loglik_diff > 2 * curve.loglik_diff_se).tolist()
    [False, False, True, True]
    """
    recipes = read_methods([f"lda_{x}" for x in METHODS] if methods is None else methods, {})
    against = next(iter(recipes)) if against is None else choice("against", against, list(recipes))
    study = read_study(dat, clust, about_rows, name="clust")
    if refused := [part for part in study.parts if "weights" not in part]:
        raise ValueError(
            f"learning_curve does not take {listing(refused, show=str)}: it draws single rows, and "
            "hides their true classes at random. Use cross_validate."
        )
    require_complete(study.labels, "clust", "Keep the labelled rows; the draws hide labels.")
    if study.g < 2:
        raise ValueError("clust has one class. Give rows of two or more.")
    for recipe in recipes.values():
        recipe.check(study.with_weights(None))
    labelled = whole("labelled, to hold a row of every class,", labelled, study.g)
    sizes = _read_sizes(unlabelled)

    seeds = spawn_seeds(rng, whole("repeats", repeats))
    most = max(1, min(_MOST_DRAWS, _MOST_ENTRIES // study.n))
    blocks = [seeds[first : first + most] for first in range(0, len(seeds), most)]
    jobs = [(study, recipes, labelled, sizes, block) for block in blocks]
    outcomes, redrawn = zip(*run(_score_block, jobs, n_jobs, progress), strict=True)
    found = {point: [x for block in outcomes for x in block[point]] for point in outcomes[0]}
    for name in recipes:
        fit_log = FitLog.total(x.fit_log for size in sizes for x in found[name, size])
        fit_log.report(name, "fits, which are left out of its means")
    table = _summary(found, against).assign(redrawn=sum(redrawn))
    table.insert(1, "labelled", labelled)
    return table


class Outcome(NamedTuple):
    """One fit, scored on the whole set. A failed fit has NaN for both measures."""

    error: float
    loglik: float
    fit_log: FitLog


def _draw(study: Study, labelled: int, unlabelled: int, seed: Any) -> tuple[Array, Array, int]:
    """The positions of the labelled rows and of the others, and how many draws lacked a class."""
    rng = np.random.default_rng(seed)
    shares = (
        None if study.design.weights is None else study.design.weights / study.design.weights.sum()
    )
    for redrawn in range(_MOST_TRIES):
        rows = rng.choice(study.n, labelled, p=shares)
        if np.bincount(study.labels.codes[rows], minlength=study.g).all():
            return rows, rng.choice(study.n, unlabelled, p=shares), redrawn
    raise ValueError(
        f"With labelled={labelled}, none of {_MOST_TRIES} draws held all {study.g} "
        "classes. Raise labelled, or drop the rarest classes."
    )


def _score_block(
    study: Study, recipes: dict[str, Recipe], labelled: int, sizes: list[int], seeds: list[Any]
) -> tuple[dict[tuple[str, int], list[Outcome]], int]:
    """For each method and size the outcome of a draw per seed; and how many were drawn again."""
    firsts, others, redrawn = map(
        np.array, zip(*(_draw(study, labelled, sizes[-1], x) for x in seeds), strict=True)
    )
    outcomes = {}
    for size in sizes:
        # A row enters once with its label and once without. A draw says how often each is seen.
        drawn = np.hstack([firsts, study.n + others[:, :size]])
        used, places = np.unique(drawn, return_inverse=True)
        counts = np.array(
            [np.bincount(x, minlength=len(used)) for x in places.reshape(drawn.shape)], float
        )
        whole_rows = replace(
            study, design=replace(study.design, weights=None, is_survey=False)
        ).take(used % study.n)
        if whole_rows.features.index is not None:
            whole_rows = replace(
                whole_rows, features=replace(whole_rows.features, index=pd.RangeIndex(len(used)))
            )
        partly = with_true_classes(
            whole_rows, np.where(used < study.n, whole_rows.labels.codes, -1)
        )
        for name, recipe in recipes.items():
            seen = whole_rows if recipe.needs_true_classes else partly
            outcomes[name, size] = [_outcome(x, study) for x in fit_many(recipe, seen, counts)]
    return outcomes, int(redrawn.sum())


def _outcome(attempt: Attempt, study: Study) -> Outcome:
    if attempt.model is None:
        return Outcome(np.nan, np.nan, FitLog.of(attempt))
    predictions, codes = predict_fold(attempt.model, study), study.labels.codes
    by_row = np.array(
        [predictions.answers != codes, predictions.densities[codes, np.arange(study.n)]]
    )
    error, loglik = by_row @ study.counts / study.counts.sum()
    return Outcome(error, loglik, FitLog.of(attempt))


def _summary(found: dict[tuple[str, int], list[Outcome]], against: str) -> pd.DataFrame:
    measures = {point: np.array([x[:2] for x in outcomes]).T for point, outcomes in found.items()}
    lines = []
    for name in dict.fromkeys(name for name, _ in found):
        previous: Any = np.nan
        for size in dict.fromkeys(size for _, size in found):
            values, fit_log = (
                measures[name, size],
                FitLog.total(x.fit_log for x in found[name, size]),
            )
            line = {"method": name, "unlabelled": size}
            # A mixture that lacks a class has the log-likelihood −inf, and no standard error.
            with np.errstate(invalid="ignore"):
                line |= _means("", values)
                line |= _means("_diff", values - measures[against, size])
                line |= _means("_step", values - previous)
            counts = {"fits": fit_log.fits, "failed": len(fit_log.failures)}
            lines.append(line | counts | {"unconverged": fit_log.unconverged})
            previous = values
    return pd.DataFrame(lines)


def _read_sizes(unlabelled: Any) -> list[int]:
    sizes = {whole("Each of unlabelled", size, 0) for size in np.ravel(unlabelled).tolist()}
    if not sizes:
        raise ValueError("unlabelled is empty. Give at least one number of unlabelled rows.")
    return sorted(sizes)


def _means(suffix: str, values: Array) -> dict[str, Any]:
    """The mean error and log-likelihood over the draws that have them, with standard errors."""
    found = {}
    for measure, draws in zip(("error", "loglik"), values, strict=True):
        known = draws[~np.isnan(draws)]
        found[measure + suffix] = known.mean() if len(known) else np.nan
        spread = known.std(ddof=1) / np.sqrt(len(known)) if len(known) > 1 else np.nan
        found[f"{measure}{suffix}_se"] = spread
    return found
