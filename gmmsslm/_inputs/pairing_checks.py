"""Checking that votes were paired with the right rows, by how well the features predict them.

The check is this package's own heuristic.
"""

import numpy as np
import pandas as pd
from scipy.special import chdtri

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.factors import UNREAD
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.votes import SHIFTED
from gmmsslm._warnings import warn

_FEWEST_ROWS_WITH_VOTES = 30
_SIGNIFICANCE_LEVEL = 0.01
_TINY = 1e-12  # avoids dividing by zero


def check_votes_belong(study: Study) -> None:
    """Refuse votes that seem shifted by one row, and warn if the features do not predict them.

    Only rows with votes and without a label are used. If there is no association, each statistic
    n·r² is approximately χ² on 1 degree of freedom. Their maximum is compared with a
    Bonferroni-corrected critical value.
    """
    voted = np.flatnonzero(~study.labels.unlabelled & (study.labels.codes < 0))
    if len(voted) < _FEWEST_ROWS_WITH_VOTES or study.features.columns is UNREAD:
        return
    terms = _rank_terms(study.features)  # (2p, n)
    proportions = study.labels.targets[:, voted]  # (g, rows with votes)
    n_tests = len(terms) * study.g
    critical_value = chdtri(1, _SIGNIFICANCE_LEVEL / n_tests)
    statistic = _largest_association(terms[:, voted], proportions)

    index = pd.RangeIndex(study.n) if study.features.index is None else study.features.index
    if pd.api.types.is_integer_dtype(index.dtype) and index.is_unique:
        far_better = max(2 * statistic, statistic + critical_value, 1.5 * critical_value)
        for shift in (-1, 1):
            neighbours = index.get_indexer(index[voted] + shift)
            exists = neighbours >= 0
            shifted = _largest_association(terms[:, neighbours[exists]], proportions[:, exists])
            if shifted > far_better:
                raise ValueError(
                    f"The votes fit the neighbouring rows far better than their own. {SHIFTED}"
                )
    if statistic < critical_value:
        warn(
            "The features predict the votes no better than chance. Check that the rows of votes "
            "are those of dat, under the same index."
        )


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
