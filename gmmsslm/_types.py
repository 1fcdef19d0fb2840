"""Names for the kinds of argument that public functions take.

Modules with public functions begin with ``from __future__ import annotations``, so that ``help``
shows these names instead of the unions behind them. The aliases that mention a result live beside
that result: ``Data`` in ``_inputs/reading.py``, ``Model`` in ``_results/paralist.py`` and
``MethodLike`` in ``_estimators/named.py``.
"""

import os
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

if sys.version_info >= (3, 11):
    from typing import Unpack as Unpack
elif TYPE_CHECKING:
    from typing_extensions import Unpack as Unpack
else:
    Unpack = None  # Python 3.10 lacks it, and annotations are never evaluated.


class ForeignTable(Protocol):
    """A table or a column of another library, such as polars or Arrow."""

    def to_pandas(self) -> Any: ...


class Splitter(Protocol):
    """A cross-validation splitter of scikit-learn, such as ``KFold``."""

    def get_n_splits(self, *arguments: Any) -> int: ...

    def split(self, *arguments: Any) -> Iterable[Any]: ...


# A table with one row for each observation.
Table: TypeAlias = pd.DataFrame | pd.Series | ArrayLike | Mapping[Any, Any] | ForeignTable
# One value for each row. A Series is aligned with the table by its index.
Values: TypeAlias = pd.Series | pd.Index | NDArray[Any] | Sequence[Any] | ForeignTable
# One value for each row, or the name of the column that holds those values.
Column: TypeAlias = Values | str
# A class label for each row, or the name of the column that holds the labels.
LabelColumn: TypeAlias = Values | str
# Class labels for all rows, or for some rows that are named by the table's index.
PartialLabels: TypeAlias = Values | str | Mapping[Any, Any]
# A code for a missing label, or a list of such codes.
MissingCodes: TypeAlias = Hashable | Sequence[Any]
# A number, a vector or a matrix.
Numbers: TypeAlias = ArrayLike | pd.Series | pd.DataFrame
# A number of folds, a splitter, its pairs of training and test rows, or the fold of each row.
Folds: TypeAlias = int | Splitter | Iterator[tuple[Any, Any]] | Values
Seed: TypeAlias = int | np.integer | np.random.Generator | None
FilePath: TypeAlias = str | os.PathLike[str]

FitType: TypeAlias = Literal["full", "ign", "com"]
FamilyName: TypeAlias = Literal["gaussian", "t", "skew_t", "logistic"]
Assumption: TypeAlias = Literal["MAR", "MCAR"]
TransformName: TypeAlias = Literal["power"]
MechanismName: TypeAlias = Literal[
    "entropy", "margin", "constant", "class", "class+entropy", "mixed", "agreement"
]
CovarianceName: TypeAlias = Literal[
    "EII", "VII", "EEI", "VEI", "EVI", "VVI", "EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"
]


class ControlOptions(TypedDict, total=False):
    """The keywords of `gmmsslm` that control the search for the maximum."""

    starts: int | None
    iter_max: int
    rel_tol: float


class ModelOptions(ControlOptions, total=False):
    """The keywords of `gmmsslm` that other functions pass on to their fits."""

    ncov: Literal[1, 2] | None
    covariance: CovarianceName | None
    shrinkage: float
    transform: TransformName | None
    family: FamilyName | None
    mechanism: MechanismName | None
    prior: float | None
    density_weight: float | Literal["cv"]
