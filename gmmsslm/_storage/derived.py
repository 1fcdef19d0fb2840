"""The key "derived" of a saved fit, which holds the results that need the training rows.

They are all computed when the fit is saved, so that `summary` and `compare` work without the rows.
"""

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import flatten
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._inference.comparison import fingerprint
from gmmsslm._inference.design_effects import design_penalties
from gmmsslm._inference.intervals import (
    coefficient_table,
    has_profile_limits,
    variances_of,
    with_profile_limits,
)
from gmmsslm._inference.mechanism_tests import missingness_test
from gmmsslm._inference.model_checks import all_checks, cautions
from gmmsslm._inference.raters import panel_notes, rater_table
from gmmsslm._inference.separation import separating_columns, unbounded_sides
from gmmsslm._inputs.json_section import DamageError, Section, one_of, real, shaped
from gmmsslm._results.derived import Derived, Lazy
from gmmsslm._results.likelihood_fit import infinite_terms
from gmmsslm._results.log_odds import count_log_odds
from gmmsslm._results.report import Check
from gmmsslm._verbs.distances import largest_training_distance
from gmmsslm._warnings import FitError, collecting

# The keys of the covariance matrices of the estimates.
MATRICES = ("vcov", "sandwich")
# Up to this many coefficients, a covariance matrix is written as numbers that people can read.
# A larger one is written as its upper triangle, in base64.
_MAX_READABLE_SIZE = 60
_FLOAT_FORMAT = "<f8"  # the numbers of that triangle are little-endian 64-bit floats


class StoredResult(NamedTuple):
    """How one of a fit's `Derived` results is saved."""

    of: Callable[[Derived], Lazy[Any]]  # finds it among the others
    compute: Callable[[Fit], object]  # any call that computes it, if it applies to the fit
    read: Callable[[Any, Fit], object]  # checks and decodes its stored value


# Each of the next functions is called only because it leaves its results in ``fit.derived``.


def _compute_vcov(fit: Fit) -> None:
    """Compute the model-based covariance matrix, which applies only at a density weight of 1."""
    if fit.density_weight == 1:
        variances_of(fit, False)


def _compute_sandwich(fit: Fit) -> None:
    """Compute the sandwich covariance matrix."""
    variances_of(fit, True)


def _compute_test(fit: Fit) -> None:
    """Compute the statistics of `missingness_test`, for a full fit."""
    if fit.type == "full":
        missingness_test(fit)


def _compute_penalties(fit: Fit) -> None:
    """Compute the penalties of AIC and BIC, for a fit with sampling units."""
    if fit.n_units is not None and fit.density_weight == 1:
        design_penalties(fit, with_missingness=False)


def _compute_penalties_with_missingness(fit: Fit) -> None:
    """Compute the penalties with which `compare` sets an ignorable fit beside a full one."""
    is_comparable = fit.type == "ign" and fit.raters is None and fit.density_weight == 1
    if fit.n_units is not None and is_comparable:
        design_penalties(fit, with_missingness=True)


def _compute_intervals(fit: Fit) -> None:
    """Compute the default confidence intervals, and so any profile likelihoods that they use."""
    table = coefficient_table(fit, 0.95, None)
    if has_profile_limits(fit, None):
        with_profile_limits(table, fit, 0.95)


def _compute_sides(fit: Fit) -> None:
    """Find the sides on which the contrasts of a separated logistic fit are unbounded."""
    if separating_columns(fit):
        unbounded_sides(fit)


def _compute_rater_table(fit: Fit) -> None:
    """Compute the numbers of `rater_table`, for a fit to votes."""
    if fit.raters is not None:
        rater_table(fit)
        rater_table(fit, by="rater")


# Each of the next functions checks a stored value against the fit, and decodes it.


def _read_matrix(stored: Any, fit: Fit) -> Array:
    """Read a covariance matrix of the estimates, or its diagonal if only that was saved."""
    size = len(flatten(fit.rule, fit.spec, fit.estimated_xi))
    if not isinstance(stored, dict):
        matrix = shaped(stored, size, size)
    elif "variances" in stored:
        matrix = shaped(stored["variances"], size)
    else:
        matrix = _decode_triangle(stored["triangle"], size)
    variances = matrix if matrix.ndim == 1 else np.diag(matrix)
    if variances.min() < 0:
        raise ValueError("a variance is negative")
    return matrix


