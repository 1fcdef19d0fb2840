"""From held-out scores, an audit and an aim to the table of figures. Nothing here fits."""

from itertools import repeat
from typing import NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._assessment.decisions import Decision, DecisionTarget
from gmmsslm._assessment.imputed_totals import ImputedTotals
from gmmsslm._assessment.metrics import BY_CLASS, OVERALL, figures
from gmmsslm._core.arrays import Array
from gmmsslm._inference.imputation import ClassData, Predictions, impute_classes, rows_of
from gmmsslm._inputs.labels import Labels
from gmmsslm._resampling.cross_fit import FitLog, Method
from gmmsslm._resampling.folds import independent_units
from gmmsslm._resampling.row_keys import row_keys, sums_by

_DRAWS, _FEWER_DRAWS, _MANY_ROWS = 500, 250, 20_000


class HeldOutScores(NamedTuple):
    """A classifier's held-out verdicts under two rules: the assessed one, and its other use."""

    name: str
    log_tau: Array  # (2, g, repeats, n); NaN where it gives none
    answers: Array  # (2, repeats, n)

    @property
    def has_probabilities(self) -> bool:
        return not np.isnan(self.log_tau).all()

    def mean_log_tau(self, rule: int = 0) -> Array:
        """(g, n). A failed fit gives every class the same chance."""
        g, repeats = self.log_tau.shape[1:3]
        log_tau = np.where(np.isnan(self.log_tau[rule]), -np.log(g), self.log_tau[rule])
        return np.logaddexp.reduce(log_tau, axis=1) - np.log(repeats)

    def ranking(self, rule: int = 0) -> Array:
        """Each class's log odds, which still differ where probabilities round to 1."""
        log_tau = self.mean_log_tau(rule)
        others = [np.logaddexp.reduce(np.delete(log_tau, k, 0)) for k in range(len(log_tau))]
        return log_tau - others

    def view(self, decision: Decision, g: int, rule: int = 0) -> Predictions:
        """With rows of zeros for the classes that only the audit finds, up to g."""
        answers = decision.answers(np.exp(self.log_tau[rule]), self.answers[rule])
        answered = (answers == np.arange(g)[:, None, None]).mean(1)
        tau = _padded(np.exp(self.mean_log_tau(rule)), g)
        return Predictions(tau if self.has_probabilities else answered, answered)


class CrossValidated(NamedTuple):
    """All that the fits have to say, whatever the audit and the aim."""

    method: Method
    scored: list[HeldOutScores]  # the classifier, and any that it is compared against
    imputed: Array  # (g, n)
    fit_log: FitLog
    seed: int


def _padded(values: Array, g: int) -> Array:
    return np.pad(values, [(0, g - len(values)), (0, 0)])


def imputed_totals_of(
    case: CrossValidated, audit: Labels, costs: Array | None
) -> tuple[ImputedTotals, list[HeldOutScores]]:
    """The plausible truths and the verdicts, with the rows in an order set by their contents.

    A threshold has no say in the truths, so that all thresholds lie on one ROC curve.
    """
    study, g = case.method.study, len(audit.classes)
    rows = rows_of(study, independent_units(study))
    is_audited = audit.codes >= 0
    rows = rows._replace(known=np.where(is_audited, audit.codes, rows.known), audited=is_audited)
    keys = row_keys(study, rows.known)
    order = np.lexsort((case.imputed.max(0).round(6), keys, sums_by(rows.units, keys)[rows.units]))
    rows = ClassData(*(part[order] for part in rows))
    rows = rows._replace(units=pd.factorize(rows.units)[0])
    scored = [
        HeldOutScores(x.name, x.log_tau[..., order], x.answers[..., order]) for x in case.scored
    ]
    views = [x.view(Decision(costs), g) for x in scored]
    if not np.array_equal(scored[0].log_tau[0], scored[0].log_tau[1], equal_nan=True):
        views.append(scored[0].view(Decision(costs), g, 1))
    imputed = _padded(case.imputed[:, order], g)
    size = _DRAWS if study.n <= _MANY_ROWS else _FEWER_DRAWS
    return ImputedTotals(rows, impute_classes(rows, imputed, views, size, case.seed)), scored


def decide(
    aim: DecisionTarget, scored: HeldOutScores, tally: ImputedTotals, rules: int
) -> Decision:
    """A target must be met under the first so many ``rules``."""
    if aim.name and not scored.has_probabilities:
        raise ValueError(f"{aim.name} needs probabilities, and {scored.name} gives none.")
    chances = np.nan_to_num(np.exp(scored.log_tau[:rules, aim.positive])).reshape(rules, -1)
    positives = tally.chances[aim.positive] * tally.rows.weights
    masses = np.tile([positives, tally.rows.weights - positives], scored.answers.shape[1])
    return aim.decision(chances, *masses)


def table_of(
    tally: ImputedTotals, scored: list[HeldOutScores], decisions: list[Decision]
) -> pd.DataFrame:
    """A line for each figure and class (−1 for all), with any differences from the second."""
    g, lines = len(tally.chances), {}
    found = [
        figures(tally, own.view(decision, g), own.ranking())
        for own, decision in zip(scored, decisions, strict=True)
    ]
    for (name, k, figure), *others in zip(*found, strict=True):
        line = [*tally.interval(figure), np.sqrt(figure.sampling_variance), figure.spread]
        for *_, other in others:
            line += [other.value, *tally.interval(figure - other, is_difference=True)]
        lines[name, k] = line
    names = ["estimate", "low", "high", "sampling_error", "truth_error"]
    names += ["against", "difference", "difference_low", "difference_high"] * (len(scored) - 1)
    table = pd.DataFrame(lines, names).T
    table = table.loc[[*zip(OVERALL, repeat(-1)), *((x, k) for x in BY_CLASS for k in range(g))]]
    if len(scored[0].log_tau[0]) > 2:  # two classes have the usual (τ − y)², which is half
        table.loc["brier", -1] *= 2
    for own, columns in zip(scored, (names[:5] + names[6:], names[5:]), strict=False):
        if not own.has_probabilities:
            table.loc[["auc", "brier"], columns] = np.nan
    table.loc[["share", "share_unlabelled", "wrong_labels"], names[5:]] = np.nan
    if not tally.rows.audited[tally.rows.labels >= 0].any():
        table.loc[["wrong_labels"]] = np.nan
    return table
