"""``impute``: what a fit expects in the blank cells."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import chunks
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import optional
from gmmsslm._inputs.features import from_other_library
from gmmsslm._inputs.tables import read_judged, read_rows
from gmmsslm._results.fitted import model_columns, require_parameters, training_data
from gmmsslm._results.paralist import as_fitted
from gmmsslm._results.parameters import describe


def impute(fit: Any, dat: Any = None, zm: Any = None, *, na_values: Any = None) -> Any:
    """Fill missing values with their means, given the rest of their row.

    Parameters
    ----------
    fit : a fit, parameters or a dict
    dat : DataFrame or array, optional
        By default the training rows, with their labels.
    zm : labels, or the name of a column of ``dat``, optional
        A labelled row is filled from its own class, and any other from all, by its posteriors.
    na_values : a value or a list, optional
        Further codes for a missing label.

    Returns
    -------
    DataFrame or array
        A copy of ``dat``, in its own units. A missing factor gets its most probable level.

    Notes
    -----
    Filled values vary less than real ones, so a fit to them is too sure of itself. `gmmsslm` and
    `predict` take missing values as they are.

    Examples
    --------
    >>> model = {"pi": [0.5, 0.5], "mu": [[0, 50], [0, 0]], "sigma": [[1, 0.8], [0.8, 1]]}
    >>> gm.impute(model, [[1, np.nan]]).round(6)
    array([[1. , 0.8]])
    """
    parameters = require_parameters(as_fitted(fit), "impute")
    if not parameters.has_density:
        raise ValueError("impute needs a density of the features, and a logistic fit has none.")
    if dat is None:
        data = training_data(parameters, "impute without dat")
        data = replace(data, features=model_columns(parameters, data))
        features, codes = data.features, data.labels.codes
    elif zm is None:
        features = read_rows(dat, parameters)
        codes = np.full(features.n, -1)
    else:
        data = read_judged(dat, zm, parameters, "zm", na_values)
        features, codes = data.features, data.labels.codes
    scores = parameters.scores(features, data if dat is None else None)
    rows = features.rows.copy()
    incomplete = np.flatnonzero(np.isnan(rows).any(0))
    for part in chunks(len(incomplete), parameters.g * parameters.p):
        some = incomplete[part]
        tau = posterior(scores[:, some])[1]
        tau = np.where(codes[some] < 0, tau, codes[some] == np.arange(parameters.g)[:, None])
        expected = optional(parameters.rule, "expected_cells", rows[:, some], tau)
        if expected is None:
            raise ValueError(f"impute has no formula for {describe(parameters.spec)}.")
        rows[:, some] = np.where(np.isnan(rows[:, some]), expected, rows[:, some])
    filled = replace(features, rows=rows).table()
    table = from_other_library(dat)
    if not isinstance(table, pd.DataFrame):
        return filled
    table = table.copy()
    for j in np.flatnonzero(np.isnan(features.rows).any(1)):
        table[filled.columns[j]] = filled.iloc[:, j].array
    return table