def _read_variances(stored: object, fit: Fit) -> Array:
    """Read the variance of each term of `coef`."""
    variances = shaped(stored, len(fit.estimates()))
    if variances.min() < 0:
        raise ValueError("a variance is negative")
    return variances


def _decode_triangle(text: str, size: int) -> Array:
    """Decode a symmetric matrix (size, size) from its upper triangle in base64."""
    rows, columns = np.triu_indices(size)
    triangle = np.frombuffer(base64.b64decode(text, validate=True), dtype=_FLOAT_FORMAT)
    triangle = shaped(triangle, len(rows))
    matrix = np.empty((size, size))
    matrix[rows, columns] = triangle
    matrix[columns, rows] = triangle
    return matrix


def _read_profiles(stored: list[Any], fit: Fit) -> list[Array]:
    """Read the profile likelihood of each entry of ξ, as an array (2, points)."""
    curves = _read_curves(stored, fit)
    xi = fit.estimated_xi
    if xi is None or len(curves) != len(xi):
        raise ValueError("each entry of xi needs a curve")
    return curves


def _read_columns(stored: list[Any], fit: Fit) -> list[int]:
    """Read a list of positions of features."""
    return [one_of(position, range(fit.p)) for position in stored]


def _read_sides(stored: object, fit: Fit) -> Array:
    """Read whether each contrast is unbounded below and above, (t, 2)."""
    return shaped(np.array(stored, dtype=float), count_log_odds(fit), 2) > 0


def _read_curves(stored: list[Any], fit: Fit) -> list[Array]:
    """Read profile likelihoods, each as an array (2, points)."""
    curves = [shaped(curve, 2, len(curve[0])) for curve in stored]
    if not all(_is_increasing(curve[0]) for curve in curves):
        raise ValueError("each curve needs increasing values")
    return curves


def _check_separation(derived: Derived) -> None:
    """Refuse the results of a separated fit unless they are all there, and agree."""
    if not derived.separating_columns.value:
        return
    sides = derived.unbounded_sides.value
    curves = derived.one_sided_profiles.value
    if derived.unbounded_sides.failure is not None:
        return
    if sides is None or (curves is not None and len(curves) != (sides.sum(axis=1) == 1).sum()):
        raise DamageError("the keys 'separating', 'unbounded' and 'one_sided_profiles' disagree")


def _check_log_odds_profiles(derived: Derived, fit: Fit) -> None:
    """Refuse the profiles of a logistic fit unless there is one for each finite log odds."""
    curves = derived.log_odds_profiles.value
    if curves is None:
        return
    sides = derived.unbounded_sides.value
    n_infinite = 0 if sides is None else sides.any(axis=1).sum()
    if len(curves) + n_infinite != count_log_odds(fit):
        raise DamageError("the key 'log_odds_profiles' needs a curve for each finite term")


def _is_increasing(values: Array) -> bool:
    """Return whether there are at least two values, and each is larger than the one before."""
    return len(values) > 1 and bool((np.diff(values) > 0).all())


def _read_nonnegative(stored: float, fit: Fit) -> float:
    """Read a number that is at least 0, such as a test statistic."""
    return real(stored, 0, np.inf, "[)")


def _read_inflation(stored: float, fit: Fit) -> float:
    """Read a correction factor, which is at least 1."""
    return real(stored, 1, np.inf, "[)")


def _read_agreement(stored: float, fit: Fit) -> float:
    """Read Krippendorff's α, which is at most 1."""
    return real(stored, -np.inf, 1, "(]")


def _read_optional_test(stored: object, fit: Fit) -> list[float]:
    """Read a statistic and its p-value, or the empty list of a test that does not apply."""
    if stored == []:
        return []
    return shaped(stored, 2).tolist()


def _read_hausman(stored: list[Any], fit: Fit) -> list[float] | None:
    """Read Hausman's statistic, p-value, degrees of freedom and divisor, or the empty list.

    An older file lacks the last two. They are computed again if it has the rows.
    """
    if len(stored) == 4:
        return [_read_nonnegative(value, fit) for value in stored]
    test = _read_optional_test(stored, fit)
    return None if test and fit.study is not None else test


def _read_penalties(stored: object, fit: Fit) -> list[float]:
    """Read the effective number of parameters and the penalty of BIC."""
    return [_read_nonnegative(value, fit) for value in shaped(stored, 2).tolist()]


def _read_by_class(stored: object, fit: Fit) -> list[float]:
    """Read a number for each class."""
    return shaped(stored, fit.g).tolist()


