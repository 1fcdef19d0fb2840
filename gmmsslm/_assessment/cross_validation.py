"""``cross_validate``: comparing classifiers on shared folds."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, overload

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
from gmmsslm._estimators.named import MethodLike, Methods
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import as_table
from gmmsslm._inputs.labels import Labels, read_labels, recoded, rows_to_pair_with
from gmmsslm._inputs.leaks import refuse_labels_as_features
from gmmsslm._inputs.reading import (
    Data,
    StudyAndModelOptions,
    read_study,
    split_keywords,
)
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import split_columns
from gmmsslm._inputs.verified import all_classes, on_some_rows
from gmmsslm._record import Record, as_html
from gmmsslm._resampling.cross_fit import HeldOut, Method, cross_fit
from gmmsslm._resampling.folds import FOLDS, independent_units, read_folds
from gmmsslm._resampling.scoring import mean_and_standard_error, require_every_class_is_scored
from gmmsslm._results.fitted import Fitted
from gmmsslm._types import Folds, LabelColumn, PartialLabels, Seed, Unpack
from gmmsslm._warnings import collecting, warn

# If a larger proportion of the labels contradicts the true classes, the two are more likely to be
# misaligned or coded differently than to show the raters' mistakes.
_MOST_CONTRADICTED = 0.25
# The floor of a class's size, so that a class without scored rows causes no division by zero.
_TINY = 1e-300


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Record):
    """The result of `cross_validate` with ``details=True``.

    Attributes
    ----------
    table : DataFrame
        A row for each method, as `cross_validate` returns it by default.
    by_class : DataFrame
        A row for each ``method`` and true ``class``. ``rows`` is the number of scored rows in the
        class, and ``found`` is how many of them were classified correctly, averaged over the
        repeats. ``error`` and ``error_se`` are the error rate in the class and its standard error.
    answers : DataFrame
        Each row's held-out predicted class, with a column for each method or, if there are
        repeats, for each method and repeat. It is missing where a fit failed.
    """

    table: pd.DataFrame
    by_class: pd.DataFrame
    answers: pd.DataFrame

    def _tidy(self) -> pd.DataFrame:
        """Return the table of methods, with their names as a column."""
        return self.table.reset_index()

    def _class_errors(self) -> pd.DataFrame:
        """Return the error rates, with a row for each method and a column for each class."""
        errors = self.by_class.pivot(index="method", columns="class", values="error")
        return errors.loc[self.table.index]

    def __repr__(self) -> str:
        three_decimals = "{:.3f}".format
        overall = self.table[["error", "error_se"]].to_string(float_format=three_decimals)
        by_class = self._class_errors().to_string(float_format=three_decimals)
        return (
            f"Cross-validated error rates, with their standard errors:\n{overall}\n\n"
            f"Error rate in each true class:\n{by_class}"
        )

    def _repr_html_(self) -> str:
        """Show both tables in a notebook."""
        overall = as_html(["Cross-validated error rates:"], self.table, [])
        by_class = as_html(["Error rate in each true class:"], self._class_errors(), [])
        return overall + by_class


class _Reference(NamedTuple):
    """The reference standard that the predictions are scored against."""

    study: Study
    # Each row's class indicators, or its proportions of votes, (g, n). Zero if it is not scored.
    targets: Array
    # The class codes that the folds are stratified by, (n,).
    strata: Array

    @property
    def is_known(self) -> Array:
        """Whether each row has a class or votes to be scored against, (n,)."""
        return np.asarray(self.targets.any(axis=0))

    @property
    def weights(self) -> Array:
        """Each row's weight, or zero if it is not scored, (n,)."""
        return self.study.counts * self.is_known


