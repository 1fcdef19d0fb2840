"""The results that a saved fit keeps, because they would need its rows later."""

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._inference.comparison import fingerprint, missingness_test, rows_per_unit
from gmmsslm._inference.intervals import coefficient_table, covariance_of
from gmmsslm._inference.model_checks import cautions
from gmmsslm._inference.raters import panel_notes, rater_table
from gmmsslm._inputs.json_section import Section, one_of, real, shaped
from gmmsslm._results.fitted import Unavailable
from gmmsslm._results.likelihood_fit import infinite_terms
from gmmsslm._verbs.distances import reach
from gmmsslm._warnings import FitError, collecting

MATRICES = ("vcov", "sandwich")


class Derived(NamedTuple):
    compute: Callable[[Fit], Any]  # leaves it in ``fit.derived``, where it applies
    check: Callable[[Any, Fit], Any]  # of its stored value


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


DERIVED = {
    "vcov": Derived(lambda fit: fit.density_weight < 1 or covariance_of(fit, False), _read_matrix),
    "sandwich": Derived(lambda fit: covariance_of(fit, True), _read_matrix),
    "likelihood_ratio": Derived(_test, _size),
    "wald": Derived(_test, _size),
    "design_effect": Derived(_test, _size),
    "inflation": Derived(_test, lambda x, fit: real(x, 1, np.inf, "[)")),
    "rows_per_unit": Derived(rows_per_unit, lambda x, fit: real(x, 1, np.inf, "[)")),
    "hausman": Derived(_test, lambda x, fit: x if x == [] else shaped(x, 2).tolist()),
    "profiles": Derived(lambda fit: coefficient_table(fit, 0.95, None), _read_profiles),
    "sign": Derived(cautions, _read_sentence),
    "infinite": Derived(infinite_terms, lambda x, fit: [_read_sentence(name, fit) for name in x]),
    "labels": Derived(cautions, lambda x, fit: shaped(x, fit.g).tolist()),
    # Only older files have these four; the last three in place of "sign".
    "fractional": Derived(lambda fit: None, lambda x, fit: one_of(x, (False, True))),
    "misfit": Derived(cautions, lambda x, fit: x if x == [] else shaped(x, 2).tolist()),
    "gain": Derived(cautions, _size),
    "by_class": Derived(cautions, _size),
    "rater_errors": Derived(_raters, _by_rater),
    "rater_votes": Derived(_raters, _by_rater),
    "krippendorff": Derived(panel_notes, lambda x, fit: real(x, -np.inf, 1, "(]")),
    "reach": Derived(reach, _size),
    "spread": Derived(reach, lambda x, fit: shaped(x, 2, fit.p - len(fit.levels)).tolist()),
    "fingerprint": Derived(fingerprint, lambda x, fit: bytes.fromhex(x).hex()),
}


def worked_out(fit: Fit) -> dict[str, Any]:
    """All that applies to a fit. One without its rows has only what it was saved with."""
    for compute, _ in DERIVED.values() if fit.study is not None else ():
        with collecting(), suppress(FitError):  # saving is no time to warn
            compute(fit)
    return {name: value for name, value in fit.derived.items() if name in DERIVED}


def read_derived(stored: Any, fit: Fit) -> dict[str, Any]:
    section, found = Section(stored), {}
    for name in [name for name in stored if name in DERIVED]:
        if isinstance(stored[name], dict) and "unavailable" in stored[name]:
            found[name] = Unavailable(str(section.read(name)["unavailable"]))
        else:
            found[name] = section.read(name, DERIVED[name].check, fit)
        # With the rows at hand, the whole matrix can be worked out again.
        if name in MATRICES and fit.study is not None and getattr(found[name], "ndim", 0) == 1:
            del found[name]
    section.finish()
    return found
