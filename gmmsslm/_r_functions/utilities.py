"""The small helpers that the R package exports."""

from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import vector
from gmmsslm._inputs.labels import MOST_CLASSES, per_row, read_labels, recoded
from gmmsslm._inputs.tables import require_complete
from gmmsslm._results.parameters import numbered_classes


def logsumexp(x: Any) -> float:
    """log Σ exp x_i of a vector, safe from overflow; −∞ if every x_i is.

    Parameters
    ----------
    x : array
        Logarithms.

    Returns
    -------
    float

    Examples
    --------
    >>> round(gm.logsumexp([1000, 1000]), 4)
    1000.6931
    """
    return float(np.logaddexp.reduce(vector("x", x, finite=False)))


def normalise_logprob(x: Any) -> Any:
    """exp x_i / Σ exp x_h of a vector, safe from overflow.

    Parameters
    ----------
    x : array
        Logarithms.

    Returns
    -------
    Series or array
        Shares that sum to one.

    Examples
    --------
    >>> gm.normalise_logprob([-1000, -1000])
    array([0.5, 0.5])
    """
    values = vector("x", x, finite=False)
    top = values.max(initial=-np.inf)
    if not np.isfinite(top):
        raise ValueError("The largest value of x must be finite to normalise it.")
    shares = np.exp(values - top)
    shares /= shares.sum()
    return pd.Series(shares, x.index, name=x.name) if isinstance(x, pd.Series) else shares


def makelabelmatrix(clust: Any, *, na_values: Any = None) -> Any:
    """The indicator matrix of labels: a column for each of 1..max(clust), or for each label.

    Parameters
    ----------
    clust : labels
        With none missing.
    na_values : a value or a list, optional
        Further codes for a missing label.

    Returns
    -------
    DataFrame or (n, g) array

    Examples
    --------
    >>> gm.makelabelmatrix([1, 3]).tolist()
    [[1, 0, 0], [0, 0, 1]]
    """
    labels = read_labels(per_row(clust, None, "clust"), "clust", na_values)
    require_complete(labels, "clust")
    found = labels.classes.tolist()
    if found and all(type(label) is int and 1 <= label <= MOST_CLASSES for label in found):
        labels = recoded(labels, numbered_classes(max(found)), "clust")
    matrix = np.eye(len(labels.classes), dtype=int)[labels.codes]
    if isinstance(clust, pd.Series):
        return pd.DataFrame(matrix, clust.index, labels.classes)
    return matrix