@overload
def cross_validate(
    dat: Data | Fitted | Sequence[MethodLike] | Mapping[str, MethodLike],
    zm: LabelColumn | None = ...,
    clust: PartialLabels | None = ...,
    *,
    folds: Folds = ...,
    repeats: int = ...,
    reduce: Callable[[Any, Any], Any] | None = ...,
    methods: Methods | None = ...,
    against: str | Sequence[str] | None = ...,
    details: Literal[False] = ...,
    rng: Seed = ...,
    n_jobs: int = ...,
    progress: bool = ...,
    **options: Unpack[StudyAndModelOptions],
) -> pd.DataFrame: ...


@overload
def cross_validate(
    dat: Data | Fitted | Sequence[MethodLike] | Mapping[str, MethodLike],
    zm: LabelColumn | None = ...,
    clust: PartialLabels | None = ...,
    *,
    folds: Folds = ...,
    repeats: int = ...,
    reduce: Callable[[Any, Any], Any] | None = ...,
    methods: Methods | None = ...,
    against: str | Sequence[str] | None = ...,
    details: Literal[True],
    rng: Seed = ...,
    n_jobs: int = ...,
    progress: bool = ...,
    **options: Unpack[StudyAndModelOptions],
) -> CrossValidation: ...


@overload
def cross_validate(
    dat: Data | Fitted | Sequence[MethodLike] | Mapping[str, MethodLike],
    zm: LabelColumn | None = ...,
    clust: PartialLabels | None = ...,
    *,
    folds: Folds = ...,
    repeats: int = ...,
    reduce: Callable[[Any, Any], Any] | None = ...,
    methods: Methods | None = ...,
    against: str | Sequence[str] | None = ...,
    details: bool,
    rng: Seed = ...,
    n_jobs: int = ...,
    progress: bool = ...,
    **options: Unpack[StudyAndModelOptions],
) -> pd.DataFrame | CrossValidation: ...


