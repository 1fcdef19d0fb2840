"""Name the columns that leave a logistic fit without unique, finite estimates.

That can happen only without a ridge penalty. ``_fitting/separation.py`` has the mathematics.
"""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import flatten, unflatten
from gmmsslm._families.logistic import LEAST_RIDGE
from gmmsslm._fitting.separation import Margins, can_increase, separates_without
from gmmsslm._inputs.arguments import listing
from gmmsslm._results.fitted import can_derive, feature_names
from gmmsslm._results.likelihood_fit import LikelihoodFit, sample_of
from gmmsslm._results.log_odds import reported_contrasts
from gmmsslm._results.report import Caution
from gmmsslm._warnings import FitError

# A message names at most this many columns.
_COLUMNS_NAMED = 12


def _has_no_ridge(fit: LikelihoodFit) -> bool:
    """Return whether this is a logistic fit without a ridge penalty."""
    return not fit.has_density and not fit.prior


def _margins(fit: LikelihoodFit) -> Margins:
    """Return the margins of a fit on its training rows."""
    return Margins(sample_of(fit, "This check"), fit.spec, fit.rule)


def _coefficients_by_column(fit: LikelihoodFit) -> list[Array]:
    """Return, for each feature, the contrasts (t, coefficients) that pick out its coefficients."""
    identity = np.eye(len(flatten(fit.rule, fit.spec)))
    blocks, _ = unflatten(identity, fit.rule, fit.spec)
    contrasts = []
    n_numeric = 0
    n_levels = 0
    for j in range(fit.p):
        if j in fit.levels:
            levels = slice(n_levels, n_levels + len(fit.levels[j]))
            is_own = blocks["level_effect"][..., levels].any(axis=(1, 2))
            n_levels = levels.stop
        else:
            is_own = blocks["slope"][..., n_numeric].any(axis=1)
            if "quadratic" in blocks:
                is_own |= blocks["quadratic"][..., n_numeric].any(axis=(1, 2))
            n_numeric += 1
        contrasts.append(identity[is_own])
    return contrasts


def refuse_collinear_columns(fit: LikelihoodFit) -> None:
    """Refuse a logistic fit without a ridge whose rows do not determine some coefficients."""
    if not _has_no_ridge(fit):
        return
    margins = _margins(fit)
    directions = margins.free_directions()
    if directions.size == 0:
        return
    names = []
    for name, contrasts in zip(feature_names(fit), _coefficients_by_column(fit), strict=True):
        if margins.changes(contrasts, directions).any():
            names.append(name)
    terms = "columns" if fit.spec.common else "columns, with their squares and products,"
    raise FitError(
        f"These {terms} are collinear or constant in the rows that the fit uses, so their "
        f"coefficients have no unique estimates: {listing(names, _COLUMNS_NAMED)}. A full set of "
        "0/1 columns for a factor has this effect, and so has a level without a labelled row. Drop "
        "one of the columns, or keep the ridge penalty, with prior=1."
    )


def separating_columns(fit: LikelihoodFit) -> list[int]:
    """Return the positions of features that together separate the classes, if there are any."""
    if not _has_no_ridge(fit) or not can_derive(fit, fit.derived.separating_columns):
        return []
    return fit.derived.separating_columns.get(lambda: _find_separating_columns(fit))


def _find_separating_columns(fit: LikelihoodFit) -> list[int]:
    """Leave out each feature in turn, and keep those without which less would be separated."""
    margins = _margins(fit)
    is_separated = margins.separated_pairs()
    if not is_separated.any():
        return []
    directions = margins.free_directions(is_separated)
    separated_margins = margins.matrix[is_separated] @ directions

    needed = []
    left_out = np.empty((0, directions.shape[1]))
    for j, contrasts in reversed(list(enumerate(_coefficients_by_column(fit)))):
        with_this_one = np.vstack([left_out, margins.changes(contrasts, directions)])
        if separates_without(separated_margins, with_this_one):
            left_out = with_this_one
        else:
            needed.append(j)
    return sorted(needed)


def unbounded_sides(fit: LikelihoodFit) -> Array:
    """Return whether each of the `reported_contrasts` is unbounded below and above: (t, 2)."""
    return fit.derived.unbounded_sides.get(lambda: _find_unbounded_sides(fit))


def _find_unbounded_sides(fit: LikelihoodFit) -> Array:
    """Compute `unbounded_sides` from the training rows."""
    margins = _margins(fit)
    is_separated = margins.separated_pairs()
    directions = margins.free_directions(is_separated)
    separated_margins = margins.matrix[is_separated] @ directions
    sides = []
    for change in margins.changes(reported_contrasts(fit), directions):
        below = can_increase(separated_margins, -change)
        above = can_increase(separated_margins, change)
        sides.append([below, above])
    return np.array(sides)


def unbounded_covariance(fit: LikelihoodFit) -> Array:
    """Return a huge covariance of the coefficients in the directions that separation frees.

    Separated rows have no residuals, so the sandwich estimator takes those directions to be known
    exactly. Adding this matrix corrects that, and changes the variance of no finite contrast.
    """
    margins = _margins(fit)
    directions = margins.coefficients.T @ margins.free_directions(margins.separated_pairs())
    xi_size = 0 if fit.estimated_xi is None else len(fit.estimated_xi)
    return np.pad(directions @ directions.T / LEAST_RIDGE, (0, xi_size))


def separation_caution(fit: LikelihoodFit) -> Caution | None:
    """Name the columns that separate the classes, if there are any."""
    names = [feature_names(fit)[j] for j in separating_columns(fit)]
    if not names:
        return None
    subject = "The column {} separates" if len(names) == 1 else "The columns {} separate"
    return Caution(
        f"{subject.format(listing(names, _COLUMNS_NAMED))} the classes in some or all rows, so the "
        "likelihood has no maximum and some coefficients are infinite.",
        "For those, coef gives arbitrary large values, and tidy gives one-sided profile intervals "
        "and likelihood-ratio tests. For finite estimates, keep the ridge penalty, with prior=1.",
    )
