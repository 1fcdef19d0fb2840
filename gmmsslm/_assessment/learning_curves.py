"""``learning_curve``: how error and log-likelihood change as unlabelled rows are added."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.methods import read_methods, with_true_classes
from gmmsslm._estimators.named import Methods
from gmmsslm._fitting.discriminants import METHODS
from gmmsslm._inputs.arguments import choice, listing, whole_number
from gmmsslm._inputs.reading import Data, StudyOptions, read_study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import require_complete
from gmmsslm._resampling.cross_fit import FitLog, predict_fold
from gmmsslm._resampling.runner import in_blocks, run, spawn_seeds
from gmmsslm._results.recipe import Attempt, Recipe, fit_many
from gmmsslm._types import LabelColumn, Seed, Unpack

_DEFAULT_METHODS = tuple(f"lda_{method}" for method in METHODS)
# The limits on a block of draws that are fitted side by side: on the draws, and on draws × rows.
# A block holds several numbers for each draw and row, so a large data set needs smaller blocks.
_MOST_DRAWS = 50
_MOST_ENTRIES = 2**19
# How often the labelled rows are drawn before giving up on getting a row of every class.
_MOST_TRIES = 10_000


class _Draw(NamedTuple):
    """One training set, as positions of rows in the data."""

    labelled: Array
    unlabelled: Array  # for the largest size; a smaller size uses the first of these
    n_redrawn: int  # how many labelled sets were discarded because they lacked a class


class _Outcome(NamedTuple):
    """One fit, scored on all the data. A failed fit has NaN for both metrics."""

    error: float
    loglik: float
    fit_log: FitLog


# For each method's name and number of unlabelled rows, the outcome of each draw.
_Outcomes = dict[tuple[str, int], list[_Outcome]]


def learning_curve(
    dat: Data,
    clust: LabelColumn | None = None,
    labelled: int | None = None,
    unlabelled: int | Sequence[int] | Array = (2, 8, 32, 128, 512, 2048),
    *,
    methods: Methods | None = None,
    against: str | None = None,
    repeats: int = 100,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
    **about_rows: Unpack[StudyOptions],
) -> pd.DataFrame:
    """Measure how semi-supervised classifiers change as they get more unlabelled rows.

    The data set is treated as the population. Training rows are drawn from it with replacement, and
    every fit is scored on all of it. The labels are therefore missing completely at random. Within
    a repeat, all methods and sizes share the same labelled rows, and each size adds to the
    unlabelled rows of the previous size. So the differences between methods and between sizes are
    paired, and are often far more precise than the means themselves.

    Parameters
    ----------
    dat : DataFrame, (n, p) array or Study
        The features, as in `study`, or a study in which every row is labelled.
    clust : array-like or str, optional
        The class of every row, or the name of that column of ``dat``. Leave it out if ``dat`` is a
        study.
    labelled : int
        The number of labelled rows to draw, in all classes together. It must be given.
    unlabelled : int or list of int, default (2, 8, 32, 128, 512, 2048)
        The numbers of unlabelled rows to draw.
    methods : list or dict, optional
        The methods, as in `cross_validate`. The default is the four kinds of LDA:
        "lda_supervised", "lda_self_learning", "lda_em" and "lda_constrained". The method "com" sees
        the labels of all the drawn rows.
    against : str, optional
        The method from which paired differences are reported. The default is the first method.
    repeats : int, default 100
        The number of training sets to draw.
    rng : int, numpy.random.Generator or None, default 0
        The seed or generator that makes the draws. They do not depend on the methods, on the other
        sizes or on ``n_jobs``. With more repeats, the first draws stay the same.
    n_jobs : int, default 1
        The number of processes that share the draws.
    progress : bool, default False
        Whether to show a progress bar.
    **about_rows
        The keywords ``weights``, ``sampling_weights`` and ``na_values`` of `study`. Rows are drawn
        with probabilities that are proportional to their weights.

    Returns
    -------
    DataFrame
        A row for each ``method`` and number of ``labelled`` and ``unlabelled`` rows, with the
        columns:

        - ``error``: the proportion of rows misclassified, averaged over the draws.
        - ``loglik``: `mean_loglik`, averaged over the draws. It is NaN for a method that gives no
          mixture.
        - ``error_diff``, ``loglik_diff``: the mean difference from the method ``against``.
        - ``error_step``, ``loglik_step``: the mean change from the previous size.
        - The standard error over the draws of each of those six, whose name ends in ``_se``.
        - ``fits``, ``failed``, ``unconverged``: the number of draws, and how many of their fits
          failed or did not converge.
        - ``redrawn``: how many labelled sets lacked a class. It is the same in every row.

    See Also
    --------
    plot_learning_curve, cross_validate

    Notes
    -----
    A labelled set that lacks a class is drawn again. A set that gives a singular covariance is
    kept, because other methods may be able to use it. A fit that fails on such a set, or that
    raises any ValueError, is left out of the means and differences that need it, with a warning.
    Many failures therefore make a method look better than it is. If your function raises an error
    on every draw, and never a `FitError`, that error is taken to be a mistake in the call, and is
    raised. A fit that did not converge is scored at the estimate where it stopped.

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

    The first two rows compare supervised LDA with itself. The last two show that constrained LDA
    has a clearly higher log-likelihood, both with 8 and with 512 unlabelled rows.
    """
    recipes = read_methods(_DEFAULT_METHODS if methods is None else methods, {})
    names = list(recipes)
    baseline = names[0] if against is None else choice("against", against, names)
    study = read_study(dat, clust, about_rows, name="clust")
    _check_population(study)
    for recipe in recipes.values():
        recipe.check(study.with_weights(None))  # the weights only steer the draws
    n_labelled = whole_number("labelled, to hold a row of every class,", labelled, study.g)
    sizes = _read_sizes(unlabelled)

    seeds = spawn_seeds(rng, whole_number("repeats", repeats))
    draws_per_block = max(1, min(_MOST_DRAWS, _MOST_ENTRIES // study.n))
    blocks = in_blocks(seeds, draws_per_block)
    jobs = [(study, recipes, n_labelled, sizes, block) for block in blocks]

    outcomes: _Outcomes = {}
    n_redrawn = 0
    for block_outcomes, block_redrawn in run(_score_block, jobs, n_jobs, progress):
        for point, point_outcomes in block_outcomes.items():
            outcomes.setdefault(point, []).extend(point_outcomes)
        n_redrawn += block_redrawn

    for name in names:
        fit_log = FitLog.total(_fit_log(outcomes[name, size]) for size in sizes)
        fit_log.report(name, "fits, which are left out of its means")

    table = _curve_table(outcomes, names, sizes, baseline)
    table.insert(1, "labelled", n_labelled)
    table["redrawn"] = n_redrawn
    return table


def _check_population(study: Study) -> None:
    """Refuse a study that is not a fully labelled set of independent rows in several classes."""
    refused = [part for part in study.parts if part not in ("weights", "sampling_weights")]
    if refused:
        raise ValueError(
            f"learning_curve does not take {listing(refused, show=str)}, because it draws single "
            "rows and hides their true classes completely at random. Use cross_validate."
        )
    remedy = "Keep the labelled rows only, because learning_curve hides labels itself."
    require_complete(study.labels, "clust", remedy)
    if study.g < 2:
        raise ValueError("clust has only one class. Give rows of two or more classes.")


def _read_sizes(unlabelled: int | Sequence[int] | Array) -> list[int]:
    """Return the distinct numbers of unlabelled rows, in increasing order."""
    sizes = {whole_number("Each of unlabelled", size, 0) for size in np.ravel(unlabelled).tolist()}
    if not sizes:
        raise ValueError("unlabelled is empty. Give at least one number of unlabelled rows.")
    return sorted(sizes)


def _score_block(
    study: Study,
    recipes: dict[str, Recipe],
    n_labelled: int,
    sizes: list[int],
    seeds: Sequence[np.random.SeedSequence],
) -> tuple[_Outcomes, int]:
    """Draw a training set for each seed, and fit and score every method at every size.

    The second result is the number of labelled sets that had to be drawn again.
    """
    draws = [_draw(study, n_labelled, sizes[-1], seed) for seed in seeds]
    outcomes = {}
    for size in sizes:
        partial, complete, counts = _training_sets(study, draws, size)
        for name, recipe in recipes.items():
            training = complete if recipe.needs_true_classes else partial
            attempts = fit_many(recipe, training, counts)
            outcomes[name, size] = [_score(attempt, study) for attempt in attempts]
    return outcomes, sum(draw.n_redrawn for draw in draws)


def _draw(study: Study, n_labelled: int, n_unlabelled: int, seed: np.random.SeedSequence) -> _Draw:
    """Draw one training set with replacement, such that every class has a labelled row."""
    rng = np.random.default_rng(seed)
    weights = study.design.weights
    probabilities = None if weights is None else weights / weights.sum()
    for n_redrawn in range(_MOST_TRIES):
        labelled = rng.choice(study.n, n_labelled, p=probabilities)
        class_sizes = np.bincount(study.labels.codes[labelled], minlength=study.g)
        if class_sizes.all():
            unlabelled = rng.choice(study.n, n_unlabelled, p=probabilities)
            return _Draw(labelled, unlabelled, n_redrawn)
    raise ValueError(
        f"With labelled={n_labelled}, none of {_MOST_TRIES} draws contained all {study.g} "
        "classes. Raise labelled, or drop the rarest classes."
    )


def _training_sets(study: Study, draws: list[_Draw], size: int) -> tuple[Study, Study, Array]:
    """Express S draws, each with ``size`` unlabelled rows, as counts of m shared rows.

    The results are the m rows partly labelled, the same rows fully labelled, and how often each
    draw contains each of them, (S, m).
    """
    # A row of the data can be drawn both with its label and without it. So row i has the number i
    # when it is labelled, and n + i when it is not.
    labelled = np.array([draw.labelled for draw in draws])  # (S, labelled)
    unlabelled = np.array([draw.unlabelled[:size] for draw in draws])  # (S, size)
    drawn = np.hstack([labelled, study.n + unlabelled])
    row_numbers, positions = np.unique(drawn, return_inverse=True)
    positions = positions.reshape(drawn.shape)
    m = len(row_numbers)
    counts = [np.bincount(draw_positions, minlength=m) for draw_positions in positions]

    # The weights have already been used in the draws.
    unweighted = replace(study.design, weights=None, is_survey=False)
    complete = replace(study, design=unweighted).take(row_numbers % study.n)
    if complete.features.index is not None:
        # The user's index would have duplicates.
        features = replace(complete.features, index=pd.RangeIndex(m))
        complete = replace(complete, features=features)

    partial_codes = np.where(row_numbers < study.n, complete.labels.codes, -1)
    partial = with_true_classes(complete, partial_codes)
    return partial, complete, np.array(counts, dtype=float)


def _score(attempt: Attempt, study: Study) -> _Outcome:
    """Return a fit's error rate, and its mean of log π_z f_z(y), on all rows y with classes z."""
    fit_log = FitLog.of(attempt)
    if attempt.model is None:
        return _Outcome(np.nan, np.nan, fit_log)
    predictions = predict_fold(attempt.model, study)
    codes = study.labels.codes
    is_wrong = predictions.codes != codes
    logliks = predictions.log_joint[codes, np.arange(study.n)]
    error, loglik = np.array([is_wrong, logliks]) @ study.counts / study.counts.sum()
    return _Outcome(error, loglik, fit_log)


