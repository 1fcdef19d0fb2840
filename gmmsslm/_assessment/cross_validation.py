"""Comparing classifiers on shared folds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.methods import (
    BUILT_IN,
    Method,
    check_options,
    is_mixture_fit,
    read_fittable,
    read_methods,
    read_names,
)
from gmmsslm._inputs.arguments import Seed, listing, whole
from gmmsslm._inputs.features import as_table
from gmmsslm._inputs.labels import Labels, pairing, per_row, read_groups, read_labels, recoded
from gmmsslm._inputs.reading import all_classes, on_some_rows
from gmmsslm._inputs.study import split_columns
from gmmsslm._inputs.suspicions import warn_of_doubtful_classes, warn_of_doubtful_columns
from gmmsslm._resampling.cross_fit import Score, Shared, score_fold
from gmmsslm._resampling.folds import assign_folds
from gmmsslm._resampling.runner import run, spawn_seeds
from gmmsslm._warnings import ConvergenceWarning, FitError, warn


def cross_validate(
    dat: Any,
    zm: Any,
    clust: Any = None,
    *,
    folds: int = 5,
    repeats: int = 1,
    groups: Any = None,
    reduce: Callable[[Any, Any], Any] | None = None,
    methods: Sequence[str] | Mapping[str, Method] | None = None,
    against: str | Sequence[str] | None = None,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
    na_values: Any = None,
    **fit_options: Any,
) -> pd.DataFrame:
    """Compare classifiers by their errors on held-out rows.

    All methods share the folds, which are stratified by class and by whether the label is
    missing. Rows are held out whole: a fit sees neither their labels nor their features.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features; any number of them with ``reduce``.
    zm : labels with gaps, or the name of a column of ``dat``
        What the methods learn from.
    clust : labels, or the name of a column of ``dat``, optional
        True classes, for all rows or some; ``zm`` stands in for the rest. They reach no fit but
        "com". Rows with neither are not scored, which is optimistic if the hard rows are the
        unlabelled ones, and warns.
    folds : int
        As many as there are rows (or groups) leaves one out at a time.
    repeats : int
        How many random divisions into folds to average over.
    groups : values, or the name of a column of ``dat``, optional
        Rows with the same value stay in one fold, and are one unit in the standard errors.
    reduce : function, optional
        ``reduce(dat, labels)`` gets each fold's training rows and their ``zm``, never ``clust``,
        and returns an object with ``transform``. All methods, "com" too, use its features.
    methods : list or dict, optional
        A list of built-in names. By default "com" (needs ``clust``), "ign" and "full", which are
        `gmmsslm`'s types; "labelled", which fits the labelled rows alone; and "majority", which
        answers their commonest class. "auto" is `autofit`. "lda_constrained", "nmc_em" and so on
        are built in too. Or a dict from a name to a built-in name or a function ``f(dat, zm)`` that
        returns a fit, parameters, a dict of them, or an object with ``predict(dat)``.
    against : name or list of names, optional
        The methods to report paired differences from. By default "labelled" if it is among the
        methods, else the first.
    rng : seed or Generator
        Draws the folds. They do not depend on the methods or on ``n_jobs``.
    n_jobs : int
        How many processes share the folds.
    progress : bool
        Show a progress bar.
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".
    **fit_options
        Options of `gmmsslm` for the built-in fits, such as ``ncov``, ``family`` or ``prior``.
        ``mechanism`` and ``covariates`` (as names) go to "full" alone, and ``density_weight`` to
        "ign" and "full".

    Returns
    -------
    DataFrame
        A row per method, with the columns:

        - ``error``, ``error_se``: the share of rows misclassified, and its standard error.
        - ``repeat_sd``: the standard deviation of that share over repeats; NaN for one repeat.
        - ``minus_NAME``, ``minus_NAME_se``: ``error`` less that of each method in ``against``,
          and the standard error of this paired difference.
        - ``erate``: R's rate, which weights each class's errors by the fit's π.
        - ``loglik``: the mean of log π_z f_z(y); −inf if a fit lacked a row's class.
        - ``fits``, ``failed``, ``unconverged``: numbers of folds.

        ``erate`` and ``loglik`` are NaN for a method that gives no mixture, or that ever failed.

    Notes
    -----
    A standard error is that of a mean over rows (or groups) of each one's loss, averaged over
    the repeats first, so repeats do not drive it to zero. It covers which rows were scored. It
    leaves out how the fits would change with a new sample, so it can be too small.

    A fit that raises a ValueError has failed: all its held-out rows count as errors, with a
    warning, and a method that failed in every fold has the error NaN.
    If your function or ``reduce`` raises in every fold, and never a `FitError`, that is
    taken for a mistake and raised. An unconverged fit is scored where it stopped.

    Examples
    --------
    >>> truth = {"pi": [0.5, 0.5], "mu": [[0, 2]], "sigma": [1, 2]}
    >>> rows = gm.rmix(300, **truth, rng=1)
    >>> hidden = gm.rlabel(rows.Y, **truth, xi=[3, 4], rng=2)
    >>> table = gm.cross_validate(rows.Y, np.where(hidden, np.nan, rows.clust), rows.clust)
    >>> table.index.tolist()
    ['com', 'ign', 'full', 'labelled', 'majority']
    >>> table.loc["full", ["error", "failed"]].round(1).tolist()
    [0.2, 0.0]
    """
    if methods is None:
        methods = [name for name in BUILT_IN if name != "com" or clust is not None]
    methods = read_methods(methods, clust is not None)
    check_options(fit_options, methods)
    if against is None:
        against = ["labelled" if "labelled" in methods else next(iter(methods))]
    against, repeats = read_names("against", against, methods), whole("repeats", repeats)
    if reduce is not None and not callable(reduce):
        raise ValueError(
            "reduce must be a function, such as lambda dat, labels: gm.datasets.pca(dat, 3)."
        )
    table, labels, truth, units = read_study_table(dat, zm, clust, groups, na_values)
    if reduce is None and any(map(is_mixture_fit, methods.values())):
        warn_of_doubtful_columns(read_fittable(table, labels, methods, fit_options).features)
    masks = held_out_masks(labels, truth, units, whole("folds", folds, 2), repeats, rng)
    scored = truth.codes >= 0
    if not scored.all():
        known = "Without clust" if clust is None else "With gaps in clust"
        warn(
            f"{known} only the {scored.sum()} labelled rows of {len(scored)} are scored. The error "
            "rates are optimistic if the unlabelled rows are the harder ones: assess estimates the "
            "error on all rows."
        )
    study = Shared(
        table, labels, truth, methods, reduce, fit_options, None if groups is None else units
    )
    results = list(run(score_fold, [(study, mask) for mask in masks], n_jobs, progress))
    scores = {name: [result[name] for result in results] for name in methods}
    _report_trouble(scores)
    rows = np.concatenate([np.flatnonzero(mask[scored]) for mask in masks]).reshape(repeats, -1)
    return _summary(scores, rows.argsort(1), truth.codes[scored], units[scored], against)


def read_study_table(
    dat: Any, zm: Any, clust: Any, groups: Any, na_values: Any
) -> tuple[Any, Labels, Labels, Array]:
    """The feature table, ``zm``, the labels to score by, and each row's group from 0."""
    table, (zm, clust, groups) = split_columns(
        as_table(dat, "dat"), zm=zm, clust=clust, groups=groups
    )
    rows = pairing(table, zm, clust, groups)
    zm = per_row(zm, rows, "zm")
    truth = labels = read_labels(zm, "zm", na_values)
    warn_of_doubtful_classes(labels, zm, "zm", na_values)
    if len(labels.classes) < 2:
        raise ValueError(f"zm has {len(labels.classes)} classes. Label rows of two or more.")
    if clust is not None:
        truth = read_labels(on_some_rows(clust, rows, "clust"), "clust", na_values)
        if (truth.codes < 0).any():  # then it need not hold every class of zm
            truth = recoded(truth, all_classes(labels.classes, truth.classes, "clust"), "clust")
        if strange := [x for x in labels.classes.tolist() if x not in truth.classes.tolist()]:
            raise ValueError(
                f"zm has the label {listing(strange)}, but clust has {listing(truth.classes)}. "
                "Use the same labels in both, and mark a missing one with NaN or None."
            )
        labels = recoded(labels, truth.classes, "zm")
        # Raters do err, but not this often.
        both = (labels.codes >= 0) & (truth.codes >= 0)
        if both.any() and (share := (labels.codes != truth.codes)[both].mean()) > 0.25:
            warn(f"{share:.0%} of the labels in zm contradict clust. Check their order and coding.")
        truth = truth._replace(codes=np.where(truth.codes < 0, labels.codes, truth.codes))
    if groups is None:
        return table, labels, truth, np.arange(rows.n)
    return table, labels, truth, read_groups(groups, rows)


