"""Checking that votes were paired with the right rows, by how well the features predict them.

Nothing here is exact evidence, so every finding is a warning. The checks and their thresholds are
this package's own heuristics.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import chdtri

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.factors import UNREAD
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.study import Study
from gmmsslm._warnings import warn

_FEWEST_ROWS_WITH_VOTES = 30
_SIGNIFICANCE_LEVEL = 0.01
_TINY = 1e-12  # avoids dividing by zero
# A few rows can miss a real association. So its absence is reported only if the largest correlation
# is below this value by two standard errors. Rows outside the commonest class carry most of the
# information, so the sample size is taken as at most this multiple of their number.
_CLEAR_CORRELATION = 0.4
_ROWS_PER_MINORITY_ROW = 3

# A stretch begins and ends at one of this many equally spaced cuts.
_CUTS = 41
# The regression that predicts the votes has at most this many terms, with this many rows for each.
_MOST_TERMS = 20
_ROWS_PER_TERM = 20
# A stretch is reported if its slope is below that of the other rows by this many standard errors,
# which allows for the number of stretches, and is at most this fraction of that slope.
_CRITICAL_Z = 4
_MOST_RELATIVE_SLOPE = 0.3
# The last rows are reported if they fit their neighbours better by this many standard errors.
_CRITICAL_Z_OF_SHIFT = 3.3
# Rows count as sorted by their votes if those of neighbouring rows have this correlation.
_SORTED_CORRELATION = 0.35

_IF_INTENDED = "If the rows are paired correctly, nothing needs to change."


def check_votes_belong(study: Study) -> None:
    """Warn if the votes seem shifted by one row, or if the features do not predict them.

    If there is no association, each statistic n·r² is approximately χ² on 1 degree of freedom.
    Their maximum is compared with a Bonferroni-corrected critical value.
    """
    votes = study.labels.require_votes()
    voted = np.flatnonzero(votes.has_vote)
    if len(voted) < _FEWEST_ROWS_WITH_VOTES or study.features.columns is UNREAD or study.g < 2:
        return
    index = pd.RangeIndex(study.n) if study.features.index is None else study.features.index
    is_numbered = pd.api.types.is_integer_dtype(index.dtype) and index.is_unique
    if is_numbered:
        voted = voted[index[voted].argsort()]  # A deleted line shifts the rows in this order.

    terms = _rank_terms(study.features)  # (2p, n)
    tallies = votes.tallies()[:, voted]
    proportions = tallies / tallies.sum(axis=0)  # (g, rows with votes)
    critical_value = chdtri(1, _SIGNIFICANCE_LEVEL / (len(terms) * study.g))
    statistic = _largest_association(terms[:, voted], proportions)

    far_better = max(2 * statistic, statistic + critical_value, 2 * critical_value)
    for shift in (-1, 1) if is_numbered else ():
        neighbours = index.get_indexer(index[voted] + shift)
        exists = neighbours >= 0
        if _largest_association(terms[:, neighbours[exists]], proportions[:, exists]) > far_better:
            warn(
                "The votes fit the neighbouring rows far better than their own. The index of votes "
                "may be shifted by one, as when a line was deleted, or when one table counts from "
                f"0 and the other from 1. Give votes and dat the same index. {_IF_INTENDED}"
            )
            return

    stretch = _doubtful_stretch(terms[:, voted], proportions)
    n_minority = (proportions[proportions.sum(axis=1).argmax()] < 0.5).sum()
    effective_n = np.clip(_ROWS_PER_MINORITY_ROW * n_minority, 1, len(voted))
    largest_correlation = (np.sqrt(statistic) + 2) / np.sqrt(effective_n)
    if stretch is not None:
        first, last = index[voted[stretch]][[0, -1]]
        warn(
            f"From about row {listing([first])} to row {listing([last])}, the features predict the "
            "votes no better than chance, although they do in the other rows. Check that no line "
            f"of votes or dat was deleted or moved before its index was reset. {_IF_INTENDED}"
        )
    elif statistic < critical_value and largest_correlation < _CLEAR_CORRELATION:
        warn(
            "The features predict the votes no better than chance. Check that the rows of votes "
            f"are those of dat, under the same index. {_IF_INTENDED}"
        )


def _doubtful_stretch(terms: Array, proportions: Array) -> slice | None:
    """Find consecutive rows whose votes seem to belong to other rows, unless they are sorted."""
    observed = proportions - proportions.mean(axis=1, keepdims=True)  # (g, n)
    predicted = _predict_votes(terms, observed)
    n = observed.shape[1]
    if not (_is_mixed(observed, 0, n) and _is_mixed(predicted, 0, n)):
        return None
    return _shifted_end(observed, predicted) or _stretch_at_chance(observed, predicted)


def _shifted_end(observed: Array, predicted: Array) -> slice | None:
    """Find last rows whose votes fit the next row, or the previous one, better than their own.

    Row i gains d_i = y_i'(u_neighbour − u_i), in the notation of `_stretch_at_chance`. For the rows
    from each start to the end, the statistic is Σ d_i / √(Σ d_i²).
    """
    for shift in (-1, 1):
        gains = (observed * (np.roll(predicted, shift, axis=1) - predicted)).sum(axis=0)
        from_end = gains[::-1]
        z = from_end.cumsum() / np.sqrt((from_end**2).cumsum() + _TINY)
        if z.max() > _CRITICAL_Z_OF_SHIFT:
            return slice(len(gains) - 1 - z.argmax(), len(gains))
    return None


def _stretch_at_chance(observed: Array, predicted: Array) -> slice | None:
    """Find consecutive rows in which the votes are unrelated to the features, unlike in the others.

    With y_i the centred proportions of row i and u_i their prediction, the slope of y on u in a set
    of rows is Σ u_i'y_i / Σ u_i'u_i. It is 1 over all rows, and about 0 where the votes belong to
    other rows. Its variance is about s² / Σ u_i'u_i, with s² estimated from all rows.
    """
    n = observed.shape[1]
    products = (predicted * observed).sum(axis=0)
    squares = (predicted**2).sum(axis=0)
    variance = (products**2).sum() / max(squares.sum(), _TINY)  # s²
    product_sums = np.append(0, products.cumsum())
    square_sums = np.append(0, squares.cumsum())

    stretch = None
    largest_z = float(_CRITICAL_Z)
    for start, stop in combinations(np.linspace(0, n, _CUTS).astype(int), 2):
        inside = square_sums[stop] - square_sums[start]
        outside = square_sums[-1] - inside
        n_in_smaller_part = min(stop - start, n - (stop - start))
        if min(inside, outside) < _TINY or n_in_smaller_part < _FEWEST_ROWS_WITH_VOTES:
            continue
        product_inside = product_sums[stop] - product_sums[start]
        slope = product_inside / inside
        other_slope = (product_sums[-1] - product_inside) / outside
        z = (other_slope - slope) / np.sqrt(variance / inside + variance / outside + _TINY)
        is_at_chance = slope < _MOST_RELATIVE_SLOPE * other_slope
        if z > largest_z and is_at_chance and _is_mixed(observed, start, stop):
            stretch = slice(start, stop)
            largest_z = z
    return stretch


def _predict_votes(terms: Array, observed: Array) -> Array:
    """Regress the centred proportions (g, n) on the terms that are most related to them."""
    centred_terms = terms - terms.mean(axis=1, keepdims=True)
    sums_of_squares = np.maximum((centred_terms**2).sum(axis=1), _TINY)
    explained = ((centred_terms @ observed.T) ** 2).sum(axis=1) / sums_of_squares
    n_terms = min(_MOST_TERMS, terms.shape[1] // _ROWS_PER_TERM)
    design = centred_terms[np.argsort(-explained)[:n_terms]].T  # (n, terms)
    coefficients, *_ = np.linalg.lstsq(design, observed.T, rcond=None)
    return (design @ coefficients).T


def _is_mixed(values: Array, start: int, stop: int) -> bool:
    """Return whether neighbouring rows of a stretch differ in centred values (g, n) as if unsorted.

    In sorted rows, a stretch can hold one class or only hard cases, and then shows no association.
    The mean squared difference of neighbours is 2 (1 − their correlation) times the variance.
    """
    squared_steps = (np.diff(values[:, start:stop]) ** 2).mean()
    return bool(squared_steps > 2 * (1 - _SORTED_CORRELATION) * (values**2).mean())


def _rank_terms(features: Features) -> Array:
    """Return each column's centred ranks, and their squares to detect unequal spread, (2p, n)."""
    percentiles = pd.DataFrame(features.rows.T).rank(pct=True).fillna(0.5)
    ranks = percentiles.to_numpy().T - 0.5
    return np.vstack([ranks, ranks**2])


def _largest_association(terms: Array, proportions: Array) -> float:
    """Return the largest n·r², where r correlates a term with a class's proportion of the votes."""
    if not terms.size:
        return 0.0
    n = terms.shape[1]
    centred_terms = terms - terms.mean(axis=1, keepdims=True)
    centred_proportions = proportions - proportions.mean(axis=1, keepdims=True)
    cross_products = centred_terms @ centred_proportions.T  # (2p, g)
    sums_of_squares = np.outer((centred_terms**2).sum(axis=1), (centred_proportions**2).sum(axis=1))
    r_squared = cross_products**2 / np.maximum(sums_of_squares, _TINY)
    return float(n * r_squared.max())
