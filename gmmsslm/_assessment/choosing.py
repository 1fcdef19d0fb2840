"""``choose_rows``: which unlabelled rows to send for their true class."""

from typing import Any

import numpy as np

from gmmsslm._core.posterior import posterior
from gmmsslm._inputs.arguments import Seed, choice, whole
from gmmsslm._results.fitted import training_data, training_scores
from gmmsslm._results.given import as_fitted


def choose_rows(fit: Any, size: int, purpose: str = "audit", *, rng: Seed = 0) -> Any:
    """Choose unlabelled training rows whose true class is worth finding out.

    Parameters
    ----------
    fit : any fitted model
    size : int
    purpose : {"audit", "learn"}
        "audit" draws a simple random sample, for ``assess(audit=...)``. "learn" takes the rows of
        which the fit is least sure, for ``gmmsslm(late=...)``; they are no sample for an audit.
    rng : seed or Generator
        Draws the audit.

    Returns
    -------
    Index
        The rows' index, or for an array their positions from 0.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 1, 3, 5, 9, 8], ["a", "a", None, None, "b", "b", None], type="ign")
    >>> gm.choose_rows(fit, 1, "learn").tolist()
    [3]
    """
    choice("purpose", purpose, ("audit", "learn"))
    fit = as_fitted(fit)
    data = training_data(fit, "choose_rows")
    rows = np.flatnonzero((data.labels.codes < 0) & (data.counts > 0))
    size = whole("size", size, 1, len(rows), "the number of unlabelled rows")
    if purpose == "audit":
        chosen = np.sort(np.random.default_rng(rng).choice(rows, size, replace=False))
    else:
        confidence = posterior(training_scores(fit)[:, rows])[2].max(0)
        chosen = rows[np.argsort(confidence, kind="stable")[:size]]
    return chosen if data.features.index is None else data.features.index[chosen]
