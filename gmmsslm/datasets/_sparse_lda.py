"""Feature selection by sparse linear discriminant analysis.

This module reads the input and names the results. The algorithm is in ``_optimal_scoring.py``.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import number, whole_number
from gmmsslm._inputs.features import as_table, match_columns
from gmmsslm._inputs.tables import read_training
from gmmsslm._record import Record, as_html, as_text, number_text
from gmmsslm._types import ForeignTable, LabelColumn, MissingCodes, Table
from gmmsslm._warnings import FitError
from gmmsslm.datasets._dataset import MAX_PRINTED_ROWS, count_of
from gmmsslm.datasets._optimal_scoring import sparse_directions


@dataclass(frozen=True, eq=False, repr=False)
class SparseLDA(Record):
    """The features that `sparse_lda` selected, and the discriminant directions that use them.

    Attributes
    ----------
    features : pandas.Index
        The selected columns, in the order that they have in the fitted table. The columns of an
        array are named by their positions, from 0.
    coefficients : pandas.DataFrame
        One row for each column of the fitted table, and one column for each discriminant
        direction (``LD1``, ``LD2`` and so on). The coefficients apply to features that are scaled
        to unit variance. They are zero except in the rows of `features`.
    scores : pandas.DataFrame
        The optimal score of each class (row) in each direction (column). Over the labelled rows,
        the scores of a direction have mean 0 and mean square 1.
    """

    features: pd.Index
    coefficients: pd.DataFrame
    scores: pd.DataFrame

    @overload
    def transform(self, newdat: Array | Sequence[ArrayLike]) -> Array: ...

    @overload
    def transform(
        self, newdat: pd.DataFrame | pd.Series | Mapping[Any, ArrayLike] | ForeignTable
    ) -> pd.DataFrame: ...

    def transform(self, newdat: Table) -> pd.DataFrame | Array:
        """Keep only the selected columns of a table.

        Parameters
        ----------
        newdat : pandas.DataFrame or array
            The columns of a DataFrame are matched by name. Those of an array are matched by
            position, so an array must have all the columns of the fitted table.

        Returns
        -------
        pandas.DataFrame or numpy.ndarray
            The selected columns with their values unchanged; these are not discriminant scores.
            A DataFrame gives a DataFrame with the same index, and an array gives an array.
        """
        fitted_columns = self.coefficients.index
        p = len(fitted_columns)
        table = as_table(newdat, "newdat", p)
        table = match_columns(table, self.features, p, "newdat")
        if isinstance(table, pd.DataFrame):
            return table
        return table[:, fitted_columns.isin(self.features)]

    def __repr__(self) -> str:
        """Show the selected features and their coefficients."""
        table = self._selected_coefficients().to_string(
            float_format=number_text, max_rows=MAX_PRINTED_ROWS, line_width=80
        )
        return as_text(self._description(), table, [])

    def _repr_html_(self) -> str:
        """Show the same summary in a notebook."""
        return as_html(self._description(), self._selected_coefficients(), [])

    def _description(self) -> list[str]:
        """Return the sentences that stand above the table of coefficients."""
        features = count_of(len(self.coefficients), "feature")
        return [
            f"Sparse LDA selected {len(self.features)} of {features}.",
            "The table gives the coefficients of the standardised features.",
        ]

    def _selected_coefficients(self) -> pd.DataFrame:
        """Return the rows of `coefficients` that belong to the selected features."""
        return self.coefficients[self.coefficients.index.isin(self.features)]


def sparse_lda(
    dat: Table,
    labels: LabelColumn,
    n_features: int,
    *,
    ridge: float = 1e-6,
    na_values: MissingCodes | None = None,
) -> SparseLDA:
    """Select the features that best separate the classes.

    This is the sparse discriminant analysis of Clemmensen, Hastie, Witten and Ersbøll (2011).
    With g classes there are up to g − 1 discriminant directions. Each direction gives every
    class a numerical score, and regresses those scores on the standardised features with an
    elastic-net penalty. The scores and the coefficients are optimised together.

    The `n_features` features are divided as evenly as possible among the directions. Each
    direction lowers its lasso penalty until the required number of new features has entered.

    Parameters
    ----------
    dat : pandas.DataFrame or array
        Numeric features, with one row for each observation. Their units do not matter. A
        constant column is never selected, and neither is more than one copy of a column.
    labels : array-like or str
        A class label for each row, or the name of the column of `dat` that holds the labels.
        Unlabelled rows are ignored.
    n_features : int
        The exact number of features to select.
    ridge : float, default 1e-6
        The ridge penalty, a positive number that is added to the diagonal of the features'
        correlation matrix. A larger value lets correlated features enter together.
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused". By default there are none.

    Returns
    -------
    SparseLDA
        Its method `transform` keeps the selected columns of any table.

    Raises
    ------
    FitError
        If the labelled rows have fewer than two classes, or if fewer than `n_features` features
        help to separate the classes.

    See Also
    --------
    pca : Reduce the number of features without using the labels.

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

    Of the 30 measurements, these two were selected to separate benign from malignant tumours.
    """
    ridge = number("ridge", ridge, 0)
    study = read_training(dat, labels, name="labels", wide=True, na_values=na_values)
    classes = study.labels.classes
    if len(classes) < 2:
        raise FitError(
            f"labels has {len(classes)} classes, but sparse_lda needs labelled rows of at least "
            "two. Label rows of more classes."
        )

    is_labelled = study.labels.codes >= 0
    codes = study.labels.codes[is_labelled]
    labelled_rows = study.features.rows.T[is_labelled]  # (n, p)
    n = len(labelled_rows)
    varies = np.ptp(labelled_rows, axis=0) > 0
    n_features = whole_number(
        "n_features", n_features, 1, varies.sum(), "the number of columns that vary"
    )

    standardised = _unit_length_columns(labelled_rows, varies)
    beta, theta = sparse_directions(standardised, codes, n_features, ridge)  # (p, q) and (g, q)
    is_selected = beta.any(axis=1)
    if is_selected.sum() != n_features:
        raise FitError(
            f"Only {is_selected.sum()} features help to separate the classes of the {n} labelled "
            "rows. The other features repeat them or add nothing. "
            f"Lower n_features from {n_features}, or raise ridge."
        )

    # Multiplying both the features and the scores by √n turns unit length into unit variance,
    # and leaves the coefficients as they are.
    direction_names = [f"LD{k + 1}" for k in range(beta.shape[1])]
    coefficients = pd.DataFrame(beta, index=study.features.columns, columns=direction_names)
    scores = pd.DataFrame(theta * np.sqrt(n), index=classes, columns=direction_names)
    return SparseLDA(
        features=coefficients.index[is_selected], coefficients=coefficients, scores=scores
    )


def _unit_length_columns(rows: Array, varies: Array) -> Array:
    """Centre the columns of `rows` (n, p), and scale them to length 1.

    A constant column, for which `varies` is false, becomes exactly zero.
    """
    centred = rows - rows.mean(axis=0)
    # einsum and the division in place avoid further copies of a table that may be very wide.
    lengths = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    centred /= np.where(varies, lengths, np.inf)
    return centred
