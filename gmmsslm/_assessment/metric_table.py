"""From held-out scores, an audit and a decision rule to the table of metrics. Nothing is fitted."""

import numpy as np
import pandas as pd

from gmmsslm._assessment.decisions import Decision, DecisionTarget
from gmmsslm._assessment.held_out import HeldOutScores
from gmmsslm._assessment.metrics import ALL_CLASSES, BY_CLASS, OVERALL, all_metrics
from gmmsslm._assessment.totals import Totals
from gmmsslm._assessment.true_classes import TrueClasses
from gmmsslm._inference.imputation_model import ClassData

_OWN_COLUMNS = ["estimate", "low", "high", "std_error"]
_DIFFERENCE_COLUMNS = ["difference", "difference_low", "difference_high"]


def decide(
    target: DecisionTarget, classifier: HeldOutScores, totals: Totals, rules: list[int]
) -> Decision:
    """Return the decision rule that meets the target under each of these ``rules``."""
    if target.name and not classifier.has_probabilities:
        raise ValueError(f"{target.name} needs probabilities, and {classifier.name} gives none.")
    tau = np.nan_to_num(
        classifier.tau_for_threshold()[rules, target.positive]
    )  # (rules, repeats, n)
    repeats = tau.shape[1]
    positives = totals.indicators[target.positive] * totals.data.weights
    negatives = totals.data.weights - positives
    return target.decision(
        tau.reshape(len(rules), -1), np.tile(positives, repeats), np.tile(negatives, repeats)
    )


def metric_table(
    true_classes: TrueClasses, decisions: list[Decision], level: float
) -> pd.DataFrame:
    """Return a line for each metric and class, with the differences from any comparator.

    With unresolved rows, each limit is the farthest under any of their extreme classes.
    """
    classifiers = true_classes.classifiers
    table = _table_for(true_classes.totals, classifiers, decisions, level)
    lower_limits = table.columns.intersection(["low", "difference_low"])
    upper_limits = table.columns.intersection(["high", "difference_high"])
    is_defined = table.notna()
    for totals in true_classes.extremes:
        extreme = _table_for(totals, classifiers, decisions, level)
        table[lower_limits] = np.fmin(table[lower_limits], extreme[lower_limits])
        table[upper_limits] = np.fmax(table[upper_limits], extreme[upper_limits])
    return table.where(is_defined)


def _table_for(
    totals: Totals, classifiers: list[HeldOutScores], decisions: list[Decision], level: float
) -> pd.DataFrame:
    """Return the table under one estimate of the true classes."""
    g = len(totals.indicators)
    assessed, *comparators = [
        all_metrics(totals, classifier.predictions(decision, g), classifier.ranking_scores())
        for classifier, decision in zip(classifiers, decisions, strict=True)
    ]
    keys = [(name, ALL_CLASSES) for name in OVERALL]
    keys += [(name, k) for name in BY_CLASS for k in range(g)]

    lines = []
    for key in keys:
        metric = assessed[key]
        line = [*totals.interval(metric, level), totals.standard_error(metric)]
        for comparator in comparators:
            difference = totals.wald_interval(metric - comparator[key], level)
            line += [np.clip(comparator[key].value, 0, 1), *np.clip(difference, -1, 1)]
        lines.append(line)
    comparison_columns = ["against", *_DIFFERENCE_COLUMNS] if comparators else []
    table = pd.DataFrame(
        lines, index=pd.MultiIndex.from_tuples(keys), columns=_OWN_COLUMNS + comparison_columns
    )

    # With two classes the Brier score is (τ − y)², and with more it is Σ_k (τ_k − y_k)².
    if classifiers[0].log_tau.shape[1] > 2:
        table.loc["brier", ALL_CLASSES] *= 2
    _blank_undefined(table, totals.data, classifiers, comparison_columns)
    return table


def _blank_undefined(
    table: pd.DataFrame,
    data: ClassData,
    classifiers: list[HeldOutScores],
    comparison_columns: list[str],
) -> None:
    """Set to NaN, in place, the cells that have no meaning."""
    assessed = classifiers[0]
    comparator = classifiers[-1]
    own_columns = table.columns != "against"
    if not assessed.has_ranking:
        table.loc[["auc"], own_columns] = np.nan
    if not assessed.has_probabilities:
        table.loc[["brier"], own_columns] = np.nan
    if not comparator.has_ranking:
        table.loc[["auc"], comparison_columns] = np.nan
    if not comparator.has_probabilities:
        table.loc[["brier"], comparison_columns] = np.nan
    # These describe the data, and so are the same for both classifiers.
    table.loc[["share", "share_unlabelled", "wrong_labels"], comparison_columns] = np.nan
    if not data.audited[data.labels >= 0].any():
        table.loc[["wrong_labels"]] = np.nan
