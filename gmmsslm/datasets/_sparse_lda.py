"""Feature selection by sparse linear discriminant analysis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import listing, number, whole
from gmmsslm._inputs.features import as_table, match_columns
from gmmsslm._inputs.tables import read_training
from gmmsslm._record import Record
from gmmsslm._warnings import FitError
from gmmsslm.datasets._optimal_scoring import sparse_directions


@dataclass(frozen=True, eq=False, repr=False)
class SparseLDA(Record):
    """The result of `sparse_lda`.

    Attributes
    ----------
    features : pandas.Index
        The selected columns, in the order of the fitted table.
    coefficients : pandas.DataFrame
        A row per fitted column and a column per discriminant direction, for features of unit
        variance. Only the rows of `features` are not zero.
    scores : pandas.DataFrame
        Each class's optimal score in each direction.
    """

    features: pd.Index
    coefficients: pd.DataFrame
    scores: pd.DataFrame

    def transform(self, newdat: Any) -> Any:
        """The selected columns of `newdat`, matched by name and unchanged.

        A DataFrame keeps its index. An array is matched by position and gives an array.
        """
        fitted = self.coefficients.index
        table = as_table(newdat, "newdat", len(fitted))
        table = match_columns(table, self.features, len(fitted), "newdat")
        return table if isinstance(table, pd.DataFrame) else table[:, fitted.isin(self.features)]

    def __repr__(self) -> str:
        return f"SparseLDA: {listing(self.features, 10, str)} of {len(self.coefficients)} features"


def sparse_lda(
    dat: Any, labels: Any, n_features: int, *, ridge: float = 1e-6, na_values: Any = None
) -> SparseLDA:
    """Select the features that best separate the classes.

    This is the sparse discriminant analysis of Clemmensen, Hastie, Witten and Ersbøll (2011).
    Each of up to g − 1 directions regresses optimal class scores on the standardised features,
    along the elastic-net path until its even share of `n_features` new features has entered.

    Parameters
    ----------
    dat : pandas.DataFrame or array
        Numeric features. Their units do not matter. A constant column is never selected, nor
        more than one copy of a column.
    labels : array-like or str
        A label per row, or the name of a column of `dat`. Unlabelled rows are ignored.
    n_features : int
        Exactly how many features to select.
    ridge : float
        Added to the diagonal of the features' correlation matrix. A larger one lets correlated
        features enter together.
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    SparseLDA
        Its `transform` keeps the selected columns of any table.

    References
    ----------
    Clemmensen, Hastie, Witten and Ersbøll (2011), Sparse discriminant analysis, Technometrics 53.

    Examples
    --------
    >>> from gmmsslm.datasets import load_uci
    >>> wdbc = load_uci("wdbc")
    >>> selection = sparse_lda(wdbc.dat, wdbc.zm, 2)
    >>> selection.transform(wdbc.dat).head(2)
       worst_perimeter  worst_concave_points
    0            184.6                0.2654
    1            158.8                0.1860
    """
    ridge = number("ridge", ridge, 0)
    features, (codes, classes), *_ = read_training(
        dat, labels, name="labels", wide=True, na_values=na_values
    )
    if len(classes) < 2:
        raise FitError(f"labels has {len(classes)} classes. Label rows of at least two.")
    x = features.rows.T[codes >= 0]
    varies = np.ptp(x, axis=0) > 0
    n_features = whole("n_features", n_features, 1, varies.sum(), "the number of columns that vary")
    beta, scores = sparse_directions(_unit_columns(x, varies), codes[codes >= 0], n_features, ridge)
    selected = beta.any(axis=1)
    if selected.sum() != n_features:
        raise FitError(
            f"Only {selected.sum()} features help to separate the {len(x)} labelled rows; the rest "
            f"repeat them or add nothing. Lower n_features from {n_features}, or raise ridge."
        )
    directions = [f"LD{k + 1}" for k in range(beta.shape[1])]
    coefficients = pd.DataFrame(beta, features.columns, directions)
    return SparseLDA(
        coefficients.index[selected],
        coefficients,
        pd.DataFrame(scores * np.sqrt(len(x)), classes, directions),
    )


def _unit_columns(x: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """Centred columns of unit length; a constant one becomes zero."""
    centred = x - x.mean(axis=0)
    centred /= np.where(varies, np.sqrt(np.einsum("ij,ij->j", centred, centred)), np.inf)
    return centred