def held_out_masks(
    zm: Labels, truth: Labels, units: Array, folds: int, repeats: int, rng: Seed
) -> list[Array]:
    """The folds of one repeat after another, without those that have no row to score."""
    if folds > units.max() + 1:
        what = "rows" if units.max() + 1 == len(units) else "groups"
        raise ValueError(
            f"folds is {folds}, but there are only {units.max() + 1} {what}. Use at most that many."
        )
    strata, masks = 2 * truth.codes.astype(int) + (zm.codes < 0), []
    for seed in spawn_seeds(rng, repeats):
        assigned = assign_folds(strata, units, folds, np.random.default_rng(seed))
        masks += [assigned == fold for fold in np.unique(assigned[truth.codes >= 0])]
    return masks


def _report_trouble(scores: dict[str, list[Score]]) -> None:
    failures = {
        name: [score.failure for score in folds if score.failure is not None]
        for name, folds in scores.items()
    }
    for name, errors in failures.items():
        if len(errors) == len(scores[name]) and not any(isinstance(x, FitError) for x in errors):
            raise errors[0]
    notices = (notice for folds in scores.values() for score in folds for notice in score.notices)
    for message, category in dict.fromkeys(notices):
        warn(message, category)
    for name, errors in failures.items():
        if errors:
            warn(
                f"The method {name!r} failed in {len(errors)} of {len(scores[name])} folds, whose "
                f"rows count as errors. The first cause, in that fold's training rows: {errors[0]}",
                ConvergenceWarning,
            )


