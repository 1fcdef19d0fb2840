"""Comparing classifiers on shared folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.fit_checks import require_two_classes
from gmmsslm._estimators.methods import (
    methods_of_results,
    read_comparison,
    read_reduce,
    refuse_beside_results,
    results_in,
    with_true_classes,
)
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import as_table
from gmmsslm._inputs.labels import Labels, pairing, read_labels, recoded
from gmmsslm._inputs.leaks import refuse_labels_as_features
from gmmsslm._inputs.reading import all_classes, on_some_rows, read_study, split_keywords
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import split_columns
from gmmsslm._record import Record
from gmmsslm._resampling.cross_fit import HeldOut, Method, cross_fit
from gmmsslm._resampling.folds import FOLDS, independent_units, read_folds
from gmmsslm._resampling.scoring import mean_and_error
from gmmsslm._types import Seed
from gmmsslm._warnings import warn


def cross_validate(
    dat: Any,
    zm: Any = None,
    clust: Any = None,
    *,
    folds: Any = FOLDS,
    repeats: int = 1,
    reduce: Callable[[Any, Any], Any] | None = None,
    methods: Any = None,
    against: str | Sequence[str] | None = None,
    details: bool = False,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
    **options: Any,
) -> Any:
    """Compare classifiers by their errors on held-out rows.

    All methods share the folds, which are stratified by class and by whether the label is
    missing. Rows are held out whole: a fit sees neither their labels nor their features.

    Parameters
    ----------
    dat, zm
        The features and their labels, as in `study`; or a study alone. Or a list of results of one
        study, or a dict to name them: each is then fitted again as it was made.
    clust : labels, or the name of a column of ``dat``, optional
        True classes, for all rows or some; ``zm`` stands in for the rest. They reach no fit but
        "com". Rows with neither are not scored, which is optimistic if the hard rows are the
        unlabelled ones, and warns. With votes and no ``clust``, an error is a held-out vote that
        the answer contradicts.
    folds : int, a scikit-learn splitter, or each row's fold
        As many as there are rows (or groups) leaves one out at a time. A group stays in one fold,
        and so do identical rows of continuous features.
    repeats : int
        How many random divisions into folds to average over.
    reduce : function, optional
        ``reduce(dat, labels)`` gets each fold's training rows and their ``zm``, never ``clust``,
        and returns an object with ``transform``. All methods, "com" too, use its features.
    methods : list or dict, optional
        A list, or a dict to name them. By default "com" (needs ``clust``), "ign" and "full", which
        are `gmmsslm`'s types; "labelled", which fits the labelled rows alone; and "majority", which
        answers their commonest class. "auto" is `autofit`, whose candidates are names too, as are
        "lda_constrained", "nmc_em" and so on. A method can also be a result, a dict of `gmmsslm`'s
        options, a scikit-learn classifier, or a function ``f(dat, zm)`` that returns a fit,
        parameters, a dict of them, or an object with ``predict(dat)``.
    against : name or list of names, optional
        The methods to report paired differences from. By default "labelled" if it is among the
        methods, else the first.
    details : bool
        Return ``table``, ``by_class`` and ``answers``. The second has each method's errors in each
        true class, and the third its held-out answer for each row and repeat.
    rng : seed or Generator
        Draws the folds. They depend on neither the methods, ``n_jobs`` nor the order of the rows.
    n_jobs : int
        How many processes share the folds.
    progress : bool
        Show a progress bar.
    **options
        The keywords of `study`, and options of `gmmsslm` for the four methods named after its
        types, such as ``ncov`` or ``prior``. ``mechanism`` and ``covariates`` go to "full" alone,
        and ``density_weight`` to "ign" and "full".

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

    See Also
    --------
    assess, learning_curve

    Notes
    -----
    A standard error is that of a mean over rows (or groups) of each one's loss, averaged over
    the repeats first, so repeats do not drive it to zero. It covers which rows were scored. It
    leaves out how the fits would change with a new sample, so it can be too small.

    A fit that lacks a class gets that class's rows wrong. One that raises a ValueError has failed:
    all its held-out rows count as errors, with a warning, and a method that failed in every fold
    has the error NaN. If your function or ``reduce`` raises in every fold, and never a `FitError`,
    that is taken for a mistake and raised. An unconverged fit is scored where it stopped.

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
    paired_with = zm
    if isinstance(clust, str):
        dat, (clust,) = split_columns(as_table(dat, "dat"), clust=clust)
    if (results := results_in(dat)) is not None:
        refuse_beside_results(zm=zm, methods=methods, reduce=reduce, **options)
        compared = methods_of_results(results, "cross_validate")
    else:
        if methods is None:
            dat = read_study(dat, zm, split_keywords(options)[0], keep_table=True)
            zm, options = None, split_keywords(options)[1]
            methods = _default_methods(dat, clust is not None)
        compared = read_comparison(dat, zm, methods, options, reduce is not None)
    against = _read_against(against, list(compared))
    compared, truth = _with_clust(compared, clust, paired_with)
    for recipe, study in compared.values():
        (recipe.check if reduce is None else recipe.check_parts)(study)

    assigned = read_folds(folds, truth.study, repeats, rng, truth.strata)
    _warn_of_what_is_scored(truth, clust is not None)
    held = cross_fit(
        list(compared.values()),
        assigned,
        reduce=None if reduce is None else read_reduce(reduce, truth.study),
        n_jobs=n_jobs,
        progress=progress,
    )
    found = dict(zip(compared, held, strict=True))
    for name, (_, fit_log) in found.items():
        fit_log.report(name, "folds, whose rows count as errors")
    table = _table(found, truth, against)
    return (
        CrossValidation(table, _by_class(found, truth), _answers(found, truth))
        if details
        else table
    )


