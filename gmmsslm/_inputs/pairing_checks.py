"""Whether votes belong to the rows that they were paired with, by how the features predict them."""

import numpy as np
import pandas as pd
from scipy.special import chdtri

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.factors import UNREAD
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.votes import SHIFTED
from gmmsslm._warnings import warn

_FEWEST_VOTED = 30
_LEVEL = 0.01


def check_votes_belong(study: Study) -> None:
    voted = np.flatnonzero(~study.labels.unlabelled & (study.labels.codes < 0))
    if len(voted) < _FEWEST_VOTED or study.features.columns is UNREAD:
        return
    terms, shares = _terms(study.features), study.labels.targets[:, voted]
    # Under no association, the largest of these chi-squared statistics rarely passes this bound.
    bound = chdtri(1, _LEVEL / (len(terms) * study.g))
    own = _association(terms[:, voted], shares)

    index = pd.RangeIndex(study.n) if study.features.index is None else study.features.index
    for shift in (-1, 1) if pd.api.types.is_integer_dtype(index.dtype) and index.is_unique else ():
        others = index.get_indexer(index[voted] + shift)
        found = _association(terms[:, others[others >= 0]], shares[:, others >= 0])
        if found > max(2 * own, own + bound, 1.5 * bound):
            raise ValueError(
                f"The votes fit the neighbouring rows far better than their own. {SHIFTED}"
            )
    if own < bound:
        warn(
            "The features predict the votes no better than chance. Check that the rows of votes "
            "are those of dat, under the same index."
        )


def _terms(features: Features) -> Array:
    """Each column's ranks, and their squares for classes that differ in spread: (2p, n)."""
    ranks = pd.DataFrame(features.rows.T).rank(pct=True).fillna(0.5).to_numpy().T - 0.5
    return np.vstack([ranks, ranks**2])


def _association(terms: Array, shares: Array) -> float:
    """The largest n·r² between a term and a class's share of the votes."""
    if not terms.size:
        return 0.0
    left, right = (x - x.mean(1, keepdims=True) for x in (terms, shares))
    sizes = np.outer((left**2).sum(1), (right**2).sum(1))
    return float(terms.shape[1] * ((left @ right.T) ** 2 / np.maximum(sizes, 1e-12)).max())
