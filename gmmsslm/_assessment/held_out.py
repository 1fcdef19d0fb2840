"""What `assess` keeps of the cross-validated fits: each classifier's predictions for every row."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.decision import Decision
from gmmsslm._inference.imputation_model import Predictions
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import FitLog
from gmmsslm._results.recipe import Recipe

# A classifier can be used in two ways, which `HeldOutScores` holds in this order. The deployed rule
# uses the features alone, as `predict(fit, newdata)` does. The training rule is `predict(fit)`,
# which also uses a row's votes, or that it was left unlabelled.
DEPLOYED_RULE = 0
TRAINING_RULE = 1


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
    rule: int = DEPLOYED_RULE  # the one that the methods below describe
    is_score: bool = False  # whether it is a column of scores, which has no classes of its own
    is_fixed: bool = False  # whether it was applied as it is, and not cross-validated
    was_trained: bool = False  # whether it came trained, and yet was refitted
    own_decision: Decision | None = None  # a rule that it came with, and keeps as a comparator

    def under(self, rule: int) -> "HeldOutScores":
        """Return the same classifier, described under this rule."""
        return self._replace(rule=rule)

    def gives_classes(self, decision: Decision) -> bool:
        """Whether it predicts classes. A score does so only with a threshold."""
        return not self.is_score or decision.threshold is not None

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
        deployed, training = self.log_tau
        return not np.array_equal(deployed, training, equal_nan=True)

    def take(self, rows: Array) -> "HeldOutScores":
        """Keep these rows, in this order."""
        ranking = None if self.ranking is None else self.ranking[..., rows]
        tied_tau = None if self.tied_tau is None else self.tied_tau[..., rows]
        log_tau = self.log_tau[..., rows]
        codes = self.codes[..., rows]
        return self._replace(log_tau=log_tau, codes=codes, ranking=ranking, tied_tau=tied_tau)

    def for_threshold(self) -> Array:
        """Return the probabilities or scores (g, repeats, n) to which a threshold is applied."""
        if self.ranking is not None:
            return self.ranking
        if self.tied_tau is not None:
            return self.tied_tau[self.rule]
        return np.exp(self.log_tau[self.rule])

    def mean_log_tau(self) -> Array:
        """Return the log of the mean probabilities over the repeats, (g, n).

        A failed fit gives every class the same probability.
        """
        g, repeats = self.log_tau.shape[1:3]
        log_tau = np.where(np.isnan(self.log_tau[self.rule]), -np.log(g), self.log_tau[self.rule])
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

    def predicted(self, decision: Decision, g: int) -> Array:
        """Return the proportion of the repeats in which a decision rule gives each class, (g, n).

        The g classes include those that only the audit has found.
        """
        is_thresholded = decision.threshold is not None
        tau = self.for_threshold() if is_thresholded else np.exp(self.log_tau[self.rule])
        codes = decision.classify(tau, self.codes[self.rule])  # (repeats, n)
        return (codes == np.arange(g)[:, None, None]).mean(axis=1)

    def predictions(self, decision: Decision, g: int) -> Predictions:
        """Return the probabilities, with the predictions of a decision rule."""
        predicted = self.predicted(decision, g)
        if self.ranking is not None:
            # The imputation must know the order of the rows, or it would understate the AUC. The
            # ranks, scaled to lie between 0 and 1, take the place of the probabilities there.
            ranks = pd.DataFrame(self.ranking_scores().T).rank().to_numpy().T  # (classes, n)
            scaled_ranks = (ranks - 0.5) / ranks.shape[1]
            return Predictions(with_zero_classes(scaled_ranks, g), predicted)
        if not self.has_probabilities:
            return Predictions(predicted, predicted)
        return Predictions(with_zero_classes(np.exp(self.mean_log_tau()), g), predicted)


class CrossValidated(NamedTuple):
    """All that `assess` needs of the fits. It does not depend on the audit or the decision rule."""

    study: Study
    recipe: Recipe | None  # of the assessed classifier, unless that is fixed
    classifiers: list[HeldOutScores]  # the assessed one, and any comparator
    preliminary: Array  # the class probabilities from which the imputation starts, (g, n)
    fit_log: FitLog
    seed: int
    is_external: bool = False  # whether the rows are new to the classifier
    positive: int | None = None  # the class that a column of scores is about, if there is one


def log_odds(log_tau: Array) -> Array:
    """Return each class's log odds (g, …), which still differ where probabilities round to 1."""
    log_rest = [np.logaddexp.reduce(np.delete(log_tau, k, axis=0)) for k in range(len(log_tau))]
    return log_tau - log_rest


def with_zero_classes(values: Array, g: int) -> Array:
    """Append rows of zeros to values (classes, n), until there are g classes."""
    return np.pad(values, [(0, g - len(values)), (0, 0)])
