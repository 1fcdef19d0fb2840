"""From held-out scores, an audit and a decision rule to the table of metrics. Nothing is fitted."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._assessment.decisions import Decision, DecisionTarget
from gmmsslm._assessment.imputed_totals import ImputedTotals
from gmmsslm._assessment.metrics import ALL_CLASSES, BY_CLASS, OVERALL, all_metrics
from gmmsslm._core.arrays import Array
from gmmsslm._inference.imputation import impute_classes
from gmmsslm._inference.imputation_model import ClassData, Predictions, class_data
from gmmsslm._inputs.labels import Labels
from gmmsslm._resampling.cross_fit import FitLog, Method
from gmmsslm._resampling.folds import independent_units
from gmmsslm._resampling.row_keys import row_keys, sums_by

# The number of imputations, and the smaller number for a study of more than so many rows.
_IMPUTATIONS = 500
_FEWER_IMPUTATIONS = 250
_MANY_ROWS = 20_000

# A classifier can be used in two ways, which `HeldOutScores` holds in this order. The assessed rule
# also uses that a row was left unlabelled. The other rule is that for new rows or, in a study with
# votes, the rule that also uses a row's votes.
ASSESSED_RULE = 0
OTHER_RULE = 1

_OWN_COLUMNS = ["estimate", "low", "high", "sampling_error", "imputation_error"]
_DIFFERENCE_COLUMNS = ["difference", "difference_low", "difference_high"]


class HeldOutScores(NamedTuple):
    """A classifier's held-out predictions under its two rules."""

    name: str
    log_tau: Array  # (rules, g, repeats, n); NaN where it gives no probabilities
    codes: Array  # its own predicted classes, (rules, repeats, n); −1 where the fit failed
    # For a classifier without probabilities, any scores that rank the rows, (g, repeats, n). They
    # are the same under both rules, and NaN where the fit failed.
    ranking: Array | None = None
    # Where many rows tie, the probabilities to which a threshold is applied, shaped like log_tau.
    tied_tau: Array | None = None

    @property
    def has_probabilities(self) -> bool:
        """Whether the classifier gives probabilities, and not only classes."""
        return not np.isnan(self.log_tau).all()

    @property
    def has_ranking(self) -> bool:
        """Whether the classifier ranks the rows, by probabilities or otherwise, and has an AUC."""
        return self.has_probabilities or self.ranking is not None

    @property
    def rules_differ(self) -> bool:
        """Whether the two rules give any row different probabilities."""
        assessed, other = self.log_tau
        return not np.array_equal(assessed, other, equal_nan=True)

    def take(self, rows: Array) -> "HeldOutScores":
        """Keep these rows, in this order."""
        ranking = None if self.ranking is None else self.ranking[..., rows]
        tied_tau = None if self.tied_tau is None else self.tied_tau[..., rows]
        log_tau = self.log_tau[..., rows]
        return HeldOutScores(self.name, log_tau, self.codes[..., rows], ranking, tied_tau)

    def tau_for_threshold(self) -> Array:
        """Return the probabilities (rules, g, repeats, n) to which a threshold is applied."""
        return np.exp(self.log_tau) if self.tied_tau is None else self.tied_tau

    def mean_log_tau(self, rule: int = ASSESSED_RULE) -> Array:
        """Return the log of the mean probabilities over the repeats, (g, n).

        A failed fit gives every class the same probability.
        """
        g, repeats = self.log_tau.shape[1:3]
        log_tau = np.where(np.isnan(self.log_tau[rule]), -np.log(g), self.log_tau[rule])
        return np.logaddexp.reduce(log_tau, axis=1) - np.log(repeats)

    def ranking_scores(self) -> Array:
        """Return the scores (g, n) that order the rows for each class's AUC and ROC curve.

        They are the log odds, or else the mean of ``ranking`` over the repeats. A failed fit gives
        its rows the median of the other rows' scores.
        """
        if self.ranking is None:
            return log_odds(self.mean_log_tau())
        medians = np.nanmedian(self.ranking, axis=(1, 2), keepdims=True)
        return np.where(np.isnan(self.ranking), medians, self.ranking).mean(axis=1)

    def predictions(self, decision: Decision, g: int, rule: int = ASSESSED_RULE) -> Predictions:
        """Apply a decision rule. The g classes include those that only the audit has found."""
        tau = np.exp(self.log_tau) if decision.threshold is None else self.tau_for_threshold()
        codes = decision.classify(tau[rule], self.codes[rule])  # (repeats, n)
        predicted = (codes == np.arange(g)[:, None, None]).mean(axis=1)
        if self.ranking is not None:
            # The imputation must know the order of the rows, or it would understate the AUC. The
            # ranks, scaled to lie between 0 and 1, take the place of the probabilities there.
            ranks = pd.DataFrame(self.ranking_scores().T).rank().to_numpy().T  # (classes, n)
            scaled_ranks = (ranks - 0.5) / ranks.shape[1]
            return Predictions(_with_zero_classes(scaled_ranks, g), predicted)
        if not self.has_probabilities:
            return Predictions(predicted, predicted)
        return Predictions(_with_zero_classes(np.exp(self.mean_log_tau(rule)), g), predicted)


