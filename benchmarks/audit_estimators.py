"""Other estimators that can use the same audit, which audits.py compares with `assess`.

The public functions take the held-out probabilities, the labels, every row's reference class, the
audited rows and the true metrics. They return scores like those of `audit_sets.scored`. They need
ppi-python and QuaPy.
"""

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
from quapy.method.aggregative import EMQ
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression


def _by_weighting(is_wrong, expected, is_known):
    """Return the error rate of the rows of known class, with Wilson's confidence limits."""
    test = binomtest(int(is_wrong[is_known].sum()), int(is_known.sum()))
    return test.statistic, *test.proportion_ci(method="wilson")


def _by_ppi(is_wrong, expected, is_known):
    """Return the error rate and its confidence limits by prediction-powered inference."""
    if is_known.all() or expected[is_known].std() == 0:
        return _by_weighting(is_wrong, expected, is_known)
    parts = is_wrong[is_known], expected[is_known], expected[~is_known]
    return np.hstack([ppi_mean_pointestimate(*parts), *ppi_mean_ci(*parts, alpha=0.05)])


def _stratified(estimator, is_unlabelled, *columns):
    """Combine the estimates of the unlabelled and the labelled rows. Half-widths add in squares."""
    parts = [
        rows.mean() * np.array(estimator(*(column[rows] for column in columns)))
        for rows in (is_unlabelled, ~is_unlabelled)
    ]
    estimates, lows, highs = np.transpose(parts)
    error = estimates.sum()
    return error, error - np.hypot(*(estimates - lows)), error + np.hypot(*(highs - estimates))


def score_error_rates(tau, zm, classes, rows, truth):
    """Score three estimators of the error rate."""
    is_unlabelled = zm.isna().to_numpy()
    is_audited = tau.index.isin(rows)
    # If no labelled row was audited, the labels are taken to be right.
    is_known = is_audited if is_audited[~is_unlabelled].any() else is_audited | ~is_unlabelled
    predicted = tau.columns[tau.to_numpy().argmax(axis=1)]
    is_wrong = 1.0 * np.asarray(predicted != classes)
    expected = np.where(is_unlabelled, 1 - tau.max(axis=1), predicted != zm)
    intervals = {
        "audited rows alone": _by_weighting(is_wrong, expected, is_audited),
        "inverse probability weighting": _stratified(
            _by_weighting, is_unlabelled, is_wrong, expected, is_known
        ),
        "ppi-python": _stratified(_by_ppi, is_unlabelled, is_wrong, expected, is_known),
    }
    lines = [
        {
            "method": method,
            "metric": "error",
            "absolute_error": 100 * abs(error - truth.error),
            "width": 100 * (high - low),
            "coverage": 100.0 * (low <= truth.error <= high),
        }
        for method, (error, low, high) in intervals.items()
    ]
    return pd.DataFrame(lines, index=["error"] * len(lines))


def score_prevalences(tau, zm, classes, rows, truth):
    """Score two estimators of the classes' prevalences among the unlabelled rows."""
    is_unlabelled = zm.isna().to_numpy()
    is_audited = tau.index.isin(rows)
    codes = np.where(is_audited, tau.columns.get_indexer(classes), tau.columns.get_indexer(zm))
    log_tau = np.log(tau.to_numpy() + 1e-3)
    quantifier = EMQ(LogisticRegression()).fit(log_tau[codes >= 0], codes[codes >= 0])
    counts = np.bincount(codes[is_audited & is_unlabelled], minlength=tau.shape[1])
    estimates = {
        "inverse probability weighting": counts / counts.sum(),
        "QuaPy": quantifier.predict(log_tau[is_unlabelled]),
    }
    prevalences = truth.filter(like="share_unlabelled")
    errors = [
        (100 * (estimate - prevalences).abs()).to_frame("absolute_error").assign(method=method)
        for method, estimate in estimates.items()
    ]
    return pd.concat(errors).assign(metric="share_unlabelled")