def _read_by_rater(stored: object, fit: Fit) -> Array:
    """Read a number for each rater and class, (raters, g)."""
    n_raters = 0 if fit.raters is None else len(fit.raters.confusion)
    return shaped(stored, n_raters, fit.g)


def _read_rater_covariances(stored: object, fit: Fit) -> Array:
    """Read a covariance matrix for each rater, (raters, g, g)."""
    n_raters = 0 if fit.raters is None else len(fit.raters.confusion)
    covariances = shaped(stored, n_raters, fit.g, fit.g)
    if (covariances.diagonal(axis1=1, axis2=2) < 0).any():
        raise ValueError("a variance is negative")
    return covariances


def _read_checks(stored: list[Any], fit: Fit) -> list[Check]:
    """Read the outcomes of the checks of the model, each a list of the fields of a `Check`."""
    checks = []
    for name, term, statistic, df, p_value, failed in stored:
        check = Check(
            check=_read_text(name, fit),
            term=_read_text(term, fit),
            statistic=real(statistic, -np.inf),
            df=None if df is None else real(df, 0),
            p_value=None if p_value is None else real(p_value, 0, 1, "[]"),
            failed=_read_flag(failed, fit),
        )
        checks.append(check)
    return checks


def _read_moments(stored: object, fit: Fit) -> list[list[float]]:
    """Read the means and the standard deviations of the numeric features."""
    n_numeric = fit.p - len(fit.levels)
    return shaped(stored, 2, n_numeric).tolist()


def _read_text(stored: object, fit: Fit) -> str:
    """Read a piece of text."""
    if not isinstance(stored, str):
        raise ValueError("it must be text")
    return stored


def _read_term_names(stored: list[Any], fit: Fit) -> list[str]:
    """Read a list of the names of terms."""
    return [_read_text(name, fit) for name in stored]


def _read_hash(stored: str, fit: Fit) -> str:
    """Read a hash, which must consist of hexadecimal digits."""
    return bytes.fromhex(stored).hex()


def _read_flag(stored: object, fit: Fit) -> bool:
    """Read a truth value."""
    return one_of(stored, (False, True))


# The results, by their keys in the file.
RESULTS = {
    "vcov": StoredResult(lambda derived: derived.vcov, _compute_vcov, _read_matrix),
    "sandwich": StoredResult(lambda derived: derived.sandwich, _compute_sandwich, _read_matrix),
    "log_odds_variances": StoredResult(
        lambda derived: derived.log_odds_variances, _compute_vcov, _read_variances
    ),
    "log_odds_sandwich": StoredResult(
        lambda derived: derived.log_odds_sandwich, _compute_sandwich, _read_variances
    ),
    "log_odds_profiles": StoredResult(
        lambda derived: derived.log_odds_profiles, _compute_intervals, _read_curves
    ),
    "likelihood_ratio": StoredResult(
        lambda derived: derived.likelihood_ratio, _compute_test, _read_nonnegative
    ),
    "wald": StoredResult(lambda derived: derived.wald, _compute_test, _read_nonnegative),
    "design_effect": StoredResult(
        lambda derived: derived.design_effect, _compute_test, _read_nonnegative
    ),
    "inflation": StoredResult(
        lambda derived: derived.bartlett_factor, _compute_test, _read_inflation
    ),
    "penalties": StoredResult(
        lambda derived: derived.penalties, _compute_penalties, _read_penalties
    ),
    "penalties_with_missingness": StoredResult(
        lambda derived: derived.penalties_with_missingness,
        _compute_penalties_with_missingness,
        _read_penalties,
    ),
    "hausman": StoredResult(lambda derived: derived.hausman, _compute_test, _read_hausman),
    "profiles": StoredResult(lambda derived: derived.profiles, _compute_intervals, _read_profiles),
    "sign": StoredResult(lambda derived: derived.misfit_message, cautions, _read_text),
    "checks": StoredResult(lambda derived: derived.checks, all_checks, _read_checks),
    "infinite": StoredResult(
        lambda derived: derived.infinite_terms, infinite_terms, _read_term_names
    ),
    "separating": StoredResult(
        lambda derived: derived.separating_columns, separating_columns, _read_columns
    ),
    "unbounded": StoredResult(lambda derived: derived.unbounded_sides, _compute_sides, _read_sides),
    "one_sided_profiles": StoredResult(
        lambda derived: derived.one_sided_profiles, _compute_intervals, _read_curves
    ),
    "labels": StoredResult(lambda derived: derived.labels_per_class, cautions, _read_by_class),
    "rater_errors": StoredResult(
        lambda derived: derived.rater_errors, _compute_rater_table, _read_by_rater
    ),
    "rater_covariances": StoredResult(
        lambda derived: derived.rater_covariances, _compute_rater_table, _read_rater_covariances
    ),
    "rater_votes": StoredResult(
        lambda derived: derived.rater_votes, _compute_rater_table, _read_by_rater
    ),
    "krippendorff": StoredResult(
        lambda derived: derived.krippendorff_alpha, panel_notes, _read_agreement
    ),
    "reach": StoredResult(
        lambda derived: derived.largest_distance, largest_training_distance, _read_nonnegative
    ),
    "spread": StoredResult(
        lambda derived: derived.feature_moments, largest_training_distance, _read_moments
    ),
    "fingerprint": StoredResult(lambda derived: derived.fingerprint, fingerprint, _read_hash),
}
# Only older files have these keys. The last three stand in place of "sign".
_OLDER_CHECKS = {
    "fractional": _read_flag,
    "rows_per_unit": _read_inflation,
    "misfit": _read_optional_test,
    "gain": _read_nonnegative,
    "by_class": _read_nonnegative,
}