def cross_validate(
    dat: Data | Fitted | Sequence[MethodLike] | Mapping[str, MethodLike],
    zm: LabelColumn | None = None,
    clust: PartialLabels | None = None,
    *,
    folds: Folds = FOLDS,
    repeats: int = 1,
    reduce: Callable[[Any, Any], Any] | None = None,
    methods: Methods | None = None,
    against: str | Sequence[str] | None = None,
    details: bool = False,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
    **options: Unpack[StudyAndModelOptions],
) -> pd.DataFrame | CrossValidation:
    """Compare classifiers by their cross-validated error rates.

    All methods have the same folds, which are stratified by class and by whether the label is
    missing. A fit sees neither the labels nor the features of the rows that are held out.

    Parameters
    ----------
    dat : DataFrame, (n, p) array, Study, or list or dict of fitted models
        The features, as in `study`, or a study. It can also be a list of models that were fitted
        to one study, or a dict that names them. Each model is then refitted with its own options.
    zm : array-like or str, optional
        The labels, or the name of their column in ``dat``, as in `study`. Leave it out if ``dat``
        is a study or holds fitted models.
    clust : array-like, dict or str, optional
        The true classes of all rows or of some, or the name of their column in ``dat``. The
        predictions are scored against the true classes. Where the true class is unknown, the label
        in ``zm`` is used. Only the method "com" is fitted to the true classes.

        A row with neither a true class nor a label is not scored. There is then a warning, because
        the error rates are optimistic if the unlabelled rows are the hard ones. `assess` estimates
        the error rate on all rows. With votes and no ``clust``, an error is a held-out vote that
        differs from the prediction.

        If only positives are labelled, always predicting the positive class would make no error on
        the labelled rows. Such data are therefore refused, unless ``clust`` gives the class of
        every unlabelled row. Use `assess` instead, with any verified classes as ``audit``.
    folds : int, scikit-learn splitter or array-like, default 5
        The number of folds, a splitter or the result of its ``split``, or each row's fold. As many
        folds as there are rows (or groups) gives leave-one-out cross-validation.

        The rows of a group stay in one fold. Identical rows also stay in one fold, if they are
        unlikely to be equal by coincidence. With only one feature, equal values may come from
        rounding, and are never treated as copies. In that case, declare any copies with ``groups``.

        The default folds depend on the values of the features. To use the same folds in separate
        calls with different columns, give each row's fold.
    repeats : int, default 1
        The number of random divisions into folds to average over. With a few groups of very
        unequal sizes, the divisions hardly differ. In that case, also try one fold for each group.
    reduce : function, optional
        A dimension reduction that is refitted in each fold. ``reduce(dat, labels)`` receives the
        training rows and their ``zm``, never ``clust``, and returns an object with a ``transform``
        method. All methods, including "com", use the transformed features. Selecting features on
        all rows beforehand would let the held-out labels influence the fits. With ``reduce``,
        ``dat`` may have more than 200 columns.
    methods : list or dict, optional
        A list of methods, or a dict that names them. The default is each of these methods that
        applies to the data:

        - "com", "ign" and "full": the three types of `gmmsslm`. "com" is fitted to the true classes
          in ``clust``, and leaves out any row that has neither a true class nor a label. "com" is
          among the default methods only if there is no such row.
        - "labelled": a fit to the labelled rows alone.
        - "majority": always predicts the commonest class of the labelled rows.

        You can also name "auto" for `autofit`, or any of its candidates, such as "LDA". The methods
        of `lda` and `nmc` have names such as "lda_constrained" and "nmc_em".

        A method can also be a fitted model, a dict of `gmmsslm`'s options, a scikit-learn
        classifier, or a function ``f(dat, zm)``. The function returns a fit, parameters, a dict of
        parameters, or an object with ``predict(dat)``.
    against : str or list of str, optional
        The methods from which paired differences are reported. The default is "labelled" if it is
        among the methods, and otherwise the first method.
    details : bool, default False
        Whether to return also the error rates in each true class, and the held-out predictions.
    rng : int, numpy.random.Generator or None, default 0
        The seed or generator that draws the folds. The folds do not depend on the methods, on
        ``n_jobs`` or on the order of the rows.
    n_jobs : int, default 1
        The number of processes that share the folds.
    progress : bool, default False
        Whether to show a progress bar.
    **options
        The keywords of `study`, and options of `gmmsslm` such as ``ncov`` or ``prior``. The
        options apply to the methods "com", "ign", "full" and "labelled". But ``mechanism`` and
        ``covariates`` go only to "full", and ``density_weight`` only to "ign" and "full".

    Returns
    -------
    DataFrame or CrossValidation
        A table with a row for each method, and the columns:

        - ``error``, ``error_se``: the proportion of rows misclassified, and its standard error.
        - ``repeat_sd``: the standard deviation of that proportion over the repeats. It is NaN for
          one repeat.
        - ``minus_NAME``, ``minus_NAME_se``: ``error`` minus that of each method in ``against``,
          and the standard error of this paired difference.
        - ``erate``: the error rate of `erate`, which weights each class by the fit's proportion π.
        - ``loglik``: the held-out `mean_loglik`. It is −inf if a fit lacked the class of a held-out
          row.
        - ``fits``, ``failed``, ``unconverged``: the number of fits, and how many of them failed or
          did not converge.

        ``erate`` is NaN for a method without class proportions, and ``loglik`` for one that is no
        mixture. Both are NaN for a method that ever failed.

        With ``details=True``, the result has three parts. ``table`` is this table, ``by_class``
        has each method's error rate in each true class, and ``answers`` has its held-out
        prediction for each row and repeat.

    See Also
    --------
    assess, learning_curve

    Notes
    -----
    **Standard errors.** Each row's loss is first averaged over the repeats. The standard error is
    that of the mean of these losses over rows (or groups), so more repeats do not reduce it to
    zero. It reflects which rows were scored, but not how the fits would change with a new sample.
    So the standard error can be too small, most of all for a difference between similar methods.

    **Failed fits.** Read the column ``failed`` first. A fit has failed if it raises a ValueError.
    All its held-out rows then count as errors, with a warning. A method that failed in every fold
    has the error NaN. But if your own function or ``reduce`` raises an exception in every fold, the
    call probably has a mistake. That exception is then raised, unless some fold raised a
    `FitError`.

    A fit that did not converge is scored at the estimate where it stopped. If a training set has
    too few labels of a class, the model is fitted to the other classes, and misclassifies every row
    of that class.

    **scikit-learn classifiers.** The following also holds in `assess`, `autofit` and
    `learning_curve`. Each fit is made on a copy, so your own object does not change. A
    ``random_state`` of None is set to 0, so that the results can be repeated.

    - A semi-supervised classifier also receives the unlabelled rows, with the label −1. This
      applies to ``GMMSSLMClassifier``, to the classifiers of ``sklearn.semi_supervised``, and to
      their subclasses. Such a classifier may be inside a pipeline, or inside a search such as
      ``GridSearchCV``. The search then scores its options on the labelled rows only. Any other
      classifier is fitted to the labelled rows alone.
    - ``groups`` go to every part that takes groups, such as a search with ``cv=GroupKFold()``.
    - ``sampling_weights`` go to the classifier, and to the scorer of a search. A method that cannot
      take them is refused.
    - Frequency ``weights`` go to the same parts. A method that cannot take them receives repeated
      rows.

    You need not enable scikit-learn's metadata routing. If you have enabled it, your own requests
    are followed. For example, ``StandardScaler().set_fit_request(sample_weight=True)`` then gives
    the weights to that step too.

    Ensembles and calibrators, such as ``VotingClassifier`` and ``CalibratedClassifierCV``, treat −1
    as a class. So if some rows are unlabelled, an ensemble or a calibrator is refused if it
    contains a semi-supervised classifier. A search is refused if it tries both supervised and
    semi-supervised classifiers. Give such classifiers as separate methods, or as candidates of
    `autofit`. In a semi-supervised pipeline, a step that learns from the labels, such as
    ``SelectKBest``, also sees the label −1.

    Examples
    --------
    >>> truth = {"pi": [0.5, 0.5], "mu": [[0, 2]], "sigma": [1, 2]}
    >>> rows = gm.rmix(300, **truth, rng=1)
    >>> is_missing = gm.rlabel(rows.Y, **truth, xi=[3, 4], rng=2)
    >>> zm = np.where(is_missing, np.nan, rows.clust)
    >>> table = gm.cross_validate(rows.Y, zm, rows.clust)
    >>> table.index.tolist()
    ['com', 'ign', 'full', 'labelled', 'majority']
    >>> table.loc["full", ["error", "failed"]].round(1).tolist()
    [0.2, 0.0]

    The full model misclassifies about 20% of the held-out rows, and none of its fits failed.
    """
    if isinstance(clust, str):
        dat, (clust,) = split_columns(as_table(dat, "dat"), clust=clust)
    has_clust = clust is not None

    results = results_in(dat)
    if results is None:
        compared = _methods_with_data(dat, zm, clust, methods, options, reduce is not None)
    else:
        refuse_beside_results(zm=zm, methods=methods, reduce=reduce, **options)
        compared = methods_of_results(results, "cross_validate")
    baselines = _read_against(against, list(compared))

    labelled_study = _first_study(compared)
    if clust is None:
        reference = _reference_from_labels(compared)
    else:
        compared, reference = _reference_from_clust(compared, clust, zm)
    remedy = "Give every row's true class as clust, or use assess, with any that you know as audit."
    require_every_class_is_scored(labelled_study, reference.is_known, remedy)
    for recipe, study in compared.values():
        if reduce is None:
            recipe.check(study)
        else:
            recipe.check_parts(study)  # the features are not known until they have been reduced

    assigned = read_folds(folds, reference.study, repeats, rng, codes=reference.strata)
    _warn_of_what_is_scored(reference, has_clust)
    predictions = cross_fit(
        list(compared.values()),
        assigned,
        reduce=None if reduce is None else read_reduce(reduce, reference.study),
        n_jobs=n_jobs,
        progress=progress,
    )
    by_method = dict(zip(compared, predictions, strict=True))
    for name, held_out in by_method.items():
        held_out.fit_log.report(name, "folds, whose rows count as errors")

    table = _method_table(by_method, reference, baselines)
    if not details:
        return table
    return CrossValidation(
        table=table,
        by_class=_class_table(by_method, reference),
        answers=_prediction_table(by_method, reference.study),
    )


