"""The small numerical utilities that the R package exports."""

from __future__ import annotations

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import vector
from gmmsslm._inputs.labels import MOST_CLASSES, per_row, read_labels, recoded
from gmmsslm._inputs.tables import require_complete
from gmmsslm._results.parameters import numbered_classes
from gmmsslm._types import MissingCodes, Numbers, Values


def logsumexp(x: Numbers) -> float:
    """Compute log Σ_i exp(x_i) without overflow.

    Parameters
    ----------
    x : array
        A vector of logarithms. It may hold infinite values, but not NaN.

    Returns
    -------
    float
        The logarithm of the sum. It is −∞ if every x_i is −∞.

    See Also
    --------
    normalise_logprob : Turn logarithms into probabilities.

    Examples
    --------
    >>> round(gm.logsumexp([1000, 1000]), 4)
    1000.6931

    The result is 1000 + log 2, although exp(1000) is too large for a floating-point number.
    """
    values = vector("x", x, finite=False)
    return float(np.logaddexp.reduce(values))


def normalise_logprob(x: Numbers) -> pd.Series | Array:
    """Turn unnormalised log probabilities into probabilities, without overflow.

    This is the softmax function, exp(x_i) / Σ_h exp(x_h).

    Parameters
    ----------
    x : array
        A vector of logarithms. It may hold −∞, but its largest value must be finite.

    Returns
    -------
    Series or array
        Probabilities that sum to 1. The result is a Series if ``x`` is one.

    See Also
    --------
    logsumexp : The logarithm of the denominator.

    Examples
    --------
    >>> gm.normalise_logprob([-1000, -1000])
    array([0.5, 0.5])

    Equal logarithms give equal probabilities, although exp(−1000) would be rounded to 0.
    """
    values = vector("x", x, finite=False)
    largest = values.max(initial=-np.inf)
    if not np.isfinite(largest):
        raise ValueError("The largest value of x must be finite to normalise it.")
    probabilities = np.exp(values - largest)
    probabilities /= probabilities.sum()
    if isinstance(x, pd.Series):
        return pd.Series(probabilities, index=x.index, name=x.name)
    return probabilities


def makelabelmatrix(clust: Values, *, na_values: MissingCodes = None) -> pd.DataFrame | Array:
    """Convert class labels to a matrix of indicators.

    Each row of the matrix has 1 in the column of its class, and 0 elsewhere. If the labels are
    class numbers 1, 2, …, there is a column for every number up to the largest, as in R. Otherwise
    there is a column for each distinct label.

    Parameters
    ----------
    clust : (n,) labels
        The class of every row. No label may be missing.
    na_values : scalar or list, optional
        Further codes that stand for a missing label, such as -1 or "unknown".

    Returns
    -------
    DataFrame or (n, g) array
        The indicators. If ``clust`` is a Series, this is a DataFrame whose columns are the classes.

    See Also
    --------
    rmix : Simulate rows, with this matrix as ``Z``.

    Examples
    --------
    >>> gm.makelabelmatrix([1, 3]).tolist()
    [[1, 0, 0], [0, 0, 1]]

    No row belongs to class 2, so its column holds only zeros.
    """
    labels = read_labels(per_row(clust, None, "clust"), "clust", na_values)
    require_complete(labels, "clust")
    names = labels.classes.tolist()
    if names and all(_is_class_number(name) for name in names):
        labels = recoded(labels, numbered_classes(max(names)), "clust")
    indicators = np.eye(len(labels.classes), dtype=int)[labels.codes]
    if isinstance(clust, pd.Series):
        return pd.DataFrame(indicators, index=clust.index, columns=labels.classes)
    return indicators


def _is_class_number(label: object) -> bool:
    """Return whether a label can be one of R's classes 1, …, g. The label True cannot."""
    return type(label) is int and 1 <= label <= MOST_CLASSES
