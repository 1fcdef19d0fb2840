"""The results that a saved fit keeps, because they would need its rows later."""

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._inference.comparison import fingerprint, rows_per_unit
from gmmsslm._inference.intervals import coefficient_table, covariance_of
from gmmsslm._inference.mechanism_tests import missingness_test
from gmmsslm._inference.model_checks import cautions
from gmmsslm._inference.raters import panel_notes, rater_table
from gmmsslm._inputs.json_section import Section, one_of, real, shaped
from gmmsslm._results.derived import Derived, Lazy
from gmmsslm._results.likelihood_fit import infinite_terms
from gmmsslm._verbs.distances import reach
from gmmsslm._warnings import FitError, collecting

MATRICES = ("vcov", "sandwich")


# Up to this many coefficients, a covariance matrix is written as numbers that people can read.
_MOST_READABLE = 60


class StoredResult(NamedTuple):
    """How one of a fit's `Derived` results is saved."""

    of: Callable[[Derived], Lazy[Any]]  # finds it among the others
    compute: Callable[[Fit], Any]  # any call that computes it, where it applies to the fit
    check: Callable[[Any, Fit], Any]  # checks and decodes its stored value


def _size(value: Any, fit: Fit) -> float:
    return real(value, 0, np.inf, "[)")


def _by_rater(value: Any, fit: Fit) -> Array:
    return shaped(value, 0 if fit.raters is None else len(fit.raters.confusion), fit.g)


def _read_matrix(stored: Any, fit: Fit) -> Array:
    size = len(fit.estimates())
    if not isinstance(stored, dict):
        matrix = shaped(stored, size, size)
    elif "variances" in stored:
        matrix = shaped(stored["variances"], size)
    else:
        first, second = np.triu_indices(size)
        triangle = np.frombuffer(base64.b64decode(stored["triangle"], validate=True), "<f8")
        matrix = np.empty((size, size))
        matrix[first, second] = matrix[second, first] = shaped(triangle, len(first))
    if (matrix if matrix.ndim == 1 else np.diag(matrix)).min() < 0:
        raise ValueError("a variance is negative")
    return matrix


def _read_profiles(stored: Any, fit: Fit) -> list[Array]:
    curves = [shaped(curve, 2, len(curve[0])) for curve in stored]
    is_ordered = all(len(x[0]) > 1 and (np.diff(x[0]) > 0).all() for x in curves)
    if not is_ordered or fit.estimated_xi is None or len(curves) != len(fit.estimated_xi):
        raise ValueError("each entry of xi needs a curve, with rising values")
    return curves


def _read_sentence(stored: Any, fit: Fit) -> str:
    if not isinstance(stored, str):
        raise ValueError("it must be text")
    return stored


def _test(fit: Fit) -> Any:
    return fit.type == "full" and missingness_test(fit)


def _raters(fit: Fit) -> Any:
    return fit.raters and rater_table(fit)


def _vcov(fit: Fit) -> Any:
    return fit.density_weight < 1 or covariance_of(fit, False)


def _sandwich(fit: Fit) -> Any:
    return covariance_of(fit, True)


def _intervals(fit: Fit) -> Any:
    return coefficient_table(fit, 0.95, None)


def _factor(value: Any, fit: Fit) -> float:
    return real(value, 1, np.inf, "[)")


def _pair_or_nothing(value: Any, fit: Fit) -> list[float]:
    return value if value == [] else shaped(value, 2).tolist()


def _names(value: Any, fit: Fit) -> list[str]:
    return [_read_sentence(name, fit) for name in value]


def _by_class(value: Any, fit: Fit) -> list[float]:
    return shaped(value, fit.g).tolist()


def _agreement(value: Any, fit: Fit) -> float:
    return real(value, -np.inf, 1, "(]")


def _moments(value: Any, fit: Fit) -> list[list[float]]:
    return shaped(value, 2, fit.p - len(fit.levels)).tolist()


def _digest(value: Any, fit: Fit) -> str:
    return bytes.fromhex(value).hex()


def _flag(value: Any, fit: Fit) -> bool:
    return one_of(value, (False, True))


