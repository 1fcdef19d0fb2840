"""The methods that cross-validation compares, and the check of their options."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.spec import Spec
from gmmsslm._estimators.autofit.auto import autofit
from gmmsslm._estimators.discriminants import lda, nmc
from gmmsslm._estimators.fit_checks import needs_full_rank, require_more_rows_than_features
from gmmsslm._estimators.fitting import gmmsslm
from gmmsslm._families.shared.whitening import has_blanks
from gmmsslm._fitting.discriminants import METHODS
from gmmsslm._inputs.arguments import choice, listing
from gmmsslm._inputs.covariates import split_covariates
from gmmsslm._inputs.factors import read_mixed, require_some_features
from gmmsslm._inputs.features import read_features
from gmmsslm._inputs.labels import Labels, pairing
from gmmsslm._inputs.options import read_spec, split_options
from gmmsslm._inputs.study import Study, require_full_rank
from gmmsslm._warnings import FitError

Method = str | Callable[[Any, Any], Any]

BUILT_IN = ("com", "ign", "full", "labelled", "majority")
DISCRIMINANTS = {f"{f.__name__}_{method}": (f, method) for f in (nmc, lda) for method in METHODS}
_NAMES = (*BUILT_IN, "auto", *DISCRIMINANTS)
_BY_ROW = ("weights", "sampling_weights", "late", "votes")

# The options that have no meaning for a type of fit.
_UNUSED = {
    "full": (),
    "ign": ("mechanism", "covariates"),
    "com": ("mechanism", "covariates", "density_weight"),
}


@dataclass(frozen=True)
class _OneAnswer:
    label: Any

    def predict(self, dat: Any) -> list[Any]:
        return [self.label] * len(dat)


def fit_built_in(
    name: str, dat: Any, labels: pd.Series, options: dict[str, Any], groups: Any = None
) -> Any:
    """Fit a built-in method to the labels that it may see."""
    known = labels.notna().to_numpy()
    if not known.any():
        raise FitError("No training row is labelled. Use more folds, or label more rows.")
    if name == "majority":
        return _OneAnswer(labels.value_counts(sort=False).idxmax())
    if name != "full":
        dat = _without_covariates(dat, options)
    groups = groups if groups is not None and len(np.unique(groups)) > 1 else None
    if name == "auto":
        return autofit(dat, labels, groups=groups)
    if name in DISCRIMINANTS:
        function, method = DISCRIMINANTS[name]
        return function(dat, labels, method)
    if name in ("com", "labelled"):
        name, dat, labels = "com", dat[known], labels[known]
    options = {key: value for key, value in options.items() if key not in _UNUSED[name]}
    # Groups change an estimate only through the folds of density_weight="cv".
    return gmmsslm(dat, labels, type=name, groups=None if name == "com" else groups, **options)


def _without_covariates(table: Any, options: dict[str, Any]) -> Any:
    names = options.get("covariates")
    return table if names is None else split_covariates(table, names, pairing(table))[0]


def _spec_of(options: dict[str, Any]) -> Spec:
    others = {name: value for name, value in options.items() if name != "covariates"}
    return read_spec("full", 2, **split_options(others, "the folds' fits")[0])


def is_mixture_fit(method: Method) -> bool:
    return isinstance(method, str) and method != "majority"


def read_fittable(
    table: Any, labels: Labels, methods: dict[str, Method], options: dict[str, Any]
) -> Study:
    """Refuse features on which every fit would fail; only here can their rows be named."""
    names = [method for method in methods.values() if is_mixture_fit(method)]
    table = _without_covariates(table, options)
    is_plain = any(name in DISCRIMINANTS for name in names)
    data = Study(read_features(table) if is_plain else read_mixed(table), labels)
    require_some_features(data.features)
    spec = _spec_of(options)
    has_lda = any(str(name).startswith("lda_") for name in names)
    if has_lda or (needs_full_rank(spec) and any(name in BUILT_IN for name in names)):
        require_more_rows_than_features(data)
        if not has_blanks(data.features.rows[None]) and not data.features.levels:
            require_full_rank(data)
    return data


def read_methods(methods: Any, has_clust: bool = True) -> dict[str, Method]:
    if not isinstance(methods, Mapping):
        methods = {name: name for name in read_names("methods", methods, _NAMES)}
    if not methods:
        raise ValueError("methods is empty. Name at least one, or leave it out.")
    for name, method in methods.items():
        if not callable(method):
            choice(f"methods[{name!r}], unless a function f(dat, zm),", method, _NAMES)
        if method == "com" and not has_clust:
            raise ValueError("The method 'com' needs every row's true label. Give clust.")
    return dict(methods)


def read_names(argument: str, names: Any, known: Iterable[str]) -> list[str]:
    """One name or several, each of them known."""
    several = isinstance(names, Iterable) and not isinstance(names, str)
    names, known = list(names) if several else [names], list(known)
    if unknown := [name for name in names if name not in known]:
        hint = " Pass a function as {name: function}." if any(map(callable, unknown)) else ""
        raise ValueError(
            f"{argument} has {listing(unknown)}, but the choices are {listing(known, 20)}.{hint}"
        )
    return names


def check_options(options: dict[str, Any], methods: dict[str, Method]) -> None:
    """Refuse a bad option before any fit, so that it cannot pass for a failed one."""
    if by_row := [name for name in _BY_ROW if name in options]:
        raise ValueError(
            f"{listing(by_row)} has a value for each row, which held-out scores would not allow "
            "for. To fit with it, make the method a function, such as lambda dat, zm: "
            f"gm.gmmsslm(dat, zm, {by_row[0]}={by_row[0]}.reindex(dat.index))."
        )
    _spec_of(options)
    if not isinstance(options.get("covariates"), str | list | tuple | None):
        raise ValueError("Here covariates must be names of columns of dat.")
    if options and not any(x in BUILT_IN and x != "majority" for x in methods.values()):
        raise ValueError(
            f"{listing(options)} would reach no fit, because options go only to the built-in "
            "fits of gmmsslm. Set it inside your function."
        )
