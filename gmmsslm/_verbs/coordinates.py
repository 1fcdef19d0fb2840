"""Discriminant coordinates: the directions in which the classes differ most."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array, moments
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import optional
from gmmsslm._families.shared.mixture import Mixture, from_moments
from gmmsslm._families.student import StudentMixture
from gmmsslm._inputs.arguments import whole_number
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.tables import read_rows
from gmmsslm._results.fitted import Fitted, model_columns, training_data
from gmmsslm._results.paralist import Model, as_fitted
from gmmsslm._types import Table

EllipticalClasses: TypeAlias = Mixture | StudentMixture

# This fraction of the total sums of squares is added to each class's own, so that its covariance
# is invertible even if it has few rows.
_RIDGE = 1e-6
# A class mean within this distance of zero does not decide the sign of a coordinate.
_SIGN_TOLERANCE = 1e-9


def _elliptical_classes(model: Fitted, rows: Features) -> tuple[EllipticalClasses, Array]:
    """Return the classes as ellipses, and the numeric features (p, n) on the same scale.

    Missing values are filled in. If the model's classes are not elliptical, Gaussian classes are
    fitted to these rows in their place.
    """
    parameters = model.abilities.parameters
    ellipses = None if parameters is None else optional(parameters.rule, "ellipses", rows.rows)
    _, tau, _ = posterior(model.scores(rows))
    if ellipses is None:
        numeric = np.delete(rows.rows, list(model.levels), axis=0)
        return _classes_from_posteriors(numeric, tau)
    classes, numeric = ellipses
    if np.isnan(numeric).any():
        numeric = np.where(np.isnan(numeric), classes.expected_cells(numeric, tau), numeric)
    return classes, numeric


def _classes_from_posteriors(rows: Array, tau: Array) -> tuple[Mixture, Array]:
    """Estimate each class's mean and covariance from rows (p, n) with the weights τ (g, n).

    The rows are returned too, with each missing value replaced by its feature's overall mean.
    """
    centre = np.nanmean(rows, axis=1, keepdims=True)  # (p, 1)
    rows = np.where(np.isnan(rows), centre, rows)
    class_sums = moments((rows - centre)[None], tau[None])[0]  # (g, p + 1, p + 1)
    ridge = _RIDGE * np.diag(class_sums.sum(axis=0).diagonal())
    pi, mu, sigma = from_moments(class_sums + ridge, common=False)
    return Mixture(pi, mu + centre.T, sigma), rows


def _directions(pi: Array, centred_mu: Array, sigma: Array) -> Array:
    """Return the p discriminant directions as rows (p, p), the most important first.

    ``centred_mu`` (g, p) holds μ_k − μ̄, and ``sigma`` is (g, p, p). The features are first
    whitened, so that the pooled covariance Σ_k π_k Σ_k becomes the identity. The first g − 1
    directions are then the principal axes of the between-class covariance,

        Σ_k π_k (μ_k − μ̄)(μ_k − μ̄)'.

    The means do not differ in the remaining subspace, but the covariances may. So its directions
    are the principal axes, within that subspace, of Σ_k π_k (Σ_k − I)².
    """
    pooled = np.einsum("k,kij->ij", pi, sigma)
    whitener = np.linalg.inv(np.linalg.cholesky(pooled))
    weighted_means = np.sqrt(pi)[:, None] * centred_mu  # (g, p)
    _, _, axes = np.linalg.svd(weighted_means @ whitener.T)
    mean_directions, remaining = np.split(axes @ whitener, [len(pi) - 1])

    differences = remaining @ sigma @ remaining.T - np.eye(len(remaining))  # Σ_k − I
    mean_square = np.einsum("k,kij->ij", pi, differences @ differences)
    _, eigenvectors = np.linalg.eigh(mean_square)
    rotation = eigenvectors[:, ::-1]  # the largest eigenvalue first
    return np.vstack([mean_directions, rotation.T @ remaining])


def project(model: Fitted, rows: Features, count: int) -> tuple[EllipticalClasses, Array]:
    """Return the classes and the rows (count, n) in the first ``count`` coordinates."""
    classes, numeric = _elliptical_classes(model, rows)
    centre = classes.pi @ classes.mu  # (p,)
    centred_mu = classes.mu - centre  # (g, p)
    g, p = centred_mu.shape
    sigma = np.broadcast_to(classes.sigma, (g, p, p))

    directions = _directions(classes.pi, centred_mu, sigma)[:count].T  # (p, count)
    # The signs are arbitrary, so put the last class on the positive side.
    last_class_mean = centred_mu[-1] @ directions
    directions = directions * np.where(last_class_mean < -_SIGN_TOLERANCE, -1, 1)

    projected_classes = classes._replace(
        mu=centred_mu @ directions, sigma=directions.T @ sigma @ directions
    )
    return projected_classes, directions.T @ (numeric - centre[:, None])


def discriminant_coordinates(
    fit: Model, dat: Table | None = None, *, n_components: int | None = None
) -> pd.DataFrame | Array:
    """Project rows on the directions that separate the classes best.

    The coordinates correspond to ``predict(lda(...))$x`` in R's package MASS. They are useful for
    plotting data that have many features.

    Parameters
    ----------
    fit : fitted model or dict
        A fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
    dat : DataFrame or (n, p) array, optional
        The rows to project. By default they are the training rows.
    n_components : int, optional
        The number of coordinates. By default it is g − 1, or the number of numeric features if
        that is smaller. The class means differ only in the first g − 1 coordinates. Any further
        ones show where the covariances differ most, as in mclust's ``MclustDR``.

    Returns
    -------
    DataFrame or (n, n_components) array
        The columns ``LD1``, ``LD2`` and so on. Under the model, each has the mean 0 and a pooled
        within-class variance of 1. The last class lies on the positive side.

    See Also
    --------
    plot_fit : Plot the rows and the fitted classes.

    Notes
    -----
    Factors are not used. A fit's transformation is applied first, and missing values are replaced
    by their conditional means. For t classes, the scale matrices serve as the covariances.

    Some models, such as a logistic fit, have no elliptical classes. The class means and covariances
    are then estimated from the given rows, weighted by their posterior probabilities, and a missing
    value is replaced by the mean of its feature.

    References
    ----------
    Scrucca (2010), Dimension reduction for model-based clustering, Statistics and Computing 20.

    Examples
    --------
    >>> gm.discriminant_coordinates({"pi": [0.5, 0.5], "mu": [0, 4], "sigma": 4}, [2, 6])
    array([[0.],
           [2.]])

    The first row lies at the overall mean. The second lies two within-class standard deviations
    from there, on the side of the last class.
    """
    model = as_fitted(fit)
    if dat is None:
        study = training_data(model, "discriminant_coordinates without dat")
        features = model_columns(model, study)
    else:
        features = read_rows(dat, model)
    n_numeric = model.p - len(model.levels)
    if n_components is None:
        n_components = min(n_numeric, model.g - 1)
    count = whole_number(
        "n_components", n_components, 1, n_numeric, "the number of numeric features"
    )
    _, coordinates = project(model, features, count)
    names = [f"LD{j + 1}" for j in range(count)]
    return features.by_row(coordinates.T, columns=names)
