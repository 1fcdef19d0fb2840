"""Finding the columns that make the covariance matrix of the features singular."""

from typing import NoReturn

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._families.shared.whitening import COLLINEAR_BELOW, CONSTANT_BELOW
from gmmsslm._inputs.features import Features
from gmmsslm._warnings import FitError

_SMALLEST_MAGNITUDE = 1e-150  # The variance of smaller values may underflow.
# These checks run after a fit has failed. They are looser than the fit's own by this factor, so
# that a borderline column is still named.
_MARGIN = 10
# A column with a smaller standardised coefficient is not named as part of a linear combination.
_NEGLIGIBLE_COEFFICIENT = 1e-4


def refuse_degenerate(features: Features) -> NoReturn:
    """Raise a FitError that names the empty, tiny, constant or collinear columns."""
    rows = features.rows  # (p, n)
    is_empty = np.isnan(rows).all(axis=1)
    if is_empty.any():
        names = features.names(np.flatnonzero(is_empty))
        raise FitError(f"Column {names} of dat is empty. Drop it.")

    observed_means = np.nanmean(rows, axis=1, keepdims=True)
    rows = np.where(np.isnan(rows), observed_means, rows)
    magnitudes = np.abs(rows).max(axis=1)
    is_tiny = (magnitudes < _SMALLEST_MAGNITUDE) & (np.ptp(rows, axis=1) > 0)
    if is_tiny.any():
        names = features.names(np.flatnonzero(is_tiny))
        raise FitError(
            f"Column {names} of dat is so small that its variance underflows. Change its units."
        )

    centred = rows - rows.mean(axis=1, keepdims=True)
    sd = centred.std(axis=1)
    is_constant = sd <= _MARGIN * CONSTANT_BELOW * magnitudes
    if is_constant.any():
        names = features.names(np.flatnonzero(is_constant))
        raise FitError(f"Column {names} of dat is constant. Drop it.")

    unit_columns = centred.T / (sd * np.sqrt(features.n))
    _refuse_collinear(features, unit_columns)


def _refuse_collinear(features: Features, unit_columns: Array) -> NoReturn:
    """Name the first column that is a linear combination of earlier ones, and name those.

    ``unit_columns`` (n, p) holds the centred features, scaled to length 1. In its decomposition QR,
    |R_jj| is the length of the residual when column j is regressed on the columns before it. The
    coefficients b of that regression solve R[:j, :j] b = R[:j, j].
    """
    triangle = np.asarray(np.linalg.qr(unit_columns, mode="r"))
    residual_lengths = np.abs(np.diag(triangle))
    threshold = _MARGIN * COLLINEAR_BELOW
    if features.n <= features.p or residual_lengths.min() > threshold:
        raise FitError(
            "A covariance became singular, though no column of dat is constant or collinear in all "
            "rows. One may be so in the rows that this fit uses. Try prior=1 or fewer features."
        )

    j = int(np.argmax(residual_lengths <= threshold))
    coefficients = np.linalg.solve(triangle[:j, :j], triangle[:j, j])
    involved = np.flatnonzero(np.abs(coefficients) > _NEGLIGIBLE_COEFFICIENT)
    relation = "duplicates" if len(involved) == 1 else "is a linear combination of"
    raise FitError(
        f"The features are collinear: column {features.names([j])} of dat {relation} "
        f"{features.names(involved)}, up to units. Drop one of them."
    )
