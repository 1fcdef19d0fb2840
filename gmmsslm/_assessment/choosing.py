"""``choose_rows``: choosing the rows whose true class is to be verified."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._inputs.arguments import choice, generator_of, listing, whole_number
from gmmsslm._results.fitted import Fitted, training_data, training_scores
from gmmsslm._results.paralist import as_fitted
from gmmsslm._types import Seed


def choose_rows(
    fit: Fitted,
    size: int,
    purpose: Literal["audit", "learn"] = "audit",
    *,
    labelled: int = 0,
    rng: Seed = 0,
) -> pd.Index | Array:
    """Choose training rows to verify: a random sample, or the least certain rows.

    A random verification sample (an audit) shows how accurate a classifier is. Choosing the rows
    that the classifier is least certain of is called active learning. Rows whose class was already
    given as ``late``, and rows of weight zero, are never chosen.

    Parameters
    ----------
    fit : fitted model
        Any fitted model that has its training rows. Their index may not repeat a value.
    size : int
        The number of unlabelled rows to choose.
    purpose : {"audit", "learn"}, default "audit"
        "audit" draws simple random samples without replacement. Their verified classes can be
        passed to ``assess(audit=...)``, and as ``late``. "learn" takes the rows whose largest
        posterior probability is smallest. These are not a random sample, so pass their verified
        classes only as ``late``.
    labelled : int, default 0
        The number of labelled rows to add to an audit. They show how often the labels are wrong.
    rng : int, numpy.random.Generator or None, default 0
        The seed or generator that draws the audit.

    Returns
    -------
    Index or array of int
        The index of the chosen rows or, if the features were an array, their positions from 0. An
        audit is in the order of the table. With "learn", the least certain row comes first.

    See Also
    --------
    assess, update

    Notes
    -----
    In the benchmarks on real data, "learn" improves a classifier no more than a random sample does.
    A random sample can also serve as an audit, so it is usually the better choice. `audit_sheet`
    draws one as a sheet for a colleague to fill in.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 1, 3, 5, 9, 8], ["a", "a", None, None, "b", "b", None], type="ign")
    >>> gm.choose_rows(fit, 1, "learn").tolist()
    [3]

    Of the three unlabelled rows, the one at position 3 lies between the classes, so its class is
    the least certain.
    """
    choice("purpose", purpose, ("audit", "learn"))
    fit = as_fitted(fit)
    study = training_data(fit, "choose_rows")
    index = study.features.index
    if index is not None and index.has_duplicates:
        raise ValueError(
            f"The index of dat has the row {listing(index[index.duplicated()].unique())} more than "
            "once, so it cannot say which rows were chosen. Fit again after "
            "reset_index(drop=True) on dat and its labels."
        )

    is_eligible = (study.counts > 0) & ~study.labels.verified
    has_label = study.labels.codes >= 0
    unlabelled_rows = np.flatnonzero(is_eligible & ~has_label)
    labelled_rows = np.flatnonzero(is_eligible & has_label)
    labelled = whole_number(
        "labelled", labelled, 0, len(labelled_rows), "the number of labelled rows"
    )
    smallest_size = 0 if labelled else 1
    size = whole_number(
        "size", size, smallest_size, len(unlabelled_rows), "the number of unlabelled rows"
    )

    if purpose == "audit":
        generator = generator_of(rng)
        unlabelled_sample = generator.choice(unlabelled_rows, size, replace=False)
        labelled_sample = generator.choice(labelled_rows, labelled, replace=False)
        chosen = np.sort([*unlabelled_sample, *labelled_sample])
    elif labelled:
        raise ValueError(
            "labelled is only for an audit, but purpose is 'learn'. Leave it out, or leave out "
            "purpose."
        )
    else:
        chosen = _least_certain(fit, unlabelled_rows, size)

    return chosen if index is None else index[chosen]


def _least_certain(fit: Fitted, positions: Array, size: int) -> Array:
    """Of the training rows at these positions, return the ``size`` with the smallest max_k τ_k."""
    scores = training_scores(fit)[:, positions]
    _, _, log_tau = posterior(scores)
    order = np.argsort(log_tau.max(axis=0), kind="stable")
    return positions[order[:size]]