class Truth(NamedTuple):
    """What the answers are scored against."""

    study: Study
    targets: Array  # (g, n): each row's class, or its shares of votes; zero if it is not scored
    strata: Array

    @property
    def weights(self) -> Array:
        return self.study.counts * self.targets.any(0)


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Record):
    """The result of `cross_validate` with ``details=True``."""

    table: pd.DataFrame
    by_class: pd.DataFrame
    answers: pd.DataFrame

    def _tidy(self) -> pd.DataFrame:
        return self.table.reset_index()

    def __repr__(self) -> str:
        by_class = self.by_class.pivot(index="method", columns="class", values="error")
        tables = (self.table[["error", "error_se"]], by_class.loc[self.table.index])
        overall, classes = (x.to_string(float_format="{:.3f}".format) for x in tables)
        return f"{overall}\n\nError in each true class\n{classes}"


def _default_methods(study: Study, has_clust: bool) -> list[str]:
    is_one_sided = study.labels.hidden_class is not None
    applies = {
        "com": has_clust,
        "ign": not is_one_sided,
        "full": study.labels.votes is None,
        "labelled": not is_one_sided,
        "majority": True,
    }
    return [name for name, is_used in applies.items() if is_used]


def _read_against(against: Any, names: list[str]) -> list[str]:
    if against is None:
        return ["labelled" if "labelled" in names else names[0]]
    listed = list(against) if pd.api.types.is_list_like(against) else [against]
    if unknown := [name for name in listed if name not in names]:
        raise ValueError(
            f"against has {listing(unknown)}, but the choices are {listing(names, 20)}."
        )
    return listed


def _with_clust(methods: dict[str, Method], clust: Any, zm: Any) -> tuple[dict[str, Method], Truth]:
    """The methods with every class of clust, which reaches only "com"."""
    study = next(iter(methods.values())).study
    needs_true_classes = [name for name, x in methods.items() if x.recipe.needs_true_classes]
    if clust is None:
        if needs_true_classes:
            raise ValueError("The method 'com' needs every row's true label. Give clust.")
        require_two_classes(study)
        return methods, Truth(study, study.labels.targets, study.labels.leading)

    rows = (
        study.features if study.features.own_index is not None else pairing(np.empty(study.n), zm)
    )
    truth = read_labels(on_some_rows(clust, rows, "clust"), "clust", study.source.na_values)
    classes = study.labels.classes
    strange = [x for x in classes.tolist() if x not in truth.classes.tolist()]
    if strange and truth.codes.min() >= 0:
        raise ValueError(
            f"zm has the label {listing(strange)}, but clust has {listing(truth.classes)}. "
            "Use the same labels in both, and mark a missing one with NaN or None."
        )
    if len(classes) < 2:
        require_two_classes(study)
    classes = all_classes(classes, truth.classes, "clust")
    methods = {
        name: Method(recipe, own.with_classes(classes)) for name, (recipe, own) in methods.items()
    }
    study, codes = study.with_classes(classes), recoded(truth, classes, "clust").codes
    refuse_labels_as_features(study.features, Labels(codes, classes), "clust")

    given = study.labels.codes
    both = (given >= 0) & (codes >= 0)
    if both.any() and (share := (given != codes)[both].mean()) > 0.25:  # raters err less often
        warn(f"{share:.0%} of the labels in zm contradict clust. Check their order and coding.")
    codes = np.where(codes < 0, given, codes)
    for name in needs_true_classes:
        methods[name] = Method(methods[name].recipe, with_true_classes(methods[name].study, codes))
    return methods, Truth(study, with_true_classes(study, codes).labels.targets, codes)