# The methods, and what they are scored against


def _methods_with_data(
    dat: Any,
    zm: LabelColumn | None,
    clust: PartialLabels | None,
    methods: Methods | None,
    keywords: Mapping[str, Any],
    is_reduced: bool,
) -> dict[str, Method]:
    """Pair the user's methods, or else the default ones, with the data of the call."""
    if methods is not None:
        return read_comparison(dat, zm, methods, keywords, is_reduced)
    # The defaults depend on the study, so it is read first.
    study_keywords, model_options = split_keywords(keywords)
    study = read_study(dat, zm, study_keywords, keep_table=True)
    knows_every_class = False
    if clust is not None:
        with collecting():  # clust is read again later, and gives its warnings then
            true_codes = _read_clust(clust, study, zm).codes
        is_known = (true_codes >= 0) | (study.labels.codes >= 0) | (study.counts == 0)
        knows_every_class = bool(is_known.all())
    defaults = _default_methods(study, knows_every_class)
    return read_comparison(study, None, defaults, model_options, is_reduced)


def _default_methods(study: Study, knows_every_class: bool) -> list[str]:
    """List the standard methods that can be fitted to this study."""
    has_hidden_class = study.labels.hidden_class is not None
    applies = {
        "com": knows_every_class,
        "ign": not has_hidden_class,
        "full": not study.labels.has_votes,
        "labelled": not has_hidden_class,
        "majority": True,
    }
    return [name for name in applies if applies[name]]