class CrossValidated(NamedTuple):
    """All that `assess` needs of the fits. It does not depend on the audit or the decision rule."""

    method: Method  # the assessed one
    classifiers: list[HeldOutScores]  # the assessed one, and any comparator
    preliminary: Array  # the class probabilities from which the imputation starts, (g, n)
    fit_log: FitLog
    seed: int


def log_odds(log_tau: Array) -> Array:
    """Return each class's log odds (g, …), which still differ where probabilities round to 1."""
    log_rest = [np.logaddexp.reduce(np.delete(log_tau, k, axis=0)) for k in range(len(log_tau))]
    return log_tau - log_rest


def _with_zero_classes(values: Array, g: int) -> Array:
    """Append rows of zeros to values (classes, n), until there are g classes."""
    return np.pad(values, [(0, g - len(values)), (0, 0)])


def _canonical_order(held_out: CrossValidated, data: ClassData) -> Array:
    """Order the rows by their contents, unit by unit, so that their order does not matter."""
    keys = row_keys(held_out.method.study, data.known)
    unit_keys = sums_by(data.units, keys)[data.units]
    tie_break = held_out.preliminary.max(axis=0).round(6)
    return np.lexsort((tie_break, keys, unit_keys))


def imputed_totals_of(
    held_out: CrossValidated, audit: Labels, costs: Array | None
) -> tuple[ImputedTotals, list[HeldOutScores]]:
    """Impute the true classes. Return their totals, and the classifiers in the same order of rows.

    A threshold has no influence on the imputations, so all thresholds lie on one ROC curve.
    """
    study = held_out.method.study
    g = len(audit.classes)
    data = class_data(study, independent_units(study))
    is_audited = audit.codes >= 0
    data = data._replace(known=np.where(is_audited, audit.codes, data.known), audited=is_audited)

    order = _canonical_order(held_out, data)
    data = ClassData(*(column[order] for column in data))
    data = data._replace(units=pd.factorize(data.units)[0])
    classifiers = [classifier.take(order) for classifier in held_out.classifiers]
    preliminary = _with_zero_classes(held_out.preliminary[:, order], g)

    decision = Decision(costs)
    predictions = [classifier.predictions(decision, g) for classifier in classifiers]
    if classifiers[0].rules_differ:
        predictions.append(classifiers[0].predictions(decision, g, OTHER_RULE))
    size = _IMPUTATIONS if study.n <= _MANY_ROWS else _FEWER_IMPUTATIONS
    imputed = impute_classes(data, preliminary, predictions, size, held_out.seed)
    return ImputedTotals(data, imputed), classifiers


def decide(
    target: DecisionTarget, classifier: HeldOutScores, totals: ImputedTotals, rules: list[int]
) -> Decision:
    """Return the decision rule that meets the target under each of these ``rules``."""
    if target.name and not classifier.has_probabilities:
        raise ValueError(f"{target.name} needs probabilities, and {classifier.name} gives none.")
    tau = np.nan_to_num(
        classifier.tau_for_threshold()[rules, target.positive]
    )  # (rules, repeats, n)
    repeats = tau.shape[1]
    positives = totals.probabilities[target.positive] * totals.data.weights
    negatives = totals.data.weights - positives
    return target.decision(
        tau.reshape(len(rules), -1), np.tile(positives, repeats), np.tile(negatives, repeats)
    )


def metric_table(
    totals: ImputedTotals, classifiers: list[HeldOutScores], decisions: list[Decision]
) -> pd.DataFrame:
    """Return a line for each metric and class, with the differences from any comparator."""
    g = len(totals.probabilities)
    assessed, *comparators = [
        all_metrics(totals, classifier.predictions(decision, g), classifier.ranking_scores())
        for classifier, decision in zip(classifiers, decisions, strict=True)
    ]
    keys = [(name, ALL_CLASSES) for name in OVERALL]
    keys += [(name, k) for name in BY_CLASS for k in range(g)]

    lines = []
    for key in keys:
        metric = assessed[key]
        line = [*totals.interval(metric), np.sqrt(metric.sampling_variance), metric.imputation_sd]
        for comparator in comparators:
            line += [comparator[key].value, *totals.difference_interval(metric - comparator[key])]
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
