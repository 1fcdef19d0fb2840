"""How far rows lie from the classes, and a warning when a posterior rests on extrapolation."""

from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import optional
from gmmsslm._families.shared.mixture import Mixture, elliptical_scores
from gmmsslm._families.table import has_density
from gmmsslm._families.wrappers.factors import FactorRule
from gmmsslm._families.wrappers.power import PowerRule
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features
from gmmsslm._results.average import AutoFit
from gmmsslm._results.fit import Fit, derived, training_data
from gmmsslm._results.parameters import Parameters
from gmmsslm._warnings import warn

_LEAST_FAR = 10.0  # standard deviations beyond a typical row's √p
_SUSPECTS = 20


def _spread(fit: Fit) -> list[list[float]]:
    """The training rows' means and standard deviations, for a rule that has no classes' own."""
    data = training_data(fit, "A distance")
    rows = np.delete(data.features.rows, list(fit.levels), axis=0)[:, data.counts > 0]
    return [np.nanmean(rows, 1).tolist(), np.nanstd(rows, 1).tolist()]


def distances(model: Parameters, rows: Array) -> Array:
    """Each row's Mahalanobis distance from the nearest class, on its numeric cells."""
    if isinstance(model, AutoFit):
        return distances(max(model.members, key=_has_raw_classes), rows)
    rule, rows = model.rule, np.delete(rows, list(model.levels), axis=0)
    rule = rule.inner if isinstance(rule, FactorRule) else rule
    if optional(rule, "ellipses", rows) is None:
        if not isinstance(model, Fit):
            return np.full(rows.shape[1], np.nan)
        centre, sd = np.array(derived(model, "spread", lambda: _spread(model)))[..., None]
        return np.sqrt(np.nansum(((rows - centre) / sd) ** 2, axis=0))
    if isinstance(rule, PowerRule):
        rule, rows = rule.inner, rule.powers.forward(rows)[0]
    classes = Mixture(rule.pi, rule.mu, rule.sigma)
    # The kernel is all that differs between these two scores.
    with_squares = elliptical_scores(classes, rows, lambda squares, _: squares)
    squares = with_squares - elliptical_scores(classes, rows, lambda squares, _: 0 * squares)
    return np.sqrt(np.maximum(squares.min(0), 0))


def _has_raw_classes(fit: Fit) -> tuple[bool, bool]:
    return has_density(fit.spec), not fit.transform


def reach(fit: Parameters) -> float:
    """The largest distance of a training row; 0 if a file holds neither it nor the rows."""
    if fit.study is None and not (isinstance(fit, Fit) and "reach" in fit.derived):
        return 0.0

    def largest() -> float:
        data = training_data(fit, "A distance")
        return float(distances(fit, data.features.rows[:, data.counts > 0]).max())

    return float(derived(fit, "reach", largest) if isinstance(fit, Fit) else largest())


def warn_of_far_rows(model: Any, features: Features, scores: Array) -> None:
    fit = max(model.members, key=_has_raw_classes) if isinstance(model, AutoFit) else model
    is_fitted = isinstance(fit, Fit) or (isinstance(fit, Parameters) and fit.study is not None)
    if not is_fitted or not features.n:
        return
    limit = _LEAST_FAR + np.sqrt(fit.p)
    if fit is model and has_density(fit.spec) and not fit.spec.transform and features.n > _SUSPECTS:
        # A far row has a low density, so a few rows clear all the others.
        suspects = np.argpartition(scores.max(0), _SUSPECTS)[:_SUSPECTS]
        if distances(fit, features.rows[:, suspects]).max() <= limit:
            return
    found = distances(fit, features.rows)
    if found.max() > limit and len(far := np.flatnonzero(found > max(limit, 3 * reach(fit)))):
        names = listing(far if features.index is None else features.index[far])
        warn(
            f"Row {names} of newdata lies far outside the training data, up to {found.max():.3g} "
            "standard deviations from every class. Its probabilities are an extrapolation: check "
            "its units, and for codes such as -999."
        )
