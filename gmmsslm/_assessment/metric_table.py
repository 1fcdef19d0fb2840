"""From held-out scores, an audit and a decision rule to the tables of metrics."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._assessment.calibration import CALIBRATION, calibration_metrics
from gmmsslm._assessment.diagnostic_metrics import DIAGNOSTIC, diagnostic_estimates
from gmmsslm._assessment.estimates import Estimate, difference_of
from gmmsslm._assessment.held_out import HeldOutScores
from gmmsslm._assessment.metrics import (
    ALL_CLASSES,
    BY_CLASS,
    OVERALL,
    all_metrics,
    brier_factor,
    confusion_row,
)
from gmmsslm._assessment.settings import Settings
from gmmsslm._assessment.totals import UNDEFINED, Interval, Totals
from gmmsslm._assessment.true_classes import TrueClasses
from gmmsslm._core.arrays import Array
from gmmsslm._core.decision import Decision

Key = tuple[str, int]  # a metric's name and class
Estimates = dict[Key, Estimate]

_OWN_COLUMNS = ["estimate", "low", "high", "std_error"]
_COMPARISON_COLUMNS = [
    "against",
    "against_low",
    "against_high",
    "difference",
    "difference_low",
    "difference_high",
]
# These describe the data, and so are the same for both classifiers.
_OF_THE_DATA = ("share", "share_unlabelled", "wrong_labels")
# These need no predicted classes.
_OF_THE_SCORES = ("auc", "brier", *CALIBRATION)


class MetricTables(NamedTuple):
    """Each table has a line for each `Key`, except that ``confusion`` has one for each cell."""

    overall: pd.DataFrame
    confusion: pd.DataFrame  # the proportions of all rows, by true and then by predicted class
    by_subgroup: list[pd.DataFrame]
    contrasts: list[pd.DataFrame]  # each further subgroup minus the first

    def each(self) -> list[pd.DataFrame]:
        """List all the tables."""
        return [self.overall, self.confusion, *self.by_subgroup, *self.contrasts]


def metric_tables(
    true_classes: TrueClasses, decisions: list[Decision], settings: Settings
) -> MetricTables:
    """Compute every metric, with the differences from any comparator and between any subgroups.

    With unresolved rows, each limit is the farthest under any of their extreme classes.
    """
    classifiers = true_classes.classifiers
    tables = _tables_for(true_classes.totals, classifiers, decisions, settings)
    for totals in true_classes.extremes:
        extremes = _tables_for(totals, classifiers, decisions, settings)
        for table, extreme in zip(tables.each(), extremes.each(), strict=True):
            _widen(table, extreme)
    return tables


def _widen(table: pd.DataFrame, extreme: pd.DataFrame) -> None:
    """Move the table's limits, in place, to include those of the other table."""
    for column in table.columns:
        if column.endswith(("low", "high")):
            farther = np.fmin if column.endswith("low") else np.fmax
            table[column] = farther(table[column], extreme[column]).where(table[column].notna())


def _tables_for(
    totals: Totals, classifiers: list[HeldOutScores], decisions: list[Decision], settings: Settings
) -> MetricTables:
    """Return the tables under one estimate of the true classes."""
    g = len(totals.indicators)
    keys = _keys(g, settings)
    # The net benefit of both classifiers weighs the errors as the assessed rule does.
    thresholds = np.full(g, np.nan)
    if not classifiers[0].is_score:
        thresholds = decisions[0].threshold_probabilities(g)

    def table_of(rows: Totals, rules: list[Decision]) -> tuple[pd.DataFrame, Estimates]:
        """Return the table of all rows or of a subgroup, and the assessed classifier's part."""
        reported = []
        compared = []
        for classifier, decision in zip(classifiers, rules, strict=True):
            # A classifier's own intervals are for its threshold as it is. Those of a difference
            # also allow for the choice of that threshold.
            as_it_is = decision._replace(variation=None)
            reported.append(_estimates(rows, classifier, as_it_is, thresholds, settings))
            if decision.variation is None:
                compared.append(reported[-1])
            else:
                compared.append(_estimates(rows, classifier, decision, thresholds, settings))
        return _table(rows, keys, reported, compared, settings.level), reported[0]

    overall, _ = table_of(totals, decisions)
    by_subgroup = []
    assessed_by_subgroup = []
    for code in range(len(settings.subgroups)):
        subgroup = totals.within(totals.data.subgroups == code)
        rules = [
            _for_subgroup(subgroup, classifier, decision)
            for classifier, decision in zip(classifiers, decisions, strict=True)
        ]
        table, assessed = table_of(subgroup, rules)
        by_subgroup.append(table)
        assessed_by_subgroup.append(assessed)

    contrasts = []
    for assessed in assessed_by_subgroup[1:]:
        reference = assessed_by_subgroup[0]
        differences = {
            key: difference_of(totals, estimate, reference[key])
            for key, estimate in assessed.items()
            if key in reference
        }
        contrasts.append(_table(totals, keys, [differences], [], settings.level))
    confusion = _confusion(totals, classifiers[0], decisions[0], settings.level)
    return MetricTables(overall, confusion, by_subgroup, contrasts)


