"""Results that need a fit's training rows, computed on first use.

A saved fit keeps them, so that `summary` and `compare` still work when the rows were left out of
the file. ``_storage/derived.py`` gives the key of each in that file.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Generic, TypeVar

from gmmsslm._core.arrays import Array
from gmmsslm._results.feature_summary import FeatureSummary
from gmmsslm._results.report import Check
from gmmsslm._warnings import FitError

Value = TypeVar("Value")


@dataclass(eq=False, slots=True)
class Lazy(Generic[Value]):
    """A value that is computed at most once, or the reason why it could not be computed."""

    value: Value | None = None
    failure: str | None = None

    @property
    def is_known(self) -> bool:
        """Whether the value, or the reason for its absence, is at hand."""
        return self.value is not None or self.failure is not None

    def get(self, compute: Callable[[], Value]) -> Value:
        """Return the value, computing it if need be. A `FitError` is remembered too."""
        if not self.is_known:
            try:
                self.value = compute()
            except FitError as error:
                self.failure = str(error)
        if self.value is None:
            raise FitError(self.failure)
        return self.value


@dataclass(eq=False, slots=True)
class Derived:
    """The lazy results of one fitted model. Most apply only to the result of `gmmsslm`."""

    # The covariance matrices of the rule's coefficients and ξ, in the order of `flatten`. A large
    # saved fit keeps only their diagonals.
    vcov: Lazy[Array] = field(default_factory=Lazy)
    sandwich: Lazy[Array] = field(default_factory=Lazy)
    # For each entry of ξ, (2, points): values of that entry, and the profile's normal scores.
    profiles: Lazy[list[Array]] = field(default_factory=Lazy)
    # For a logistic fit: the variances of the terms of `coef` by each of those two matrices, and
    # the profile, (2, points), of each of its finite log odds.
    log_odds_variances: Lazy[Array] = field(default_factory=Lazy)
    log_odds_sandwich: Lazy[Array] = field(default_factory=Lazy)
    log_odds_profiles: Lazy[list[Array]] = field(default_factory=Lazy)

    # The statistics of `missingness_test`, and the two factors that may divide them.
    likelihood_ratio: Lazy[float] = field(default_factory=Lazy)
    wald: Lazy[float] = field(default_factory=Lazy)
    design_effect: Lazy[float] = field(default_factory=Lazy)
    bartlett_factor: Lazy[float] = field(default_factory=Lazy)
    # Hausman's statistic, p-value, degrees of freedom and divisor, or [] if there is no such test.
    hausman: Lazy[list[float]] = field(default_factory=Lazy)

    # With sampling units, the effective number of parameters and the penalty of BIC. The second
    # pair is for an ignorable fit that is given a constant probability of a missing label.
    penalties: Lazy[list[float]] = field(default_factory=Lazy)
    penalties_with_missingness: Lazy[list[float]] = field(default_factory=Lazy)
    # A hash of the data, by which `compare` knows that two fits share them.
    fingerprint: Lazy[str] = field(default_factory=Lazy)

    # What the checks of the model found and, on a second line, the advice. It may be empty.
    misfit_message: Lazy[str] = field(default_factory=Lazy)
    # The statistics that an older file holds in place of that message, by their keys.
    older_checks: dict[str, Any] = field(default_factory=dict)
    # The outcome of each check that applies.
    checks: Lazy[list[Check]] = field(default_factory=Lazy)
    # The terms of ξ that have no finite estimate.
    infinite_terms: Lazy[list[str]] = field(default_factory=Lazy)
    # For a logistic fit without a ridge: the positions of the features that separate the classes;
    # whether each reported contrast is unbounded below and above, (t, 2); and values and normal
    # scores, (2, points), along the profile of each one that is unbounded on one side only.
    separating_columns: Lazy[list[int]] = field(default_factory=Lazy)
    unbounded_sides: Lazy[Array] = field(default_factory=Lazy)
    one_sided_profiles: Lazy[list[Array]] = field(default_factory=Lazy)
    # The effective number of labels in each class.
    labels_per_class: Lazy[list[float]] = field(default_factory=Lazy)

    # (raters, g) each: expected numbers of votes, and standard errors of the accuracies' logits.
    rater_votes: Lazy[Array] = field(default_factory=Lazy)
    rater_errors: Lazy[Array] = field(default_factory=Lazy)
    # The covariances of those logits within each rater, (raters, g, g).
    rater_covariances: Lazy[Array] = field(default_factory=Lazy)
    krippendorff_alpha: Lazy[float] = field(default_factory=Lazy)

    # The largest Mahalanobis distance of a training row from its nearest class.
    largest_distance: Lazy[float] = field(default_factory=Lazy)
    # The features' means and standard deviations, which give a logistic fit its distances.
    feature_moments: Lazy[list[list[float]]] = field(default_factory=Lazy)
    # The features' distributions in the training rows, with which new rows are compared.
    feature_summary: Lazy[FeatureSummary] = field(default_factory=Lazy)
    # The log-likelihood and the numbers of rows, for `glance` of a result such as that of `lda`.
    glance: Lazy[dict[str, float]] = field(default_factory=Lazy)
    # The held-out probability of each training row's own label, (n,).
    label_probabilities: Lazy[Array] = field(default_factory=Lazy)

    @property
    def is_empty(self) -> bool:
        """Whether nothing is known, as for parameters that were not fitted to any rows."""
        entries = [getattr(self, entry.name) for entry in fields(self)]
        return not any(isinstance(entry, Lazy) and entry.is_known for entry in entries)
