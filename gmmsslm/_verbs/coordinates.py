"""The directions in which the classes differ most."""

from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array, moments
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import optional
from gmmsslm._families.shared.mixture import Mixture, from_moments
from gmmsslm._inputs.arguments import whole
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.tables import read_rows
from gmmsslm._results.fitted import Fitted, model_columns, training_data
from gmmsslm._results.paralist import as_fitted


def _on_model_scale(model: Fitted, rows: Features) -> tuple[Any, Array]:
    """Elliptical classes, and the numeric rows on their scale with missing values filled in."""
    ellipses = model.abilities.parameters and optional(
        model.abilities.parameters.rule, "ellipses", rows.rows
    )
    tau = posterior(model.scores(rows))[1]
    if ellipses:
        classes, numeric = ellipses
        if np.isnan(numeric).any():
            numeric = np.where(np.isnan(numeric), classes.expected_cells(numeric, tau), numeric)
        return classes, numeric
    # The classes' moments over these rows, by their posteriors.
    numeric = np.delete(rows.rows, list(model.levels), axis=0)
    centre = np.nanmean(numeric, 1, keepdims=True)
    numeric = np.where(np.isnan(numeric), centre, numeric)
    sums = moments((numeric - centre)[None], tau[None])[0]
    pi, mu, sigma = from_moments(sums + 1e-6 * np.diag(sums.sum(0).diagonal()), False)
    return Mixture(pi, mu + centre.T, sigma), numeric


def project(model: Fitted, rows: Features, count: int) -> tuple[Any, Array]:
    """The classes and the rows (count, n), in the first ``count`` coordinates."""
    classes, numeric = _on_model_scale(model, rows)
    pi, mu, sigma = classes[:3]
    centre, sigma = pi @ mu, np.broadcast_to(sigma, (len(pi), *sigma.shape[1:]))
    whitener = np.linalg.inv(np.linalg.cholesky(np.einsum("k,kij->ij", pi, sigma)))
    _, _, axes = np.linalg.svd(np.sqrt(pi)[:, None] * (mu - centre) @ whitener.T)
    by_means, others = np.split(axes @ whitener, [len(pi) - 1])
    # Where the means no longer differ, the covariances may.
    differences = others @ sigma @ others.T - np.eye(len(others))
    turn = np.linalg.eigh(np.einsum("k,kij->ij", pi, differences @ differences))[1][:, ::-1]
    directions = np.vstack([by_means, turn.T @ others])[:count].T
    directions = directions * np.where((mu[-1] - centre) @ directions < -1e-9, -1, 1)
    projected = classes._replace(
        mu=(mu - centre) @ directions, sigma=directions.T @ sigma @ directions
    )
    return projected, directions.T @ (numeric - centre[:, None])


def discriminant_coordinates(fit: Any, dat: Any = None, *, n_components: int | None = None) -> Any:
    """Project rows on the directions that separate the classes best, as MASS's ``predict(lda)$x``.

    Parameters
    ----------
    fit : a fit, parameters or a dict
    dat : DataFrame or array, optional
        By default the training rows.
    n_components : int, optional
        By default g − 1, or p if that is less. Further ones go where the classes' covariances
        differ most, as in mclust's ``MclustDR``.

    Returns
    -------
    DataFrame or array
        The columns ``LD1``, ``LD2`` and so on, with mean 0 and a pooled variance of 1 within the
        classes. The last class lies on the positive side.

    Notes
    -----
    Factors take no part, missing values get their conditional means, and a transform is applied
    first. A model without a density gets its classes' moments from these rows and their posteriors.

    References
    ----------
    Scrucca (2010), Dimension reduction for model-based clustering, Statistics and Computing 20.

    Examples
    --------
    >>> gm.discriminant_coordinates({"pi": [0.5, 0.5], "mu": [0, 4], "sigma": 4}, [2, 6])
    array([[0.],
           [2.]])
    """
    model = as_fitted(fit)
    if dat is None:
        features = model_columns(
            model, training_data(model, "discriminant_coordinates without dat")
        )
    else:
        features = read_rows(dat, model)
    p = model.p - len(model.levels)
    count = min(p, model.g - 1) if n_components is None else n_components
    count = whole("n_components", count, 1, p, "the number of numeric features")
    coordinates = project(model, features, count)[1]
    return features.by_row(coordinates.T, columns=[f"LD{j + 1}" for j in range(count)])