def _fit_log(outcomes: list[_Outcome]) -> FitLog:
    """Combine the logs of these fits."""
    return FitLog.total(outcome.fit_log for outcome in outcomes)


def _curve_table(
    outcomes: _Outcomes, names: list[str], sizes: list[int], baseline: str
) -> pd.DataFrame:
    """Average over the draws, with a line for each method and size."""
    lines = []
    for name in names:
        previous: Array | float = np.nan  # the first size has no step
        for size in sizes:
            metrics = _metrics(outcomes[name, size])
            baseline_metrics = _metrics(outcomes[baseline, size])
            line: dict[str, str | float] = {"method": name, "unlabelled": size}
            # A mixture that lacks a class has the log-likelihood −inf, and no standard error.
            with np.errstate(invalid="ignore"):
                line |= _mean_columns(metrics, suffix="")
                line |= _mean_columns(metrics - baseline_metrics, suffix="_diff")
                line |= _mean_columns(metrics - previous, suffix="_step")
            fit_log = _fit_log(outcomes[name, size])
            line["fits"] = fit_log.fits
            line["failed"] = len(fit_log.failures)
            line["unconverged"] = fit_log.unconverged
            lines.append(line)
            previous = metrics
    return pd.DataFrame(lines)


def _metrics(outcomes: list[_Outcome]) -> Array:
    """Return the errors and the log-likelihoods of the draws, (2, draws)."""
    errors = [outcome.error for outcome in outcomes]
    logliks = [outcome.loglik for outcome in outcomes]
    return np.array([errors, logliks])


def _mean_columns(metrics: Array, suffix: str) -> dict[str, float]:
    """Return the means of both metrics (2, draws) and their standard errors, ignoring NaN."""
    columns = {}
    for metric, values in zip(("error", "loglik"), metrics, strict=True):
        known = values[~np.isnan(values)]
        n = len(known)
        columns[f"{metric}{suffix}"] = known.mean() if n > 0 else np.nan
        columns[f"{metric}{suffix}_se"] = known.std(ddof=1) / np.sqrt(n) if n > 1 else np.nan
    return columns
