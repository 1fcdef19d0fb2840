"""The share of missing labels by class, by a feature or by a covariate, beside the fitted one."""

from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._assessment.imputed_totals import wilson
from gmmsslm._core.posterior import bayes_codes, posterior
from gmmsslm._inputs.features import locate_columns
from gmmsslm._inputs.labels import per_row
from gmmsslm._resampling.scoring import mean_and_error
from gmmsslm._results.fitted import missing_probabilities, model_columns, training_data
from gmmsslm._results.paralist import as_fitted

_BINS = 8


def missing_shares(model: Any, by: Any) -> pd.DataFrame:
    model = as_fitted(model)
    whole = training_data(model, "The share of missing labels")
    is_used = (whole.counts > 0) & whole.labels.asked
    study = whole.take(is_used)
    rows = model_columns(model, study)
    scores = model.scores(rows)
    chances = missing_probabilities(model, scores, study.covariates.terms)
    # A model without a mechanism expects one chance in all rows.
    fitted = np.full(study.n, np.average(study.labels.missing, weights=study.counts))
    fitted = fitted if chances is None else (posterior(scores)[1] * chances).sum(0)

    table = pd.DataFrame(study.features.table()).reset_index(drop=True)
    if study.features.columns is None:
        table.columns = [f"x{j + 1}" for j in study.original_columns]
    if study.covariates.terms is not None:
        table = pd.concat([table, study.covariates.table()], axis=1)
    if pd.api.types.is_list_like(by) and not isinstance(by, tuple):
        column = pd.Series(per_row(by, whole.features, "by"))[is_used].reset_index(drop=True)
    elif by == "class" and "class" not in table:
        # A label exists only where it is not missing, so rows go by their predicted class.
        column = pd.Series(pd.Categorical.from_codes(bayes_codes(scores), model.classes.tolist()))
    else:
        column = table.iloc[:, locate_columns(table, [by], 'Besides "class", the fit')[0]]
    if pd.api.types.is_numeric_dtype(column.dtype) and column.nunique() > _BINS:
        column = pd.qcut(column, _BINS, duplicates="drop")

    codes, names = pd.factorize(column, sort=True, use_na_sentinel=False)
    lines, units = [], study.units
    for code, name in enumerate(names):
        counts = study.counts * (codes == code)
        share, error = mean_and_error(1.0 * study.labels.missing, counts, units)
        # Wilson's interval, on as many independent rows as would give this standard error.
        size = min(share * (1 - share) / error**2, counts.sum()) if error > 0 else counts.sum()
        low, high = wilson(share, size)
        observed = {"rows": counts.sum(), "missing": share, "low": low, "high": high}
        lines.append({"value": name, **observed, "fitted": np.average(fitted, weights=counts)})
    return pd.DataFrame(lines)
