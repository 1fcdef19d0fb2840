"""Fitting every combination of some options, and ranking the fits."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.fit_checks import check_determined, check_labels
from gmmsslm._estimators.fitting import fit_data
from gmmsslm._families.shared.covariance import FORMS
from gmmsslm._families.table import has_density
from gmmsslm._fitting.search import Control
from gmmsslm._inference.comparison import criteria
from gmmsslm._inference.intervals import warn_of_fractional_weights
from gmmsslm._inputs.arguments import Seed, choice, listing
from gmmsslm._inputs.options import TYPES, read_spec, split_options
from gmmsslm._inputs.reading import read_study
from gmmsslm._inputs.study import Study, naming_degenerate_columns
from gmmsslm._labels.table import MECHANISMS
from gmmsslm._record import Record
from gmmsslm._resampling.held_out import held_out_scores, mean_and_error, stratified_folds
from gmmsslm._results.fit import Fit
from gmmsslm._warnings import ConvergenceWarning, FitError, collecting, warn

_ABOUT_ROWS = ("weights", "late", "covariates", "groups", "sampling_weights", "na_values")
_CHOICES = ("covariance", "family", "transform", "mechanism")


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Record):
    """The result of `select`.

    Attributes
    ----------
    table
        A row per combination, best first, with ``message`` for those that failed.
    best
        The `Fit` of the first row.
    criterion
        The column of ``table`` that ranks it.
    path
        With ``features="forward"``, the column added at each step and its held-out score.
    """

    table: pd.DataFrame
    best: Fit
    criterion: str
    path: pd.DataFrame | None

    def _tidy(self) -> pd.DataFrame:
        return self.table.copy()

    def __repr__(self) -> str:
        table = self.table.assign(message=self.table.message.str.slice(0, 30))
        return (
            f"Fits by {self.criterion}, best first\n{table.to_string(float_format='{:.5g}'.format)}"
        )


def select(
    dat: Any,
    zm: Any,
    *,
    covariance: Any = None,
    family: Any = "gaussian",
    transform: Any = None,
    mechanism: Any = None,
    criterion: str = "bic",
    features: str | None = None,
    type: str | None = None,
    weights: Any = None,
    na_values: Any = None,
    rng: Seed = 0,
    **options: Any,
) -> Selection:
    """Fit every combination of covariance form, family, transform and mechanism.

    Parameters
    ----------
    dat, zm, weights, na_values
        As in `gmmsslm`.
    covariance, family, transform, mechanism : a value of that option of `gmmsslm`, or a list
        By default the 14 forms, or the two that "logistic" has.
    criterion : {"bic", "aic", "cv"}
        Smaller is better. "cv" is the held-out Brier score of the labels and gaps, and is the only
        one that can set "logistic" beside a density.
    features : {"forward"}, optional
        First add columns one at a time, while that score improves by a standard error.
    type : {"full", "ign", "com"}, optional
        By default "full", or "com" if no label is missing.
    rng : seed or Generator
        Draws the folds.
    **options
        ``prior``, ``shrinkage``, ``starts``, ``iter_max`` and ``rel_tol``, for every fit.

    Returns
    -------
    Selection
        Fits that converged come first. `plot_selection` draws it.

    Notes
    -----
    BIC and AIC say which model describes the data best, which need not be the one that classifies
    best. Columns are chosen under the forms "EEE" and "VVV", or else the first that is listed,
    and the first of each other option. Standard errors of ``best`` take all choices as given.

    References
    ----------
    Celeux and Govaert (1995), Gaussian parsimonious clustering models, Pattern Recognition 28.

    Examples
    --------
    >>> rows = gm.rmix(500, [0.5, 0.5], [[0, 3], [0, 0]], np.eye(2), rng=0)
    >>> gm.select(rows.Y, rows.clust).best.covariance
    'EII'
    """
    choice("criterion", criterion, ("bic", "aic", "cv"))
    data = _read(dat, zm, options | {"weights": weights, "na_values": na_values})
    if type is None:
        type = "full" if data.missing.any() else "com"
    if data.described and type != "full":
        raise ValueError(
            f"covariates enter the chance of a gap, which type={type!r} does not model."
        )
    check_labels(data, choice("type", type, TYPES), has_start=False)
    spec_options, control = split_options(_for_fits(options), "select")
    specs = _combinations(data, type, covariance, family, transform, mechanism, spec_options)
    if criterion != "cv" and any(spec.density_weight < 1 for spec in specs):
        raise ValueError("With density_weight < 1 there is no AIC or BIC. Use criterion='cv'.")
    if criterion != "cv" and len({has_density(spec) for spec in specs}) > 1:
        raise ValueError("A logistic likelihood leaves out the features. Use criterion='cv'.")
    folds, path = stratified_folds(data, np.random.default_rng(rng)), None
    if features is not None:
        choice("features, unless None,", features, ("forward",))
        data, path = _forward(data, _scouts(specs), control, folds)
    specs = [data.for_spec(spec) for spec in specs]
    table, fits = ranked_fits(data, type, specs, control, criterion, folds)
    return Selection(table, fits[0], criterion, path)


def _read(dat: Any, zm: Any, options: dict[str, Any]) -> Study:
    return read_study(dat, zm, **{name: options[name] for name in _ABOUT_ROWS if name in options})


def _for_fits(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in _ABOUT_ROWS}


def compare_mechanisms(dat: Any, zm: Any, **fit_options: Any) -> pd.DataFrame:
    """Fit every model of why labels are missing, and rank them by BIC.

    Parameters
    ----------
    dat, zm
        As in `gmmsslm`.
    **fit_options
        Other options of `gmmsslm`, such as ``ncov``, ``transform``, ``covariates`` or ``late``.

    Returns
    -------
    DataFrame
        Indexed by mechanism, best first, with ``loglik``, ``df``, ``aic``, ``bic``, ``delta_bic``,
        ``converged`` and, for a fit that failed, its ``message``.

    Notes
    -----
    A mechanism can also win by making up for a wrong shape of the classes. Trust a choice that
    holds under ``transform="power"`` too, and that makes sense for how the labels were given.

    References
    ----------
    Sportisse and others (2023), Are labels informative in semi-supervised learning?
    arXiv:2302.07540.

    Examples
    --------
    >>> rows = gm.rmix(600, [0.5, 0.5], [0, 3], [1, 1], rng=0)
    >>> hidden = np.random.default_rng(1).random(600) < np.where(rows.clust == 1, 0.8, 0.1)
    >>> gm.compare_mechanisms(rows.Y, np.where(hidden, np.nan, rows.clust)).index[0]
    'class'
    """
    data = _read(dat, zm, fit_options)
    options, control = split_options(_for_fits(fit_options), "compare_mechanisms")
    if "mechanism" in options or options.get("density_weight", 1) != 1:
        raise ValueError(
            "compare_mechanisms tries every mechanism, by likelihood: leave out mechanism and "
            "density_weight."
        )
    check_labels(data, "full", has_start=False)
    spec = data.for_spec(read_spec("full", len(data.labels.classes), **options))
    table, _ = ranked_fits(
        data, "full", [spec._replace(mechanism=x) for x in MECHANISMS], control, "bic"
    )
    table.insert(table.columns.get_loc("bic") + 1, "delta_bic", table.bic - table.bic[0])
    return table.set_index("mechanism").drop(columns=list(_CHOICES[:3]))


def _listed(value: Any) -> list[Any]:
    return list(value) if pd.api.types.is_list_like(value) else [value]


def _combinations(
    data: Study,
    type: str,
    covariance: Any,
    family: Any,
    transform: Any,
    mechanism: Any,
    options: Any,
) -> list[Spec]:
    specs, g = [], len(data.labels.classes)
    for name in _listed(family):
        forms = FORMS if covariance is None else _listed(covariance)
        if name == "logistic":
            forms = [form for form in forms if form in ("EEE", "VVV")] or forms
        if "ncov" in options and covariance is None:
            forms = [form for form in forms if ("V" in form) == (options["ncov"] == 2)]
        for values in product(forms, [name], _listed(transform), _listed(mechanism)):
            specs.append(read_spec(type, g, **dict(zip(_CHOICES, values, strict=True)), **options))
    if not specs:
        raise ValueError(
            f"One of {listing(_CHOICES)} is an empty list, so there is nothing to fit."
        )
    return list(dict.fromkeys(specs))


def ranked_fits(
    data: Study, type: str, specs: list[Spec], control: Control, criterion: str, folds: Any = None
) -> tuple[pd.DataFrame, list[Any]]:
    """A line and a fit, or None, for each spec, best first. FitError if there is no fit at all."""
    lines, fits = [], []
    for spec in specs:
        line: dict[str, Any] = {name: getattr(spec, name) for name in _CHOICES}
        line |= dict.fromkeys(("loglik", "df", "aic", "bic", criterion), np.nan)
        try:
            check_determined(data, type, spec, has_start=False)
            with collecting():  # the table reports it
                fit = fit_data(data, type, spec, control)
            if spec.density_weight == 1:
                line |= criteria(fit)
            if criterion == "cv":
                with naming_degenerate_columns(data):
                    brier = held_out_scores(data, spec, control, folds)[0]
                line["cv"] = mean_and_error(brier, data.counts)[0].item()
            line |= {"converged": not fit.convergence, "message": fit.message * fit.convergence}
            fits.append(fit)
        except FitError as error:
            line |= {"converged": False, "message": str(error)}
            fits.append(None)  # type: ignore[arg-type]
        lines.append(line)
    table = pd.DataFrame(lines).sort_values(
        ["converged", criterion], ascending=[False, True], kind="stable"
    )
    fits = [fits[i] for i in table.index]
    if fits[0] is None:
        raise FitError(f"No model could be fitted. The first cause: {table.message.iloc[0]}")
    if criterion != "cv":
        warn_of_fractional_weights(fits[0])
    if fits[0].convergence:
        warn(f"No fit converged. Of the best: {fits[0].message}.", ConvergenceWarning)
    return table.reset_index(drop=True), fits


def _scouts(specs: list[Spec]) -> list[Spec]:
    """The specs under which columns are chosen."""
    first = specs[0]
    alike = [x for x in specs if (x.family, x.transform) == (first.family, first.transform)]
    forms = [x.covariance for x in alike if x.covariance in ("EEE", "VVV")] or [first.covariance]
    return [
        first._replace(covariance=form, prior=first.prior or 1.0) for form in dict.fromkeys(forms)
    ]


def _forward(
    data: Study, specs: list[Spec], control: Control, folds: Array
) -> tuple[Study, pd.DataFrame]:
    def with_columns(columns: list[int]) -> Study:
        return data._replace(features=data.features.keep(sorted(columns)))

    def brier(columns: list[int]) -> Array:
        narrow, found = with_columns(columns), [np.full(len(folds), 2.0)]
        for spec in specs:
            spec = narrow.for_spec(spec)
            with suppress(np.linalg.LinAlgError):  # a constant or collinear column adds nothing
                found.append(held_out_scores(narrow, spec, control._replace(starts=1), folds)[0])
        return min(found, key=data.counts.dot)

    chosen: list[int] = []
    lines, current = [], None
    names = range(data.features.p) if data.features.columns is None else data.features.columns
    while left := [j for j in range(data.features.p) if j not in chosen]:
        scores = {j: brier([*chosen, j]) for j in left}
        best = min(left, key=lambda j: scores[j] @ data.counts)
        change, error = mean_and_error(
            scores[best] - (np.nan if current is None else current), data.counts
        )
        helps = current is None or bool(change < -error)
        score = mean_and_error(scores[best], data.counts)[0]
        lines.append({"feature": names[best], "cv": score, "change_se": error, "chosen": helps})
        if not helps:
            break
        chosen.append(best)
        current = scores[best]
    return with_columns(chosen), pd.DataFrame(lines)
