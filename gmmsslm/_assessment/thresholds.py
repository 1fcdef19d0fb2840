"""Choosing a classifier's threshold, and allowing for the optimism of that choice.

A threshold that suits the rows in hand does less well on new rows. The optimism is estimated by
the bootstrap, as in Efron (1983): the threshold is chosen again on each reweighting of the rows,
and its confusion matrix there is compared with its confusion matrix on the rows as they are. For
Youden's index the bootstrap finds only half of the optimism, so the rows are split instead.

Two equally good classifiers also differ by chance in where their thresholds fall. So for their
difference, both thresholds are chosen again on the same reweightings and imputations, and the
resulting variation widens the interval.
"""

from contextlib import suppress

import numpy as np

from gmmsslm._assessment.decisions import DecisionTarget, UnreachableError, threshold_for
from gmmsslm._assessment.held_out import HeldOutScores
from gmmsslm._assessment.settings import Settings
from gmmsslm._assessment.tied_scores import DECIMALS
from gmmsslm._assessment.totals import NEGLIGIBLE, Totals
from gmmsslm._core.arrays import Array
from gmmsslm._core.decision import Decision
from gmmsslm._inputs.arguments import number

# The number of bootstrap replicates. With many rows the optimism is small, and fewer are enough.
_REPLICATES = 100
_FEWER_REPLICATES = 20
_MANY_ROWS = 5000


def decisions_of(
    classifiers: list[HeldOutScores], settings: Settings, totals: Totals
) -> list[Decision]:
    """Return the decision rule of the assessed classifier, and that of any comparator."""
    assessed, *comparators = classifiers
    target = settings.target
    can_use_score = assessed.is_score and target.sets_threshold
    if target.name and not (assessed.has_probabilities or can_use_score):
        raise ValueError(f"{target.name} needs probabilities, and {assessed.name} gives none.")
    has_ranked_comparator = bool(comparators) and comparators[0].has_ranking
    if settings.against_threshold is not None and not has_ranked_comparator:
        raise ValueError("against_threshold needs a comparator that gives scores or probabilities.")

    decisions = [_decide(target, assessed, totals)]
    for comparator in comparators:
        if comparator.own_decision is not None and settings.against_threshold is None:
            decisions.append(comparator.own_decision)
            continue
        try:
            decisions.append(
                _decide(_target_for(comparator, assessed, settings), comparator, totals)
            )
        except UnreachableError as error:
            raise ValueError(
                f"The comparator cannot meet the target. {error} Give it its own against_threshold."
            ) from None
    for classifier, decision in zip(classifiers, decisions, strict=True):
        has_threshold = decision.threshold is not None
        if classifier.is_score and has_threshold and decision.positive != settings.positive:
            raise ValueError(
                f"A higher score of {classifier.name!r} means the positive class, but the rule is "
                "for another class. Give it for the positive class, as a bare number."
            )
    if not comparators:
        return decisions
    return [
        _with_variation(target, classifier, decision, totals)
        for classifier, decision in zip(classifiers, decisions, strict=True)
    ]


def _target_for(
    comparator: HeldOutScores, assessed: HeldOutScores, settings: Settings
) -> DecisionTarget:
    """Return the comparator's own threshold, or else the assessed one's target if it can use it."""
    target = settings.target
    if settings.against_threshold is not None:
        if comparator.has_probabilities:
            number("against_threshold", settings.against_threshold, 0, 1, "[]")
        return DecisionTarget("threshold", settings.against_threshold, settings.event)
    if target.chooses_threshold:
        return target if comparator.has_ranking else DecisionTarget()
    # Costs and a given threshold have the same meaning only for two sets of probabilities.
    return target if comparator.has_probabilities and not assessed.is_score else DecisionTarget()


def _decide(target: DecisionTarget, classifier: HeldOutScores, totals: Totals) -> Decision:
    """Return the decision rule that meets the target, after the allowance for optimism."""
    if not target.name:
        return Decision()
    if target.name == "costs":
        return Decision(costs=target.costs)
    if target.name == "threshold":
        return Decision(positive=target.positive, threshold=target.value)

    class_weights = totals.indicators * totals.data.weights  # (g, n)
    decision = _chosen(target, classifier, class_weights)
    estimate_optimism = _optimism_by_halves if target.name == "youden" else _optimism
    optimism = estimate_optimism(target, classifier, totals)
    # A stricter threshold is chosen if the corrected metric would miss its target.
    with suppress(UnreachableError):
        decision = _chosen(target, classifier, class_weights, optimism)

    # A rule that predicts one class for every row has the same rates in any sample.
    predicted = classifier.predicted(decision, len(class_weights))
    if predicted.all(axis=1).any():
        return decision._replace(optimism=np.zeros_like(optimism))

    # No cell may lose more than it holds, so a class's correction is shrunk if need be.
    rates = _rates(class_weights, predicted)
    room = np.where(optimism > NEGLIGIBLE, rates.clip(0) / optimism.clip(NEGLIGIBLE), 1)
    return decision._replace(optimism=optimism * room.min(axis=1, keepdims=True).clip(0, 1))


