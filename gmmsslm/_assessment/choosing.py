"""``choose_rows``: which unlabelled rows to send for their true class."""

from typing import Any

import numpy as np

from gmmsslm._core.posterior import posterior
from gmmsslm._inputs.arguments import choice, whole
from gmmsslm._results.fitted import training_data, training_scores
from gmmsslm._results.paralist import as_fitted
from gmmsslm._types import Seed


def choose_rows(
    fit: Any, size: int, purpose: str = "audit", *, labelled: int = 0, rng: Seed = 0
) -> Any:
    """Choose training rows whose true class is worth finding out.

    Parameters
    ----------
    fit : any fitted model
    size : int
        How many unlabelled rows. Those whose class came late are not chosen again.
    purpose : {"audit", "learn"}
        "audit" draws simple random samples, for ``assess(audit=...)`` and for ``late``. "learn"
        takes the rows of which the fit is least sure, for ``late``; they are no random sample.
    labelled : int
        How many labelled rows to add to an audit. They show how often the labels are wrong.
    rng : seed or Generator
        Draws the audit.

    Returns
    -------
    Index
        The rows' index, or for an array their positions from 0.

    See Also
    --------
    assess, update

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 1, 3, 5, 9, 8], ["a", "a", None, None, "b", "b", None], type="ign")
    >>> gm.choose_rows(fit, 1, "learn").tolist()
    [3]
    """
    choice("purpose", purpose, ("audit", "learn"))
    fit = as_fitted(fit)
    data = training_data(fit, "choose_rows")
    is_open, has_label = (data.counts > 0) & ~data.labels.verified, data.labels.codes >= 0
    rows, others = np.flatnonzero(is_open & ~has_label), np.flatnonzero(is_open & has_label)
    labelled = whole("labelled", labelled, 0, len(others), "the number of labelled rows")
    size = whole("size", size, 0 if labelled else 1, len(rows), "the number of unlabelled rows")
    if purpose == "audit":
        draw = np.random.default_rng(rng).choice
        chosen = np.sort([*draw(rows, size, replace=False), *draw(others, labelled, replace=False)])
    elif labelled:
        raise ValueError("labelled is for an audit. Leave it out, or leave out purpose.")
    else:
        confidence = posterior(training_scores(fit)[:, rows])[2].max(0)
        chosen = rows[np.argsort(confidence, kind="stable")[:size]]
    return chosen if data.features.index is None else data.features.index[chosen]