def _for_subgroup(subgroup: Totals, classifier: HeldOutScores, decision: Decision) -> Decision:
    """Drop the allowance for optimism if all rows of a subgroup get the same prediction.

    It would move weight to a prediction that no row has, and so make up a predictive value.
    """
    counts = classifier.predicted(decision, len(subgroup.indicators)) @ subgroup.data.weights
    return decision if np.count_nonzero(counts) > 1 else decision._replace(optimism=None)


def _keys(g: int, settings: Settings) -> list[Key]:
    """List the lines of a table."""
    keys = [(name, ALL_CLASSES) for name in (*OVERALL, *CALIBRATION)]
    for name in (*BY_CLASS, *DIAGNOSTIC):
        if not name.endswith("_at_prevalence"):
            keys += [(name, k) for k in range(g)]
        elif settings.prevalence is not None:
            keys.append((name, settings.event))
    return keys


def _estimates(
    totals: Totals,
    classifier: HeldOutScores,
    decision: Decision,
    thresholds: Array,
    settings: Settings,
) -> Estimates:
    """Return those metrics of one classifier that have a meaning, with their intervals."""
    g = len(totals.indicators)
    level = settings.level
    ranking = classifier.ranking_scores()
    ranked_classes = settings.ranked_classes(len(ranking))
    predictions = classifier.predictions(decision, g)
    metrics = all_metrics(
        totals, predictions, ranking, ranked_classes, decision.optimism, decision.variation
    )

    estimates = {
        key: Estimate(metric, totals.interval(metric, level))
        for key, metric in metrics.items()
        if key[0] in (*OVERALL, *BY_CLASS)
    }
    brier = estimates["brier", ALL_CLASSES]
    estimates["brier", ALL_CLASSES] = brier.scaled(brier_factor(len(ranking)))
    for k in range(g):
        proportions = {name: metric for (name, its), metric in metrics.items() if its == k}
        prevalence = settings.prevalence if k == settings.event else None
        diagnostic = diagnostic_estimates(totals, proportions, thresholds[k], prevalence, level)
        estimates |= {(name, k): estimate for name, estimate in diagnostic.items()}
    if len(ranked_classes) == 1 and classifier.has_probabilities:
        calibration = calibration_metrics(totals, settings.event, ranking[settings.event])
        for name, metric in calibration.items():
            estimates[name, ALL_CLASSES] = Estimate(metric, totals.wald_interval(metric, level))

    def has_meaning(name: str) -> bool:
        if name == "auc":
            return classifier.has_ranking
        if name == "wrong_labels":
            return bool(totals.data.audited[totals.data.labels >= 0].any())
        if name in _OF_THE_SCORES:
            return classifier.has_probabilities
        return name in _OF_THE_DATA or classifier.gives_classes(decision)

    return {key: estimate for key, estimate in estimates.items() if has_meaning(key[0])}


def _difference(totals: Totals, key: Key, own: Estimate, other: Estimate, level: float) -> Interval:
    """Return the interval of the assessed classifier's metric minus the comparator's."""
    if own.is_skewed:
        return difference_of(totals, own, other).interval
    interval = totals.wald_interval(own.metric - other.metric, level)
    if key[0] in ("brier", *CALIBRATION, *DIAGNOSTIC):
        return interval
    return Interval(*np.clip(interval, -1, 1))


def _table(
    totals: Totals,
    keys: list[Key],
    reported: list[Estimates],
    compared: list[Estimates],
    level: float,
) -> pd.DataFrame:
    """Lay out the estimates of the assessed classifier, and of any comparator.

    Their differences are computed from ``compared``.
    """
    assessed, *comparators = reported
    lines = []
    for key in keys:
        own = assessed.get(key)
        line = [*UNDEFINED, np.nan]
        if own is not None:
            line = [*own.interval, totals.standard_error(own.metric)]
        for comparator in comparators:
            other = None if key[0] in _OF_THE_DATA else comparator.get(key)
            line += UNDEFINED if other is None else other.interval
            if own is None or other is None:
                line += UNDEFINED
            else:
                line += _difference(totals, key, compared[0][key], compared[1][key], level)
        lines.append(line)
    columns = _OWN_COLUMNS + _COMPARISON_COLUMNS * len(comparators)
    return pd.DataFrame(np.array(lines, float), pd.MultiIndex.from_tuples(keys), columns)


def _confusion(
    totals: Totals, classifier: HeldOutScores, decision: Decision, level: float
) -> pd.DataFrame:
    """Return the proportion of all rows in each cell of the confusion matrix, with its limits."""
    g = len(totals.indicators)
    predicted = classifier.predicted(decision, g)
    lines = []
    for k in range(g):
        cells = confusion_row(totals, k, predicted, decision.optimism)
        lines += [totals.interval(cell, level) for cell in cells]
    table = pd.DataFrame(lines, pd.MultiIndex.from_product([range(g), range(g)]))
    return table if classifier.gives_classes(decision) else table * np.nan