def _read_against(against: Any, names: list[str]) -> list[str]:
    """Return the names of the methods from which paired differences are reported."""
    if against is None:
        return ["labelled"] if "labelled" in names else [names[0]]
    baselines = list(against) if pd.api.types.is_list_like(against) else [against]
    unknown = [name for name in baselines if name not in names]
    if unknown:
        raise ValueError(
            f"against has {listing(unknown)}, but the choices are {listing(names, most=20)}."
        )
    return baselines


def _first_study(methods: dict[str, Method]) -> Study:
    """Return the first method's study. All the studies have the same rows, labels and design."""
    return next(iter(methods.values())).study


def _reference_from_labels(methods: dict[str, Method]) -> _Reference:
    """Take the labels, or the votes, as the reference standard."""
    if any(method.recipe.needs_true_classes for method in methods.values()):
        raise ValueError("The method 'com' needs the true class of every row. Give clust.")
    study = _first_study(methods)
    require_two_classes(study)
    return _Reference(study, targets=study.labels.targets, strata=study.labels.leading)


def _reference_from_clust(
    methods: dict[str, Method], clust: PartialLabels, zm: LabelColumn | None
) -> tuple[dict[str, Method], _Reference]:
    """Take the true classes as the reference standard, and the labels where those are unknown.

    The methods are returned too. Their studies gain any class that only ``clust`` has, and the
    method "com" gets the reference standard as its labels.
    """
    study = _first_study(methods)
    true_labels = _read_clust(clust, study, zm)
    study = study.with_classes(true_labels.classes)
    refuse_labels_as_features(study.features, true_labels, "clust")
    _warn_of_contradictions(study.labels.codes, true_labels.codes)
    codes = np.where(true_labels.codes < 0, study.labels.codes, true_labels.codes)

    recoded_methods = {}
    for name, method in methods.items():
        method_study = method.study.with_classes(true_labels.classes)
        if method.recipe.needs_true_classes:
            method_study = with_true_classes(method_study, codes)
        recoded_methods[name] = Method(method.recipe, method_study)

    targets = with_true_classes(study, codes).labels.targets
    return recoded_methods, _Reference(study, targets=targets, strata=codes)


