"""Principal components."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import whole
from gmmsslm._inputs.features import as_table, match_columns, read_features
from gmmsslm._inputs.input_warnings import warn_of_doubtful_columns
from gmmsslm._record import Record


@dataclass(frozen=True, eq=False, repr=False)
class PCA(Record):
    """The result of `pca`.

    Attributes
    ----------
    loadings : pandas.DataFrame
        A row per feature and a unit column per kept component, whose largest entry is positive.
    scree : pandas.Series
        The variance (divisor n − 1) along every component, kept or not, indexed from 1.
    center, scale : pandas.Series
        What each feature is reduced and then divided by.
    """

    loadings: pd.DataFrame
    scree: pd.Series
    center: pd.Series
    scale: pd.Series

    def transform(self, newdat: Any) -> Any:
        """The scores ``PC1``, ``PC2``, ... of `newdat`, whose columns are matched by name.

        A DataFrame keeps its index. An array is matched by position and gives an array.
        """
        names = self.loadings.index
        table = match_columns(as_table(newdat, "newdat", len(names)), names, len(names), "newdat")
        features = read_features(table, "newdat", wide=True)
        centred = features.rows.T - self.center.to_numpy()
        scores = (centred / self.scale.to_numpy()) @ self.loadings.to_numpy()
        return features.by_row(scores, columns=self.loadings.columns)

    def __repr__(self) -> str:
        features, kept = self.loadings.shape
        share = self.scree.iloc[:kept].sum() / self.scree.sum()
        return f"PCA: {kept} components of {features} features, {share:.1%} of the variance"


def pca(dat: Any, n_components: int, *, scale: bool = False) -> PCA:
    """Find the directions in which the features vary most.

    Parameters
    ----------
    dat : pandas.DataFrame or array
        Numeric features, a row per observation.
    n_components : int
        How many components to keep.
    scale : bool
        Give every feature unit variance first, as features in different units need.

    Returns
    -------
    PCA
        Its `transform` gives the scores of any rows, and `scree` the variances.

    Examples
    --------
    >>> from gmmsslm.datasets import load_uci
    >>> dat = load_uci("wdbc").dat
    >>> components = pca(dat, 2, scale=True)
    >>> components
    PCA: 2 components of 30 features, 63.2% of the variance
    >>> components.transform(dat).head(2).round(2)
        PC1   PC2
    0  9.18  1.95
    1  2.39 -3.76
    """
    features = read_features(as_table(dat, "dat"), wide=True)
    values = features.rows.T
    if features.n < 2:
        raise ValueError(f"dat has shape {values.shape}. Give two rows at least.")
    warn_of_doubtful_columns(features)
    constant = np.ptp(values, axis=0) == 0
    center = np.where(constant, values[0], values.mean(axis=0))  # a rounded mean would add a rank
    spread = np.where(scale & ~constant, values.std(axis=0, ddof=1), 1.0)
    _, singular, axes = np.linalg.svd((values - center) / spread, full_matrices=False)
    singular = singular[: len(values) - 1]
    rank = int(np.sum(singular > singular[0] * max(values.shape) * np.finfo(float).eps))
    why = "the number of directions in which dat varies"
    n_components = whole("n_components", n_components, 1, rank, why)
    axes = axes[:n_components]
    signs = np.sign(axes[np.arange(n_components), np.abs(axes).argmax(axis=1)])
    numbers = pd.RangeIndex(1, len(singular) + 1, name="component")
    return PCA(
        pd.DataFrame(axes.T * signs, features.columns, [f"PC{k}" for k in numbers[:n_components]]),
        pd.Series(singular**2 / (len(values) - 1), numbers, name="variance"),
        pd.Series(center, features.columns),
        pd.Series(spread, features.columns),
    )
