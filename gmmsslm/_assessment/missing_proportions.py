"""Observed and fitted proportions of missing labels, by class, by a feature or by a covariate."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from gmmsslm._assessment.totals import wilson
from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes, posterior
from gmmsslm._inputs.features import locate_columns
from gmmsslm._inputs.labels import per_row
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.scoring import mean_and_standard_error
from gmmsslm._results.fitted import Fitted, missing_probabilities, model_columns, training_data
from gmmsslm._results.paralist import as_fitted
from gmmsslm._types import Values

# A numeric variable with more distinct values than this is cut at its quantiles into so many bins.
_BINS = 8


def missing_proportions(model: Fitted, by: Hashable | Values) -> pd.DataFrame:
    """Tabulate the observed and fitted proportions of missing labels at each level of a variable.

    ``by`` is "class", the name of a feature or a covariate, or a value for each training row. Rows
    of weight zero, and rows that nobody was asked to label, are left out.
    """
    model = as_fitted(model)
    full_study = training_data(model, "The proportion of missing labels")
    is_used = (full_study.counts > 0) & full_study.labels.asked
    study = full_study.take(is_used)
    scores = model.scores(model_columns(model, study))
    fitted = _fitted_probabilities(model, study, scores)

    if pd.api.types.is_list_like(by) and not isinstance(by, tuple):
        values = pd.Series(per_row(by, full_study.features, "by"))
        variable = values[is_used].reset_index(drop=True)
    else:
        variable = _named_variable(by, model, study, scores)
    if pd.api.types.is_numeric_dtype(variable.dtype) and variable.nunique() > _BINS:
        variable = pd.qcut(variable, _BINS, duplicates="drop")

    codes, levels = pd.factorize(variable, sort=True, use_na_sentinel=False)
    lines = []
    for code, level in enumerate(levels):
        counts = study.counts * (codes == code)
        proportion, low, high = _observed_proportion(study, counts)
        lines.append(
            {
                "value": level,
                "rows": counts.sum(),
                "missing": proportion,
                "low": low,
                "high": high,
                "fitted": np.average(fitted, weights=counts),
            }
        )
    return pd.DataFrame(lines)


def _fitted_probabilities(model: Fitted, study: Study, scores: Array) -> Array:
    """Return each row's probability of a missing label, Σ_k τ_k q_k, (n,).

    For a model without a mechanism, it is the overall proportion of missing labels in every row.
    """
    q = missing_probabilities(model, scores, study.covariates.terms)
    if q is None:
        overall = np.average(study.labels.missing, weights=study.counts)
        return np.full(study.n, overall)
    _, tau, _ = posterior(scores)
    return (tau * q).sum(axis=0)


def _named_variable(name: object, model: Fitted, study: Study, scores: Array) -> pd.Series:
    """Return the feature or covariate of this name or, for "class", the predicted classes."""
    table = pd.DataFrame(study.features.table()).reset_index(drop=True)
    if study.features.columns is None:
        table.columns = [f"x{j + 1}" for j in study.original_columns]
    if study.covariates.terms is not None:
        table = pd.concat([table, study.covariates.table()], axis=1)

    if name == "class" and "class" not in table:
        # The rows whose labels are missing have no observed class, so the predicted one is used.
        predicted = pd.Categorical.from_codes(bayes_codes(scores), model.classes.tolist())
        return pd.Series(predicted)
    positions = locate_columns(table, [name], 'Besides "class", the fit')
    return table.iloc[:, positions[0]]


def _observed_proportion(study: Study, counts: Array) -> tuple[float, Array, Array]:
    """Return the proportion of missing labels under these weights (n,), and its 95% limits.

    The limits are Wilson's, for the effective sample size p(1 − p) / se². That is the number of
    independent rows that would give the same standard error. It is at most the total weight.
    """
    is_missing = study.labels.missing.astype(float)
    proportion, standard_error = mean_and_standard_error(is_missing, counts, study.units)
    size = counts.sum()
    if standard_error > 0:
        effective_size = proportion * (1 - proportion) / standard_error**2
        size = min(effective_size, size)
    low, high = wilson(proportion, size)
    return proportion, low, high