def _read_clust(clust: PartialLabels, study: Study, zm: LabelColumn | None) -> Labels:
    """Read the true classes, and code them by the classes of both the study and ``clust``."""
    rows = study.features
    if rows.user_index is None:
        rows = rows_to_pair_with(
            np.empty(study.n), zm
        )  # clust is then aligned by the index of zm, if any
    values = on_some_rows(clust, rows, "clust")
    true_labels = read_labels(values, "clust", study.source.na_values)

    classes = study.labels.classes
    true_classes = true_labels.classes.tolist()
    only_in_zm = [name for name in classes.tolist() if name not in true_classes]
    is_complete = true_labels.codes.min() >= 0
    if only_in_zm and is_complete:
        raise ValueError(
            f"zm has the label {listing(only_in_zm)}, but clust has "
            f"{listing(true_labels.classes)}. Use the same labels in both, and mark a missing one "
            "with NaN or None."
        )
    if len(classes) < 2:
        require_two_classes(study)
    classes = all_classes(classes, true_labels.classes, "clust")
    return Labels(recoded(true_labels, classes, "clust").codes, classes)


def _warn_of_contradictions(label_codes: Array, true_codes: Array) -> None:
    """Warn if the labels differ from the true classes suspiciously often."""
    has_both = (label_codes >= 0) & (true_codes >= 0)
    if not has_both.any():
        return
    proportion = (label_codes != true_codes)[has_both].mean()
    if proportion > _MOST_CONTRADICTED:
        warn(
            f"{proportion:.0%} of the labels in zm contradict clust. Check that the two have the "
            "same order of rows and the same coding."
        )


def _warn_of_what_is_scored(reference: _Reference, has_clust: bool) -> None:
    """Warn if the reference standard is the raters' votes, or if it lacks some rows."""
    if reference.study.labels.has_votes and not has_clust:
        warn(
            "Without clust, the predictions are scored against the held-out votes. An error is "
            "then a vote that differs from the prediction, so the raters' own mistakes count too."
        )
    is_scored = reference.is_known
    if not is_scored.all():
        cause = "Because clust is incomplete" if has_clust else "Without clust"
        warn(
            f"{cause}, only the {is_scored.sum()} labelled rows of {is_scored.size} are scored. "
            "The error rates are optimistic if the unlabelled rows are the harder ones. Use assess "
            "to estimate the error rate on all rows."
        )


# The tables of results


def _losses_by_class(held_out: HeldOut, reference: _Reference) -> Array:
    """Return t_k · 1(the prediction is not k), (g, repeats, n), where t holds a row's targets.

    The sum over the classes is the row's loss: 0 or 1, or the proportion of its votes that differ
    from the prediction. Every entry is NaN if all the method's fits failed.
    """
    class_codes = np.arange(reference.study.g)[:, None, None]
    is_not_predicted = held_out.predictions.codes != class_codes
    losses = reference.targets[:, None] * is_not_predicted
    if len(held_out.fit_log.failures) == held_out.fit_log.fits:
        losses[:] = np.nan
    return losses


def _method_table(
    by_method: dict[str, HeldOut], reference: _Reference, baselines: list[str]
) -> pd.DataFrame:
    """Tabulate each method's error rate, its differences from the baselines, and its fits."""
    weights = reference.weights
    units = independent_units(reference.study)
    losses = {}  # (repeats, n) for each method
    for name, held_out in by_method.items():
        losses[name] = _losses_by_class(held_out, reference).sum(axis=0)

    lines = []
    for name, held_out in by_method.items():
        error, error_se = mean_and_standard_error(losses[name].mean(axis=0), weights, units)
        error_by_repeat = pd.Series(np.average(losses[name], axis=1, weights=weights))
        line = {"error": error, "error_se": error_se, "repeat_sd": error_by_repeat.std()}
        for baseline in baselines:
            row_differences = (losses[name] - losses[baseline]).mean(axis=0)
            difference, difference_se = mean_and_standard_error(row_differences, weights, units)
            line[f"minus_{baseline}"] = difference
            line[f"minus_{baseline}_se"] = difference_se
        line["erate"] = _erate(held_out, reference)
        line["loglik"] = _mean_loglik(held_out, reference)
        line["fits"] = held_out.fit_log.fits
        line["failed"] = len(held_out.fit_log.failures)
        line["unconverged"] = held_out.fit_log.unconverged
        lines.append(line)
    return pd.DataFrame(lines, index=pd.Index(list(by_method), name="method"))