# By their keys in the file.
RESULTS = {
    "vcov": StoredResult(lambda derived: derived.vcov, _vcov, _read_matrix),
    "sandwich": StoredResult(lambda derived: derived.sandwich, _sandwich, _read_matrix),
    "likelihood_ratio": StoredResult(lambda derived: derived.likelihood_ratio, _test, _size),
    "wald": StoredResult(lambda derived: derived.wald, _test, _size),
    "design_effect": StoredResult(lambda derived: derived.design_effect, _test, _size),
    "inflation": StoredResult(lambda derived: derived.bartlett_factor, _test, _factor),
    "rows_per_unit": StoredResult(lambda derived: derived.rows_per_unit, rows_per_unit, _factor),
    "hausman": StoredResult(lambda derived: derived.hausman, _test, _pair_or_nothing),
    "profiles": StoredResult(lambda derived: derived.profiles, _intervals, _read_profiles),
    "sign": StoredResult(lambda derived: derived.misfit_message, cautions, _read_sentence),
    "infinite": StoredResult(lambda derived: derived.infinite_terms, infinite_terms, _names),
    "labels": StoredResult(lambda derived: derived.labels_per_class, cautions, _by_class),
    "rater_errors": StoredResult(lambda derived: derived.rater_errors, _raters, _by_rater),
    "rater_votes": StoredResult(lambda derived: derived.rater_votes, _raters, _by_rater),
    "krippendorff": StoredResult(
        lambda derived: derived.krippendorff_alpha, panel_notes, _agreement
    ),
    "reach": StoredResult(lambda derived: derived.largest_distance, reach, _size),
    "spread": StoredResult(lambda derived: derived.feature_moments, reach, _moments),
    "fingerprint": StoredResult(lambda derived: derived.fingerprint, fingerprint, _digest),
}
# Only older files have these keys. The last three stand in place of "sign".
_OLDER_CHECKS = {"fractional": _flag, "misfit": _pair_or_nothing, "gain": _size, "by_class": _size}


def encode_derived(fit: Fit) -> dict[str, Any]:
    """Encode every result that applies. A fit without its rows has only those it was saved with."""
    if fit.study is not None:
        for result in RESULTS.values():
            with collecting(), suppress(FitError):  # saving is no time to warn
                result.compute(fit)
    stored = dict(fit.derived.older_checks)
    for key, result in RESULTS.items():
        lazy = result.of(fit.derived)
        if lazy.failure is not None:
            stored[key] = {"unavailable": lazy.failure}
        elif lazy.value is not None:
            stored[key] = _encode_matrix(lazy.value) if key in MATRICES else lazy.value
    return stored


def _encode_matrix(matrix: Array) -> Any:
    """Encode a covariance matrix, or its diagonal if that is all there is."""
    if matrix.ndim == 1:
        return {"variances": matrix}
    if len(matrix) <= _MOST_READABLE:
        return matrix
    triangle = matrix[np.triu_indices(len(matrix))].astype("<f8")
    return {"triangle": base64.b64encode(triangle.tobytes()).decode()}


def _is_unavailable(stored: Any) -> bool:
    """Whether a stored value says why the result could not be computed."""
    return isinstance(stored, dict) and "unavailable" in stored


def read_derived(stored: Any, fit: Fit) -> Derived:
    """Check and decode the derived results of a saved fit."""
    section = Section(stored)
    derived = Derived()
    for key, result in RESULTS.items():
        if key not in stored:
            continue
        lazy = result.of(derived)
        if _is_unavailable(stored[key]):
            lazy.failure = str(section.read(key)["unavailable"])
            continue
        value = section.read(key, result.check, fit)
        # With the rows at hand, the whole matrix can be computed again.
        is_superseded = key in MATRICES and value.ndim == 1 and fit.study is not None
        if not is_superseded:
            lazy.value = value
    for key, check in _OLDER_CHECKS.items():
        if _is_unavailable(stored.get(key)):
            derived.older_checks[key] = section.read(key)
        elif key in stored:
            derived.older_checks[key] = section.read(key, check, fit)
    section.finish()
    return derived