def _summary(
    scores: dict[str, list[Score]], order: Array, truth: Array, units: Array, against: list[str]
) -> pd.DataFrame:
    """``order`` (repeats, rows) puts each repeat's scores back in the order of the rows."""

    def by_row(name: str, part: str) -> Array:
        values = np.concatenate([getattr(score, part) for score in scores[name]])
        return np.take_along_axis(values.reshape(order.shape), order, 1).astype(float)

    losses, lines = {name: by_row(name, "wrong") for name in scores}, []
    for name, folds in scores.items():
        if all(score.failure is not None for score in folds):
            losses[name][:] = np.nan
    for name, wrong in losses.items():
        line = {"error": wrong.mean(), "error_se": standard_error(wrong.mean(0), units)}
        line["repeat_sd"] = pd.Series(wrong.mean(1)).std()
        for other in against:
            difference = (wrong - losses[other]).mean(0)
            line[f"minus_{other}"] = difference.mean()
            line[f"minus_{other}_se"] = standard_error(difference, units)
        # Pooled over folds, because a small fold does not hold every class.
        weights = by_row(name, "proportion") / np.bincount(truth)[truth]
        line["erate"] = (weights * wrong).sum() / weights.sum() if weights.any() else np.nan
        line["loglik"] = by_row(name, "loglik").mean()
        line["fits"] = len(scores[name])
        line["failed"] = sum(score.failure is not None for score in scores[name])
        line["unconverged"] = sum(score.unconverged for score in scores[name])
        lines.append(line)
    return pd.DataFrame(lines, pd.Index(list(scores), name="method"))


def standard_error(values: Array, units: Array) -> float:
    """Of the mean of values that are independent only between units."""
    count = len(np.unique(units))
    if count < 2:
        return np.nan
    totals = np.bincount(units, values - values.mean())
    return float(np.sqrt(count / (count - 1) * (totals @ totals)) / len(values))
