"""The figures of merit of a classifier. All are functions of the same totals, so they agree."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gmmsslm._assessment.imputed_totals import ImputedTotals, Metric
from gmmsslm._core.arrays import Array
from gmmsslm._inference.imputation import Predictions

OVERALL = (
    *("error", "labelled_error", "auc"),
    *("unlabelled_error", "wrong_labels", "balanced_accuracy", "brier"),
)
BY_CLASS = ("share", "sensitivity", "specificity", "ppv", "npv", "f1", "share_unlabelled")


def mean(figures: list[Metric]) -> Metric:
    """Of those that exist: a class with no rows has no sensitivity."""
    figures = [x for x in figures if not np.isnan(x.value)] or figures
    return sum(figures[1:], figures[0]) * (1 / len(figures))


def area(tally: ImputedTotals, k: int, scores: Array) -> Metric:
    """The AUC of class k against the rest, by its rank sum, with DeLong's influence."""
    weights, place = tally.rows.weights, np.unique(scores, return_inverse=True)[1]

    def below(masses: Array) -> Array:
        """The mass with a lower score than each row's, and half of that which ties with it."""
        tied = np.bincount(place, masses)
        return (tied.cumsum() - tied / 2)[place]

    ranks = below(weights)
    size, rank_sum = tally.where(k, 1, ranks)
    positives, negatives = size.value, weights.sum() - size.value
    if min(positives, negatives) < 1e-9:
        return size / (size * 0)
    pairs = size.draws * (weights.sum() - size.draws)
    draws = (rank_sum.draws - size.draws**2 / 2) / np.where(pairs > 1e-9, pairs, np.nan)
    influence = []
    for is_positive in tally.first == k:
        beaten, own = below(weights * is_positive), max(weights @ is_positive, 1e-9)
        rest = max(weights.sum() - own, 1e-9)
        placement = np.where(is_positive, (ranks - beaten) / rest, 1 - beaten / own)
        count = np.where(is_positive, own, rest)
        deviation = placement - np.average(placement, weights=weights)
        influence.append(deviation / np.sqrt(np.maximum(count * (count - 1), 1)))
    value = (rank_sum.value - positives**2 / 2) / (positives * negatives)
    return Metric(value, draws, tally.by_unit @ np.transpose(influence))


def error_rate(tally: ImputedTotals, view: Predictions) -> Metric:
    hits = [tally.where(k, answers)[0] for k, answers in enumerate(view.answers)]
    return (tally.total(1) - sum(hits[1:], hits[0])) / tally.total(1)


def figures(
    tally: ImputedTotals, view: Predictions, ranking: Array
) -> Iterator[tuple[str, int, Metric]]:
    """Each figure's name, its class or −1, and the figure. Brier's score is ½ Σ_k (τ_k − y_k)².

    ``ranking`` (g, n) orders the rows for each class that the classifier knows.
    """
    labelled = tally.rows.labels >= 0
    everyone, n_labelled = tally.total(1), tally.total(labelled)
    n_unlabelled = everyone - n_labelled
    wrong, wrong_labelled, sensitivities = everyone, n_labelled, []
    brier = tally.total((1 + (view.tau**2).sum(0)) / 2)
    for k, (tau, answers) in enumerate(zip(*view, strict=True)):
        size, unlabelled, chance, hits, hits_labelled = tally.where(
            k, 1, ~labelled, tau, answers, answers * labelled
        )
        answered = tally.total(answers)
        rightly_not = everyone - size - answered + hits
        wrong, wrong_labelled, brier = wrong - hits, wrong_labelled - hits_labelled, brier - chance
        sensitivities.append(hits / size)
        yield "share", k, size / everyone
        yield "sensitivity", k, sensitivities[-1]
        yield "specificity", k, rightly_not / (everyone - size)
        yield "ppv", k, hits / answered
        yield "npv", k, rightly_not / (everyone - answered)
        yield "f1", k, hits * 2 / (size + answered)
        yield "share_unlabelled", k, unlabelled / n_unlabelled
    (right_labels,) = tally.where(tally.rows.labels, 1)
    positive = [1] if len(ranking) == 2 else range(len(ranking))
    yield "error", -1, wrong / everyone
    yield "labelled_error", -1, wrong_labelled / n_labelled
    yield "auc", -1, mean([area(tally, k, ranking[k]) for k in positive])
    yield "unlabelled_error", -1, (wrong - wrong_labelled) / n_unlabelled
    yield "wrong_labels", -1, (n_labelled - right_labels) / n_labelled
    yield "balanced_accuracy", -1, mean(sensitivities)
    yield "brier", -1, replace(brier / everyone, step=0)  # it can vary less than a share of rows
