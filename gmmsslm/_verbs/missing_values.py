"""Impute missing feature values by their conditional means under a model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array, chunks
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import optional
from gmmsslm._inputs.features import from_other_library
from gmmsslm._inputs.tables import read_rows, read_test_data
from gmmsslm._results.fitted import model_columns, require_parameters, training_data
from gmmsslm._results.paralist import Model, as_fitted
from gmmsslm._results.parameters import Parameters, describe
from gmmsslm._types import LabelColumn, MissingCodes, Table


def impute(
    fit: Model,
    dat: Table | None = None,
    zm: LabelColumn | None = None,
    *,
    na_values: MissingCodes = None,
) -> pd.DataFrame | Array:
    """Replace each missing feature value by its expected value, given the rest of its row.

    The imputed value is

        Σ_k τ_k E[missing value | the row's observed features, class k].

    For an unlabelled row, τ_k is the posterior probability of class k. For a labelled row, τ_k is 1
    for the row's own class and 0 for the others. A missing factor gets its most probable level.

    Parameters
    ----------
    fit : fitted model or dict
        A fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        The model must have a density for the features, which a logistic fit lacks.
    dat : DataFrame or (n, p) array, optional
        The rows to complete. By default they are the training rows, with their labels.
    zm : (n,) labels or str, optional
        The labels of ``dat``, or the name of the column that holds them. By default all rows of
        ``dat`` are unlabelled.
    na_values : scalar or list, optional
        Further codes that stand for a missing label, such as -1 or "unknown".

    Returns
    -------
    DataFrame or (n, p) array
        A copy of ``dat``, in its own units, with the missing values filled in.

    See Also
    --------
    augment : Add predictions to the rows.

    Notes
    -----
    Imputed values vary less than real ones, so a model that is fitted to them understates its
    uncertainty. There is no need to impute before `gmmsslm` or `predict`, which both accept
    missing values.

    Examples
    --------
    >>> model = {"pi": [0.5, 0.5], "mu": [[0, 50], [0, 0]], "sigma": [[1, 0.8], [0.8, 1]]}
    >>> gm.impute(model, [[1, np.nan]]).round(6)
    array([[1. , 0.8]])

    The first feature places the row in class 1. In that class, the regression of the second feature
    on the first has the intercept 0 and the slope 0.8.
    """
    parameters = require_parameters(as_fitted(fit), "impute")
    if not parameters.has_density:
        raise ValueError("impute needs a density of the features, and a logistic fit has none.")
    training_study = None
    if dat is None:
        study = training_data(parameters, "impute without dat")
        features = model_columns(parameters, study)
        codes = study.labels.codes
        training_study = replace(study, features=features)
    elif zm is None:
        features = read_rows(dat, parameters)
        codes = np.full(features.n, -1)
    else:
        study = read_test_data(dat, zm, parameters, "zm", na_values)
        features = study.features
        codes = study.labels.codes

    scores = parameters.scores(features, training_study)
    completed_rows = _completed_rows(parameters, features.rows, scores, codes)
    completed = replace(features, rows=completed_rows).table()
    table = from_other_library(dat)
    if not isinstance(table, pd.DataFrame):
        return completed

    # Only the incomplete columns are replaced, so the user's other columns stay as they are.
    table = table.copy()
    for j in np.flatnonzero(np.isnan(features.rows).any(axis=1)):
        table[completed.columns[j]] = completed.iloc[:, j].array
    return table


def _completed_rows(parameters: Parameters, rows: Array, scores: Array, codes: Array) -> Array:
    """Return a copy of the rows (p, n) with every NaN imputed.

    ``scores`` (g, n) gives the class probabilities of the unlabelled rows, whose code is −1.
    """
    rows = rows.copy()
    incomplete = np.flatnonzero(np.isnan(rows).any(axis=0))
    for chunk in chunks(len(incomplete), parameters.g * parameters.p):
        positions = incomplete[chunk]
        _, tau, _ = posterior(scores[:, positions])
        indicators = codes[positions] == np.arange(parameters.g)[:, None]
        tau = np.where(codes[positions] < 0, tau, indicators)
        values = rows[:, positions]
        expected = optional(parameters.rule, "expected_cells", values, tau)
        if expected is None:
            raise ValueError(f"impute has no formula for {describe(parameters.spec)}.")
        rows[:, positions] = np.where(np.isnan(values), expected, values)
    return rows
