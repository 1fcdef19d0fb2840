"""How error and log-likelihood change as unlabelled rows are added."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._assessment.curve_draws import Design, Outcomes, score_block
from gmmsslm._core.arrays import Array
from gmmsslm._estimators.methods import Method, read_fittable, read_methods
from gmmsslm._fitting.discriminants import METHODS
from gmmsslm._inputs.arguments import Seed, choice, whole
from gmmsslm._inputs.study import Study, read_training, require_complete
from gmmsslm._resampling.runner import run, spawn_seeds
from gmmsslm._warnings import ConvergenceWarning, FitError, warn

# A block holds several numbers per draw and row, so large sets get fewer draws to a block.
_MOST_DRAWS, _MOST_ENTRIES = 50, 2**19


def learning_curve(
    dat: Any,
    clust: Any,
    labelled: int,
    unlabelled: int | Sequence[int] = (2, 8, 32, 128, 512, 2048),
    *,
    methods: Sequence[str] | Mapping[str, Method] | None = None,
    against: str | None = None,
    repeats: int = 100,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
    na_values: Any = None,
) -> pd.DataFrame:
    """Measure what more and more unlabelled rows do to classifiers.

    The set stands in for the population: training rows are drawn from it with replacement, and
    every fit is scored on all of it. Labels are thus missing completely at random. Within a
    repeat all methods and sizes share the labelled rows, and each size extends the unlabelled
    rows of the one before.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        Numeric features.
    clust : labels, or the name of a column of ``dat``
        Every row's class.
    labelled : int
        How many labelled rows to draw, in all.
    unlabelled : int or list of int
        The numbers of unlabelled rows to draw.
    methods : list or dict, optional
        A list of built-in names, by default the four of LDA. They are `nmc_` or `lda_` followed
        by "supervised", "self_learning", "em" or "constrained", and those of `cross_validate`:
        "auto", "ign", "full", "labelled", "majority" and "com", which sees the labels of all drawn
        rows. Or a dict from a name to a built-in name or a function ``f(dat, zm)`` that returns a
        fit, parameters, a dict of them, or an object with ``predict(dat)``.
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
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".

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
    methods = read_methods([f"lda_{x}" for x in METHODS] if methods is None else methods)
    against = next(iter(methods)) if against is None else choice("against", against, list(methods))
    data = _read_data(dat, clust, methods, na_values)
    labelled = whole("labelled, to hold a row of every class,", labelled, len(data.labels.classes))
    design = Design(data, labelled, _read_sizes(unlabelled), methods)
    seeds = spawn_seeds(rng, whole("repeats", repeats))
    most = max(1, min(_MOST_DRAWS, _MOST_ENTRIES // data.features.n))
    jobs = [(design, seeds[first : first + most]) for first in range(0, len(seeds), most)]
    outcomes: Outcomes = defaultdict(list)
    redrawn = 0
    for block, count in run(score_block, jobs, n_jobs, progress):
        redrawn += count
        for point, found in block.items():
            outcomes[point] += found
    _report_trouble(design, outcomes)
    return _summary(design, outcomes, against).assign(redrawn=redrawn)


def _read_sizes(unlabelled: Any) -> list[int]:
    sizes = {whole("Each of unlabelled", size, 0) for size in np.ravel(unlabelled).tolist()}
    if not sizes:
        raise ValueError("unlabelled is empty. Give at least one number of unlabelled rows.")
    return sorted(sizes)


def _read_data(dat: Any, clust: Any, methods: dict[str, Method], na_values: Any) -> Study:
    data = read_training(dat, clust, name="clust", mixed=True, na_values=na_values)
    require_complete(data.labels, "clust", "Keep the labelled rows; the draws hide labels.")
    if len(data.labels.classes) < 2:
        raise ValueError("clust has one class. Give rows of two or more.")
    read_fittable(data.features.table(), data.labels, methods, {})
    return data


def _report_trouble(design: Design, outcomes: Outcomes) -> None:
    for name in design.methods:
        fits = [outcome for size in design.unlabelled for outcome in outcomes[name, size]]
        errors = [fit.failure for fit in fits if fit.failure is not None]
        if len(errors) == len(fits) and not any(isinstance(x, FitError) for x in errors):
            raise errors[0]
        for message, category in dict.fromkeys(notice for fit in fits for notice in fit.notices):
            warn(message, category)
        if errors:
            warn(
                f"The method {name!r} failed in {len(errors)} of {len(fits)} fits, which are left "
                f"out of its means. The first cause: {errors[0]}",
                ConvergenceWarning,
            )


def _summary(design: Design, outcomes: Outcomes, against: str) -> pd.DataFrame:
    def measures(name: str, size: int) -> Array:
        return np.array([(outcome.error, outcome.loglik) for outcome in outcomes[name, size]]).T

    lines = []
    for name in design.methods:
        previous: Any = np.nan
        for size in design.unlabelled:
            values, fits = measures(name, size), outcomes[name, size]
            # A mixture that lacks a class has the log-likelihood −inf, and no standard error.
            with np.errstate(invalid="ignore"):
                estimates = {
                    **_means("", values),
                    **_means("_diff", values - measures(against, size)),
                    **_means("_step", values - previous),
                }
            counts = {
                "fits": len(fits),
                "failed": sum(fit.failure is not None for fit in fits),
                "unconverged": sum(fit.unconverged for fit in fits),
            }
            point = {"method": name, "labelled": design.labelled, "unlabelled": size}
            lines.append(point | estimates | counts)
            previous = values
    return pd.DataFrame(lines)


def _means(suffix: str, values: Array) -> dict[str, Any]:
    """The mean error and log-likelihood over the draws that have them, with standard errors."""
    found = {}
    for measure, draws in zip(("error", "loglik"), values, strict=True):
        known = draws[~np.isnan(draws)]
        found[measure + suffix] = known.mean() if len(known) else np.nan
        spread = known.std(ddof=1) / np.sqrt(len(known)) if len(known) > 1 else np.nan
        found[f"{measure}{suffix}_se"] = spread
    return found