def _chosen(
    target: DecisionTarget,
    classifier: HeldOutScores,
    class_weights: Array,
    optimism: Array | None = None,
) -> Decision:
    """Choose the threshold, given each row's weight in each true class, (g, n)."""
    k = target.positive
    scores = np.nan_to_num(classifier.for_threshold()[k])  # (repeats, n)
    if classifier.has_probabilities:  # Other scores may be in any units, however small.
        scores = scores.round(DECIMALS)
    repeats = len(scores)
    positives = np.tile(class_weights[k], repeats)
    negatives = np.tile(class_weights.sum(axis=0), repeats) - positives

    excess = np.zeros(len(class_weights))  # of each true class's weight that is called positive
    if optimism is not None:
        excess = optimism[:, k] * class_weights.sum(axis=1) * repeats
    threshold = threshold_for(
        target, scores.ravel(), positives, negatives, (excess[k], excess.sum() - excess[k])
    )
    return Decision(positive=k, threshold=threshold)


def _rates(class_weights: Array, predicted: Array) -> Array:
    """Return the proportion of each true class (rows) that gets each prediction (columns)."""
    sizes = class_weights.sum(axis=1, keepdims=True)
    return class_weights @ predicted.T / np.maximum(sizes, NEGLIGIBLE)


def _n_replicates(totals: Totals) -> int:
    """Return the number of bootstrap replicates."""
    return _REPLICATES if len(totals.data.weights) <= _MANY_ROWS else _FEWER_REPLICATES


def _with_variation(
    target: DecisionTarget, classifier: HeldOutScores, decision: Decision, totals: Totals
) -> Decision:
    """Add how the `_rates` of a chosen threshold would vary, if other samples had chosen it."""
    if decision.optimism is None:
        return decision
    g = len(totals.indicators)
    class_weights = totals.indicators * totals.data.weights
    own_rates = _rates(class_weights, classifier.predicted(decision, g))
    rng = np.random.default_rng(0)  # the same for both classifiers
    variation = np.zeros((_n_replicates(totals), g, g))
    for b in range(len(variation)):
        indicators = np.array([totals.replicate(b, k) for k in range(g)])
        reweighted = indicators * totals.bootstrap_weights(rng)
        with suppress(UnreachableError):
            predicted = classifier.predicted(_chosen(target, classifier, reweighted), g)
            variation[b] = _rates(class_weights, predicted) - own_rates
    return decision._replace(variation=variation - variation.mean(axis=0))


def _optimism(target: DecisionTarget, classifier: HeldOutScores, totals: Totals) -> Array:
    """Return by how much choosing the threshold overstates each of the `_rates`, (g, g)."""
    g = len(totals.indicators)
    class_weights = totals.indicators * totals.data.weights
    rng = np.random.default_rng(0)
    differences = []
    for _ in range(_n_replicates(totals)):
        reweighted = totals.indicators * totals.bootstrap_weights(rng)
        with suppress(UnreachableError):  # a user would then have had no threshold to report
            predicted = classifier.predicted(_chosen(target, classifier, reweighted), g)
            differences.append(_rates(reweighted, predicted) - _rates(class_weights, predicted))
    return np.mean(differences, axis=0) if differences else np.zeros((g, g))


def _optimism_by_halves(target: DecisionTarget, classifier: HeldOutScores, totals: Totals) -> Array:
    """Return the `_optimism` of a maximum, (g, g), from random halves of the independent units.

    The threshold is chosen on each half, and its rates there are compared with those on the other
    half. That gives the optimism for n/2 rows. For a useless score it falls as 1/√n, and for a
    useful one a little faster, so it is divided by √2.
    """
    data = totals.data
    g = len(totals.indicators)
    class_weights = totals.indicators * data.weights
    frequencies = np.zeros(data.units.max() + 1, dtype=int)  # of the units
    frequencies[data.units] = data.frequencies
    rng = np.random.default_rng(0)
    differences = []
    for _ in range(_n_replicates(totals) // 2):
        in_first = (rng.binomial(frequencies, 0.5) / frequencies)[data.units]
        first = class_weights * in_first
        second = class_weights - first
        for choosing, testing in ((first, second), (second, first)):
            predicted = classifier.predicted(_chosen(target, classifier, choosing), g)
            differences.append(_rates(choosing, predicted) - _rates(testing, predicted))
    return np.mean(differences, axis=0) / np.sqrt(2)