def _erate(held_out: HeldOut, reference: _Reference) -> float:
    """Return R's error rate Σ_k π_k e_k, where e_k is the error rate in class k.

    It is pooled over the folds, because a small fold does not hold every class. A row of class k
    with the weight w counts π_k w / n_k, where π_k comes from the fit that predicted the row and
    n_k is the total weight of the class. The result is the mean loss under these weights.
    """
    weights = reference.weights
    is_scored = weights > 0
    class_sizes = np.maximum(reference.targets @ weights, _TINY)  # (g,)
    pi = held_out.predictions.proportions[..., is_scored]  # (g, repeats, scored rows)
    pooled_weights = pi * weights[is_scored] / class_sizes[:, None, None]

    losses = _losses_by_class(held_out, reference)[..., is_scored]
    targets = reference.targets[:, None, is_scored]
    total_weight = (pooled_weights * targets).sum()
    if total_weight == 0:
        return np.nan
    return float((pooled_weights * losses).sum() / total_weight)


def _mean_loglik(held_out: HeldOut, reference: _Reference) -> float:
    """Return the mean of Σ_k t_k log π_k f_k(y) over the repeats and the scored rows."""
    weights = reference.weights
    is_scored = weights > 0
    targets = reference.targets[:, None, is_scored]  # (g, 1, scored rows)
    log_joint = held_out.predictions.log_joint[..., is_scored]  # (g, repeats, scored rows)
    log_joint = np.where(targets > 0, log_joint, 0)  # so that 0 · (−inf) counts as 0
    logliks = (log_joint * targets).sum(axis=0)
    return float(np.average(logliks.mean(axis=0), weights=weights[is_scored]))


def _class_table(by_method: dict[str, HeldOut], reference: _Reference) -> pd.DataFrame:
    """Tabulate each method's error rate in each true class that has scored rows."""
    weights = reference.weights
    units = independent_units(reference.study)
    lines = []
    for name, held_out in by_method.items():
        losses = _losses_by_class(held_out, reference).mean(axis=1)  # (g, n)
        for k, class_name in enumerate(reference.study.labels.classes):
            membership = reference.targets[k]  # (n,)
            class_size = membership @ weights
            if class_size == 0:
                continue
            # For a row of this class, the proportion of repeats that predicted another class.
            row_errors = np.zeros_like(membership)
            np.divide(losses[k], membership, out=row_errors, where=membership > 0)
            error, error_se = mean_and_standard_error(row_errors, membership * weights, units)
            lines.append(
                {
                    "method": name,
                    "class": class_name,
                    "rows": class_size,
                    "found": class_size * (1 - error),
                    "error": error,
                    "error_se": error_se,
                }
            )
    return pd.DataFrame(lines)


def _prediction_table(by_method: dict[str, HeldOut], study: Study) -> pd.DataFrame:
    """Tabulate the predicted classes, with a column for each method, or each method and repeat."""
    columns = {}
    for name, held_out in by_method.items():
        for repeat, codes in enumerate(held_out.predictions.codes, start=1):
            columns[name, repeat] = Labels(codes, study.labels.classes).values().array
    table = pd.DataFrame(columns, index=study.features.index)
    table = table.rename_axis(columns=["method", "repeat"])
    has_one_repeat = len(columns) == len(by_method)
    return table.droplevel("repeat", axis=1) if has_one_repeat else table