def encode_derived(fit: Fit) -> dict[str, Any]:
    """Encode every result that applies. A fit without its rows has only those it was saved with."""
    if fit.study is not None:
        for result in RESULTS.values():
            with collecting(), suppress(FitError):  # saving must neither warn nor fail
                result.compute(fit)
    stored = dict(fit.derived.older_checks)
    for key, result in RESULTS.items():
        lazy = result.of(fit.derived)
        if lazy.failure is not None:
            stored[key] = {"unavailable": lazy.failure}
        elif lazy.value is not None and key in MATRICES:
            stored[key] = _encode_matrix(lazy.value)
        elif lazy.value is not None:
            stored[key] = lazy.value
    return stored


def _encode_matrix(matrix: Array) -> Array | dict[str, Any]:
    """Encode a covariance matrix, or its diagonal if only that is known."""
    if matrix.ndim == 1:
        return {"variances": matrix}
    if len(matrix) <= _MAX_READABLE_SIZE:
        return matrix
    triangle = matrix[np.triu_indices(len(matrix))].astype(_FLOAT_FORMAT)
    return {"triangle": base64.b64encode(triangle.tobytes()).decode()}


def _is_unavailable(stored: object) -> bool:
    """Return whether a stored value says why the result could not be computed."""
    return isinstance(stored, dict) and "unavailable" in stored


def _with_sides_of_log_odds(stored: dict[str, Any], fit: Fit) -> dict[str, Any]:
    """Convert an older "unbounded", which begins with a row for each of the rule's coefficients.

    Only a linear fit of the raw features has rows for its log odds after those. For another fit
    they are computed again, if the file has the training rows.
    """
    sides = stored.get("unbounded")
    n_own = len(flatten(fit.rule, fit.spec))
    if not isinstance(sides, list) or len(sides) < n_own:
        return stored
    keys = ("unbounded", "one_sided_profiles")
    converted = {key: value for key, value in stored.items() if key not in keys}
    if len(sides) > n_own:
        section = Section(stored)
        own_sides = section.read(
            "unbounded", lambda rows: shaped(np.array(rows[:n_own], float), n_own, 2)
        )
        n_own_curves = (own_sides.sum(axis=1) == 1).sum()
        curves = stored.get("one_sided_profiles")
        converted["unbounded"] = sides[n_own:]
        if curves is not None:
            converted["one_sided_profiles"] = (
                curves[n_own_curves:] if isinstance(curves, list) else curves
            )
    elif fit.study is None:
        reason = "This file does not say which log odds are infinite. Fit the model again."
        converted["unbounded"] = {"unavailable": reason}
    else:
        converted.pop("separating", None)
    return converted


def read_derived(stored: dict[str, Any], fit: Fit) -> Derived:
    """Check and decode the derived results of a saved fit."""
    stored = _with_sides_of_log_odds(stored, fit)
    section = Section(stored)
    derived = Derived()
    for key, result in RESULTS.items():
        if key not in stored:
            continue
        lazy = result.of(derived)
        if _is_unavailable(stored[key]):
            lazy.failure = str(section.read(key)["unavailable"])
            continue
        value = section.read(key, result.read, fit)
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
    _check_separation(derived)
    _check_log_odds_profiles(derived, fit)
    return derived
