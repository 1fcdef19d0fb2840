"""Principal component analysis, for reducing the number of features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import whole_number
from gmmsslm._inputs.features import as_table, match_columns, read_features
from gmmsslm._inputs.input_warnings import warn_of_doubtful_columns
from gmmsslm._record import Record, as_html, as_text, number_text
from gmmsslm._types import ForeignTable, Table
from gmmsslm.datasets._dataset import MAX_PRINTED_ROWS, count_of


@dataclass(frozen=True, eq=False, repr=False)
class PCA(Record):
    """The principal components that `pca` found.

    Attributes
    ----------
    loadings : pandas.DataFrame
        One row for each feature and one column for each component that was kept. Each column has
        length 1, and its entry of largest absolute value is positive.
    scree : pandas.Series
        The variance (with divisor n − 1) of every component, whether or not it was kept. The
        index starts at 1.
    center : pandas.Series
        The mean of each feature, which `transform` subtracts.
    scale : pandas.Series
        The number by which `transform` divides each centred feature. It is the standard deviation
        if `pca` was called with ``scale=True`` and the feature is not constant, and 1 otherwise.
    """

    loadings: pd.DataFrame
    scree: pd.Series
    center: pd.Series
    scale: pd.Series

    @overload
    def transform(self, newdat: Array | Sequence[ArrayLike]) -> Array: ...

    @overload
    def transform(
        self, newdat: pd.DataFrame | pd.Series | Mapping[Any, ArrayLike] | ForeignTable
    ) -> pd.DataFrame: ...

    def transform(self, newdat: Table) -> pd.DataFrame | Array:
        """Compute the principal component scores, ``((newdat − center) / scale) @ loadings``.

        Parameters
        ----------
        newdat : pandas.DataFrame or array
            Rows with the features that `pca` was given. The columns of a DataFrame are matched by
            name, and those of an array by position.

        Returns
        -------
        pandas.DataFrame or numpy.ndarray
            One column of scores for each component. A DataFrame gives a DataFrame with the same
            index and the columns ``PC1``, ``PC2`` and so on. An array gives an array.
        """
        names = self.loadings.index
        p = len(names)
        table = as_table(newdat, "newdat", p)
        table = match_columns(table, names, p, "newdat")
        features = read_features(table, "newdat", wide=True)
        centred = features.rows.T - self.center.to_numpy()  # (n, p)
        scores = (centred / self.scale.to_numpy()) @ self.loadings.to_numpy()
        return features.by_row(scores, columns=self.loadings.columns)

    def __repr__(self) -> str:
        """Show how much of the variance the components explain."""
        table = self._variance_table().to_string(
            float_format=number_text, max_rows=MAX_PRINTED_ROWS
        )
        return as_text(self._description(), table, [])

    def _repr_html_(self) -> str:
        """Show the same summary in a notebook."""
        return as_html(self._description(), self._variance_table(), [])

    def _description(self) -> list[str]:
        """Return the sentences that stand above the table of variances."""
        p, n_components = self.loadings.shape
        explained = self.scree.iloc[:n_components].sum() / self.scree.sum()
        features = count_of(p, "feature")
        components = count_of(n_components, "component")
        return [f"PCA of {features} keeps {components}, with {explained:.1%} of the variance."]

    def _variance_table(self) -> pd.DataFrame:
        """Tabulate the variance of each kept component, and its proportion of the total."""
        components = self.loadings.columns
        variances = self.scree.to_numpy()[: len(components)]
        proportions = variances / self.scree.sum()
        columns = {
            "variance": variances,
            "proportion": proportions,
            "cumulative": proportions.cumsum(),
        }
        return pd.DataFrame(columns, index=components)


def pca(dat: Table, n_components: int, *, scale: bool = False) -> PCA:
    """Find the principal components, the directions in which the features vary most.

    Let X be the n×p matrix of centred (and optionally scaled) features, with singular value
    decomposition X = U D V'. The loadings are the first `n_components` columns of V, and the
    variance of component k is d_k² / (n − 1).

    Parameters
    ----------
    dat : pandas.DataFrame or array
        Numeric features, with one row for each observation.
    n_components : int
        The number of components to keep. It can be at most the rank of X.
    scale : bool, default False
        Whether to scale every feature to unit variance first. Do so if the features are measured
        in different units.

    Returns
    -------
    PCA
        Its method `transform` gives the scores of any rows, and `scree` holds the variances.

    See Also
    --------
    sparse_lda : Select features with the help of the class labels.
    gmmsslm.plot_scree : Plot the variances of the components.

    Examples
    --------
    >>> from gmmsslm.datasets import load_uci
    >>> dat = load_uci("wdbc").dat
    >>> components = pca(dat, 2, scale=True)
    >>> components
    PCA of 30 features keeps 2 components, with 63.2% of the variance.
    <BLANKLINE>
         variance  proportion  cumulative
    PC1     13.28      0.4427      0.4427
    PC2     5.691      0.1897      0.6324

    Two components hold almost two thirds of the variance of the 30 standardised features. These
    are the scores of the first two tumours:

    >>> components.transform(dat).head(2).round(2)
        PC1   PC2
    0  9.18  1.95
    1  2.39 -3.76
    """
    features = read_features(as_table(dat, "dat"), wide=True)
    values = features.rows.T  # (n, p)
    n = features.n
    if n < 2:
        raise ValueError(f"dat has shape {values.shape}, but pca needs at least two rows.")
    warn_of_doubtful_columns(features)

    # The computed mean of a constant column can have a rounding error. Subtracting it would leave
    # a column that is not exactly zero, which would raise the rank.
    is_constant = np.ptp(values, axis=0) == 0
    center = np.where(is_constant, values[0], values.mean(axis=0))
    divisor = np.where(scale & ~is_constant, values.std(axis=0, ddof=1), 1.0)

    _, singular_values, directions = np.linalg.svd((values - center) / divisor, full_matrices=False)
    singular_values = singular_values[: n - 1]  # Centring leaves a rank of at most n − 1.

    # This is the tolerance of numpy.linalg.matrix_rank.
    tolerance = singular_values[0] * max(values.shape) * np.finfo(float).eps
    rank = int(np.sum(singular_values > tolerance))
    n_components = whole_number(
        "n_components", n_components, 1, rank, "the number of directions in which dat varies"
    )

    # The sign of a component is arbitrary, so fix it by making the largest loading positive.
    directions = directions[:n_components]  # (n_components, p)
    largest = np.abs(directions).argmax(axis=1)
    signs = np.sign(directions[np.arange(n_components), largest])
    loadings = directions.T * signs  # (p, n_components)

    variances = singular_values**2 / (n - 1)
    component_numbers = pd.RangeIndex(1, len(variances) + 1, name="component")
    component_names = [f"PC{k}" for k in component_numbers[:n_components]]
    return PCA(
        loadings=pd.DataFrame(loadings, index=features.columns, columns=component_names),
        scree=pd.Series(variances, index=component_numbers, name="variance"),
        center=pd.Series(center, index=features.columns),
        scale=pd.Series(divisor, index=features.columns),
    )
