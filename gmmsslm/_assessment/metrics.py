"""The metrics of a classifier. All are functions of the same few totals, so they agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gmmsslm._assessment.totals import NEGLIGIBLE, Metric, Totals
from gmmsslm._core.arrays import Array
from gmmsslm._inference.imputation_model import Predictions

# The metrics, by their names in the results. "share" is a class's prevalence.
OVERALL = (
    "error",
    "labelled_error",
    "auc",
    "unlabelled_error",
    "wrong_labels",
    "balanced_accuracy",
    "brier",
)
BY_CLASS = ("share", "sensitivity", "specificity", "ppv", "npv", "f1", "share_unlabelled")
# This stands for the class of a metric that is about all classes.
ALL_CLASSES = -1


def brier_factor(g: int) -> int:
    """Return the factor from the Brier score of `all_metrics` to the one that is reported.

    With two classes the reported score is (τ − y)², and with more it is Σ_k (τ_k − y_k)².
    """
    return 2 if g > 2 else 1


def _mean(metrics: list[Metric]) -> Metric:
    """Average the metrics that exist. A class without rows has no sensitivity, for example."""
    existing = [metric for metric in metrics if not np.isnan(metric.value)] or metrics
    return sum(existing[1:], existing[0]) * (1 / len(existing))


def _weight_below(score_codes: Array, weights: Array) -> Array:
    """For each row, sum the weights of the rows that score lower, and half of those that tie."""
    tied = np.bincount(score_codes, weights)
    return (tied.cumsum() - tied / 2)[score_codes]


def auc(totals: Totals, k: int, scores: Array) -> Metric:
    """Return the AUC of class k against the other classes, for scores (n,).

    With n₁ positives and n₀ negatives, it is (R − n₁²/2) / (n₁ n₀). Here R sums, over the
    positives, the weight of the rows that score lower and half of the weight that ties, including
    the row's own.

    Its influence values are DeLong's. A positive row's placement is the proportion of negatives
    below it, and a negative row's the proportion of positives above it. Both have the mean AUC.
    """
    weights = totals.data.weights
    _, score_codes = np.unique(scores, return_inverse=True)
    all_below = _weight_below(score_codes, weights)
    positives_below = _weight_below(score_codes, weights * totals.indicators[k])
    n1 = float(weights @ totals.indicators[k])
    n0 = weights.sum() - n1
    if min(n1, n0) < NEGLIGIBLE:
        return totals.total(1) / totals.total(0)  # which is NaN throughout
    value = ((weights * totals.indicators[k]) @ all_below - n1**2 / 2) / (n1 * n0)

    if_positive = ((all_below - positives_below) / n0 - value) / np.sqrt(max(n1 * (n1 - 1), 1))
    if_negative = (1 - positives_below / n1 - value) / np.sqrt(max(n0 * (n0 - 1), 1))
    positives, rank_sum, placements = totals.class_totals(
        k, 1, all_below, if_positive - if_negative
    )
    influence = (totals.total(if_negative) + placements).influence

    pairs = positives.draws * (weights.sum() - positives.draws)
    draws = (rank_sum.draws - positives.draws**2 / 2) / np.where(pairs > NEGLIGIBLE, pairs, np.nan)
    return Metric(value, draws, influence)


def error_rate(totals: Totals, classifier: Predictions) -> Metric:
    """Return the proportion of all rows that are misclassified."""
    n_rows = totals.total(1)
    errors = n_rows
    for k, predicted in enumerate(classifier.predicted):
        (true_positives,) = totals.class_totals(k, predicted)
        errors = errors - true_positives
    return errors / n_rows


def confusion_row(totals: Totals, k: int, predicted: Array, optimism: Array | None) -> list[Metric]:
    """Return the proportions of all rows that are of class k and get each prediction (g, n)."""
    positives, *cells = totals.class_totals(k, 1, *predicted)
    if optimism is not None:
        cells = [cell - positives * excess for cell, excess in zip(cells, optimism[k], strict=True)]
    n_rows = totals.total(1)
    return [cell / n_rows for cell in cells]


def _excess(class_size: Metric, optimism: float, variation: Array | None) -> Metric:
    """Return the weight to take off one cell of the confusion matrix, given its true class's size.

    ``variation`` (B,) is that cell's part of `Decision.variation`. It is added to the imputations,
    through which it reaches the intervals.
    """
    excess = class_size * optimism
    if variation is None:
        return excess
    if len(excess.draws) > 1:
        variation = np.resize(variation, len(excess.draws))
    return replace(excess, draws=excess.draws - class_size.value * variation)


def all_metrics(
    totals: Totals,
    classifier: Predictions,
    ranking: Array,
    ranked_classes: Sequence[int],
    optimism: Array | None = None,
    variation: Array | None = None,
) -> dict[tuple[str, int], Metric]:
    """Return every metric that lies between 0 and 1, by its name and its class.

    ``ranking`` (g, n) ranks the rows for each class that the classifier knows, and the AUC is the
    mean over ``ranked_classes``. ``optimism`` and ``variation`` are those of `Decision`, and apply
    to the confusion matrix.

    The Brier score is the mean of ½ Σ_k (τ_k − y_k)² = (1 + Σ_k τ_k²) / 2 − τ_y.
    """
    is_labelled = totals.data.labels >= 0
    n_rows = totals.total(1)
    n_labelled = totals.total(is_labelled)
    n_unlabelled = n_rows - n_labelled

    # Each class's correct predictions are taken off these three totals below.
    errors = n_rows
    labelled_errors = n_labelled
    squared_error = totals.total((1 + (classifier.tau**2).sum(axis=0)) / 2)

    class_sizes = []
    if optimism is not None:
        class_sizes = [totals.class_totals(k, 1)[0] for k in range(len(optimism))]

    metrics = {}
    for k, predicted in enumerate(classifier.predicted):
        positives, unlabelled_positives, tau_sum, true_positives, labelled_true_positives = (
            totals.class_totals(
                k, 1, ~is_labelled, classifier.tau[k], predicted, predicted * is_labelled
            )
        )
        predicted_positives = totals.total(predicted)
        if optimism is not None:
            labelled_positives = positives - unlabelled_positives
            for j, size in enumerate(class_sizes):
                its_variation = None if variation is None else variation[:, j, k]
                excess = _excess(size, optimism[j, k], its_variation)
                predicted_positives = predicted_positives - excess
                if j == k:
                    true_positives = true_positives - excess
                    labelled_true_positives = labelled_true_positives - _excess(
                        labelled_positives, optimism[k, k], its_variation
                    )
        negatives = n_rows - positives
        false_positives = predicted_positives - true_positives
        true_negatives = negatives - false_positives
        errors = errors - true_positives
        labelled_errors = labelled_errors - labelled_true_positives
        squared_error = squared_error - tau_sum

        metrics["share", k] = positives / n_rows
        metrics["sensitivity", k] = true_positives / positives
        metrics["specificity", k] = true_negatives / negatives
        metrics["ppv", k] = true_positives / predicted_positives
        metrics["npv", k] = true_negatives / (n_rows - predicted_positives)
        metrics["f1", k] = true_positives * 2 / (positives + predicted_positives)
        metrics["share_unlabelled", k] = unlabelled_positives / n_unlabelled
        # These four are the parts of the likelihood ratios and of the net benefit.
        metrics["false_positive_rate", k] = false_positives / negatives
        metrics["false_negative_rate", k] = (positives - true_positives) / positives
        metrics["true_positives", k] = true_positives / n_rows
        metrics["false_positives", k] = false_positives / n_rows

    (right_labels,) = totals.class_totals(totals.data.labels, 1)
    sensitivities = [metrics["sensitivity", k] for k in range(len(classifier.predicted))]
    overall = {
        "error": errors / n_rows,
        "labelled_error": labelled_errors / n_labelled,
        "auc": _mean([auc(totals, k, ranking[k]) for k in ranked_classes]),
        "unlabelled_error": (errors - labelled_errors) / n_unlabelled,
        "wrong_labels": (n_labelled - right_labels) / n_labelled,
        "balanced_accuracy": _mean(sensitivities),
        # It is no proportion of rows, and can vary less than one.
        "brier": replace(squared_error / n_rows, inverse_size=0),
    }
    return metrics | {(name, ALL_CLASSES): metric for name, metric in overall.items()}