def _warn_of_what_is_scored(truth: Truth, has_clust: bool) -> None:
    scored = truth.targets.any(0)
    if truth.study.labels.votes is not None and not has_clust:
        warn(
            "Without clust the answers are scored against the held-out votes. An error is then a "
            "vote that the answer contradicts, and the raters' own mistakes count too."
        )
    if not scored.all():
        warn(
            f"{'With clust incomplete,' if has_clust else 'Without clust'} only the {scored.sum()} "
            f"labelled rows of {scored.size} are scored. The error rates are optimistic if the "
            "unlabelled rows are the harder ones: assess estimates the error on all rows."
        )


def _misses(held: HeldOut, truth: Truth) -> Array:
    """(g, repeats, n): the share of each row that is of class k, where k is not the answer."""
    is_wrong = held.predictions.answers != np.arange(truth.study.g)[:, None, None]
    has_fits = len(held.fit_log.failures) < held.fit_log.fits
    return truth.targets[:, None] * is_wrong * (1 if has_fits else np.nan)


def _table(found: dict[str, HeldOut], truth: Truth, against: list[str]) -> pd.DataFrame:
    weights, units, scored = truth.weights, independent_units(truth.study), truth.weights > 0
    losses = {name: _misses(held, truth).sum(0) for name, held in found.items()}  # (repeats, n)
    targets, lines = truth.targets[:, None, scored], []
    for name, (predictions, fit_log) in found.items():
        error, error_se = mean_and_error(losses[name].mean(0), weights, units)
        by_repeat = pd.Series(np.average(losses[name], 1, weights))
        line = {"error": error, "error_se": error_se, "repeat_sd": by_repeat.std()}
        for other in against:
            difference = (losses[name] - losses[other]).mean(0)
            line[f"minus_{other}"], line[f"minus_{other}_se"] = mean_and_error(
                difference, weights, units
            )

        # R's rate is pooled over the folds, because a small fold does not hold every class.
        sizes = np.maximum(truth.targets @ weights, 1e-300)[:, None, None]
        by_pi = predictions.shares[..., scored] * weights[scored] / sizes
        missed = _misses(found[name], truth)[..., scored]
        line["erate"] = (by_pi * missed).sum() / ((by_pi * targets).sum() or np.nan)
        logliks = (np.where(targets > 0, predictions.densities[..., scored], 0) * targets).sum(0)
        line["loglik"] = np.average(logliks.mean(0), weights=weights[scored])
        counts = {"fits": fit_log.fits, "failed": len(fit_log.failures)}
        lines.append(line | counts | {"unconverged": fit_log.unconverged})
    return pd.DataFrame(lines, pd.Index(list(found), name="method"))


def _by_class(found: dict[str, HeldOut], truth: Truth) -> pd.DataFrame:
    units, lines = independent_units(truth.study), []
    for name, held in found.items():
        misses = _misses(held, truth).mean(1)
        for label, own, missed in zip(
            truth.study.labels.classes, truth.targets, misses, strict=True
        ):
            if rows := own @ truth.weights:
                wrong = np.divide(missed, own, out=np.zeros_like(own), where=own > 0)
                error, error_se = mean_and_error(wrong, own * truth.weights, units)
                sizes = {"method": name, "class": label, "rows": rows, "found": rows * (1 - error)}
                lines.append(sizes | {"error": error, "error_se": error_se})
    return pd.DataFrame(lines)


def _answers(found: dict[str, HeldOut], truth: Truth) -> pd.DataFrame:
    """A column for each method, or for each method and repeat. A failed fit has no answer."""
    columns = {
        (name, repeat): Labels(codes, truth.study.labels.classes).values().array
        for name, held in found.items()
        for repeat, codes in enumerate(held.predictions.answers, 1)
    }
    table = pd.DataFrame(columns, truth.study.features.index).rename_axis(
        columns=["method", "repeat"]
    )
    return table.droplevel("repeat", axis=1) if len(columns) == len(found) else table
