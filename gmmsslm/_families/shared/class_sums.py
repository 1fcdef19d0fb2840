"""The sufficient statistics of Gaussian classes, and the starting values that they give.

The sum of (1, y)(1, y)' over some rows is a (p + 1)×(p + 1) matrix that holds their number, Σy and
Σyy'. Such matrices can be added, so a prior or a provisional classification of the unlabelled rows
is simply a further term in the sum of each class.

In the shapes, S is the number of samples, g the number of classes, p the number of features and n
the number of rows.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from gmmsslm._core.arrays import Array, moments, transposed
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.mixture import Mixture, from_moments
from gmmsslm._families.shared.whitening import has_missing_values

# A class is nearly singular if its standardised variance in some direction is below this.
_SPURIOUS_VARIANCE = 1e-3

# For starting values, this many average rows are added to a class to keep its covariance positive
# definite. A class with few labels needs more of them.
_START_ROWS_IF_FEW_LABELS = 1.0
_START_ROWS_OTHERWISE = 1e-3

# The pilot fit that gives the target of shrinkage makes this many M-steps. Each adds some average
# rows to every class. The last adds just enough to avoid 0/0, so that the target is not distorted.
_PILOT_STEPS = 6
_PILOT_ROWS = 1.0
_PILOT_ROWS_IN_LAST_STEP = 1e-12
# This floor keeps the pilot's log variances finite when a feature is constant within a class.
_PILOT_MIN_VARIANCE = 1e-30


def min_reliable_labels(p: int) -> int:
    """Return the number of labels that a class needs for a reliable p×p covariance.

    This is the package's own rule of thumb: three times the p + 1 rows that are needed for a
    sample covariance to be nonsingular.
    """
    return 3 * (p + 1)


class ClassSums:
    """The sums of (1, y)(1, y)' over standardised rows, with the prior and the shrinkage target.

    Attributes
    ----------
    rows : (S or 1, p, n)
        The rows, with missing values replaced by zero.
    labelled : (S, g, p + 1, p + 1)
        The sum over the labelled rows of each class, plus ``spec.prior`` average rows.
    unlabelled, total : (S, p + 1, p + 1)
        The sums over the unlabelled rows and over all rows, without the prior.
    average_row : (S, 1, p + 1, p + 1)
        The mean over all rows. It acts as one row with the mean and covariance of the whole sample.
    shrinks : bool
        Whether the covariances are shrunk. If not, the next two arrays are empty.
    target : (S, g or 1, p, p)
        The diagonal matrices D_k towards which the covariances are shrunk.
    pseudo_rows : (S, g)
        Shrinkage acts as m_k further rows in class k, which say only that its covariance is D_k.
        For the shrinkage s, the density weight α and the class size n_k, m_k = α n_k s / (1 − s).
        If all rows are labelled and α = 1, the estimate is then (1 − s)Σ_k + s D_k.
    """

    def __init__(self, rows: Array, sample: Sample, spec: Spec) -> None:
        """Sum the standardised ``rows`` (S or 1, p, n), with the counts of ``sample``."""
        self.spec = spec
        self.p = rows.shape[1]
        self.rows = rows
        self.is_missing: Array | None = None  # (p, n)
        if has_missing_values(rows):
            self.is_missing = np.isnan(rows[0])
            self.rows = np.nan_to_num(rows)

        # The unlabelled rows are summed as if they were one more class.
        weights = np.concatenate([sample.labelled, sample.unlabelled[:, None]], axis=1)
        sums = self._moments(self.rows, weights)  # (S, g + 1, p + 1, p + 1)
        self.unlabelled = sums[:, -1]
        self.total = sums.sum(axis=1)
        self.average_row = self.total[:, None] / self.total[:, None, :1, :1]
        self.labelled = sums[:, :-1] + spec.prior * self.average_row

        self.shrinks = spec.shrinkage > 0 and not spec.diagonal
        self.pseudo_rows = self.target = np.zeros(0)
        if self.shrinks:
            class_sizes, variances = self._diagonal_pilot(sample)
            odds = spec.shrinkage / (1 - spec.shrinkage)
            self.pseudo_rows = spec.density_weight * odds * class_sizes
            self.target = variances[..., None] * np.eye(self.p)

    def _moments(self, rows: Array, weights: Array) -> Array:
        """Return the sums (S, k, p + 1, p + 1) of (1, y)(1, y)' under weights (S, k, n).

        A missing value counts as an independent value with mean 0 and variance 1. That is accurate
        enough for starting values and for the prior.
        """
        sums = moments(rows, weights)
        if self.is_missing is not None:
            features = np.arange(1, self.p + 1)
            sums[..., features, features] += weights @ self.is_missing.T.astype(float)
        return sums

    def _diagonal_pilot(self, sample: Sample) -> tuple[Array, Array]:
        """Return class sizes (S, g) and variances (S, g or 1, p) from a few steps of EM.

        The pilot model has Gaussian classes with independent features, and ignores why labels are
        missing. It starts from the labelled rows, and skips missing feature values.
        """
        if self.is_missing is None:
            observed = np.ones(self.rows.shape[1:])
        else:
            observed = 1.0 - self.is_missing
        # The powers 1, y and y² of every value. All three are zero where the value is missing.
        powers = np.stack(np.broadcast_arrays(observed, self.rows, self.rows**2))  # (3, S, p, n)
        mean_powers = powers @ sample.counts[..., None] / self.total[:, :1, :1]
        mean_powers = transposed(mean_powers)  # (3, S, 1, p)

        unlabelled = sample.unlabelled[:, None]  # (S, 1, n)
        weights = sample.labelled.astype(float)  # (S, g, n)
        steps_before_last = _PILOT_STEPS - 1 if unlabelled.any() else 0
        for _ in range(steps_before_last):
            class_sizes, mu, variances = self._pilot_m_step(
                powers, mean_powers, weights, added_rows=_PILOT_ROWS
            )
            tau = _diagonal_posterior(powers, class_sizes, mu, variances)
            weights = sample.labelled + unlabelled * tau
        class_sizes, _, variances = self._pilot_m_step(
            powers, mean_powers, weights, added_rows=_PILOT_ROWS_IN_LAST_STEP
        )
        return class_sizes, variances

    def _pilot_m_step(
        self, powers: Array, mean_powers: Array, weights: Array, added_rows: float
    ) -> tuple[Array, Array, Array]:
        """Return weighted class sizes (S, g), means (S, g, p) and variances (S, g or 1, p).

        Each class gets ``added_rows`` average rows, besides those of the prior.
        """
        average_rows = self.spec.prior + added_rows
        class_sizes = weights.sum(axis=2) + average_rows
        power_sums = weights @ transposed(powers) + average_rows * mean_powers  # (3, S, g, p)
        counts, sums, sums_of_squares = power_sums
        mu = sums / counts
        variances = np.maximum(sums_of_squares / counts - mu**2, _PILOT_MIN_VARIANCE)
        if self.spec.common:
            pooled_scatter = (counts * variances).sum(axis=1, keepdims=True)
            variances = pooled_scatter / counts.sum(axis=1, keepdims=True)
        return class_sizes, mu, variances

    def fit(self, sums: Array, samples: Array | slice) -> Mixture:
        """Return the mixtures for the class sums (B, g, p + 1, p + 1), with any shrinkage applied.

        ``samples`` says which sample each of the B sums belongs to. The covariances are pooled if
        they are common, but no other constraint of the covariance form is imposed.
        """
        mixture = from_moments(sums, self.spec.common)
        if not self.shrinks:
            return mixture
        shrinkage = self.spec.shrinkage
        sigma = (1 - shrinkage) * mixture.sigma + shrinkage * self.target[samples]
        return mixture._replace(sigma=sigma)

    def starting_mixtures(self, memberships: Array | None, samples: Array) -> Mixture:
        """Return starting values for the B samples whose positions are ``samples``.

        ``memberships`` (B, k, g, n) holds k provisional classifications of the unlabelled rows, as
        weights. Each is added to the labelled rows, which gives a batch of B·k mixtures. If it is
        None, B mixtures are fitted to the labelled rows alone.
        """
        labelled = self.labelled[samples]
        has_few_labels = labelled[..., :1, :1] < min_reliable_labels(self.p)
        added_rows = np.where(has_few_labels, _START_ROWS_IF_FEW_LABELS, _START_ROWS_OTHERWISE)
        sums = labelled + added_rows * self.average_row[samples]
        if memberships is None:
            return self.fit(sums, samples)

        batch_size, start_count, g, n = memberships.shape
        rows = self.rows if len(self.rows) == 1 else self.rows[samples]
        weights = memberships.reshape(batch_size, start_count * g, n)
        unlabelled_sums = self._moments(rows, weights).reshape(-1, *sums.shape[1:])
        sums = sums.repeat(start_count, axis=0) + unlabelled_sums
        return self.fit(sums, samples.repeat(start_count))

    def spurious_maxima(self, samples: Array, get_mixture: Callable[[], Mixture]) -> Array | None:
        """Say which of B fits are spurious maxima, or return None if none of them can be.

        With unconstrained covariances, the likelihood is unbounded as a class collapses onto p
        rows or fewer, and there are meaningless local maxima near such points. By this package's
        own rule, a fit is spurious if one class has at most p labels, has fewer than
        ``few_labels(p)`` expected rows, and is nearly singular.

        ``get_mixture`` returns the fits in standardised units. It is called only when needed.
        """
        is_penalised = self.spec.prior or self.shrinks
        if self.spec.covariance != "VVV" or is_penalised or not self.p:
            return None
        can_collapse = self.labelled[samples, :, 0, 0] <= self.p  # (B, g)
        if not can_collapse.any():
            return None
        mixture = get_mixture()
        class_sizes = mixture.pi * self.total[samples, :1, 0]
        is_small = class_sizes < min_reliable_labels(self.p)
        min_variance = np.linalg.eigvalsh(mixture.sigma)[..., 0]
        is_nearly_singular = min_variance < _SPURIOUS_VARIANCE
        return (can_collapse & is_small & is_nearly_singular).any(axis=1)


def _diagonal_posterior(powers: Array, class_sizes: Array, mu: Array, variances: Array) -> Array:
    """Return the posterior probabilities τ (S, g, n) of classes with independent features.

    Up to a constant, −2 log N(y; μ, σ²) = (log σ² + μ²/σ²) − (2μ/σ²) y + (1/σ²) y². This is linear
    in the ``powers`` 1, y and y², so the sum over the features is three matrix products.
    """
    observed, rows, squared_rows = powers
    deviance = (np.log(variances) + mu**2 / variances) @ observed  # (S, g, n)
    deviance += (-2 * mu / variances) @ rows
    deviance += (1 / variances) @ squared_rows
    scores = np.log(class_sizes)[..., None] - deviance / 2
    return softmax(scores, axis=1)
