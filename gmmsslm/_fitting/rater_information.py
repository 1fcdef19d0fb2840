"""The observed information for the raters' confusion matrices.

C[r, k, l] is the probability that rater r votes l on a row of class k. Each row of a confusion
matrix is the softmax of unconstrained parameters φ[r, k, ·]. The information for φ is

    J = (the votes' information if every class were known)
        − (the information that is lost because the classes are hidden)
        + (the information in the shrinkage prior)
        − (the part of it that is used up by estimating the prior's target).

The target is the raters' pooled confusion matrix, adjusted to each rater's *habits*: how often the
rater gives each vote, and how often the rater is right. The prior and this treatment of it are
this package's own.

The last term is an approximation. Where many raters have few votes, it can exceed the information
that there is. `RaterInformation.profile` then subtracts only a part of it.

J has (raters·g²)² entries, so it is never formed. It is only multiplied by *directions* in φ, which
are arrays (raters, g, g, m) for m directions at a time, and it is inverted by conjugate gradients.
"""

from contextlib import suppress

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from gmmsslm._core.arrays import Array, chunks, outer, transposed
from gmmsslm._core.family import Family, State
from gmmsslm._core.posterior import posterior
from gmmsslm._core.sample import Sample
from gmmsslm._fitting.votes import offsets_for_raters
from gmmsslm._labels.raters import POOLED_VOTES, Raters, per_rater_sums, per_row_sums

# The axes of a direction that index φ. An inner product sums over them.
RATER_AXES = (0, 1, 2)

# Conjugate gradients stop after this many steps, or when the squared norm of the residual has
# fallen by this factor.
_MOST_CG_STEPS = 200
_CG_ACCURACY = 1e-8
# The first is added to each squared norm, so that a zero residual causes no division by zero. A
# squared norm below the second counts as zero.
_NORM_OFFSET = 1e-300
_ZERO_NORM = 1e-200

# The proportions of the last term of J that are tried in turn, before it is left out altogether.
_TARGET_PROPORTIONS = (1, 15 / 16, 7 / 8, 3 / 4, 1 / 2)

# An eigenvalue of the habits' information that is no larger than this counts as zero.
_HABIT_RANK_TOLERANCE = 1e-9
# The same for the pooled matrix's information, relative to its largest eigenvalue.
_POOLED_RANK_TOLERANCE = 1e-12

# `chunks` aims at arrays of this many entries.
_USUAL_CHUNK_ENTRIES = 2**16
# The directions are solved for in batches, so that a product has about this many entries.
_PRODUCT_ENTRIES = 2**22
# The chunks of rows in `cross` are about this many times the usual size.
_CROSS_CHUNK_FACTOR = 16

# The variances of the accuracies are exact up to this many accuracies, and up to this value of the
# number of votes times the number of accuracies.
_MOST_EXACT_ACCURACIES = 1000
_MOST_EXACT_WORK = 2e7
# Past those limits, the hidden classes are taken to inflate a variance by at most this factor.
_MOST_INFLATION = 10


class RaterInformation:
    """The information J for the raters of one sample, at a fit.

    ``votes`` is (n, raters·g). ``scores`` (g, n) are the class scores from the features alone.
    Raters who share a confusion matrix count as one rater here, in all arguments and results.
    """

    def __init__(self, sample: Sample, votes: csr_array, raters: Raters, scores: Array) -> None:
        """Compute the rows' posteriors, and the parts of J that all products use."""
        # ρ (g, n) holds the class probabilities given both the features and the votes.
        offsets = offsets_for_raters(sample, votes, raters, scores)
        _, self._rho, _ = posterior(scores + offsets + raters.evidence(votes))
        votes, raters = raters.merged(votes)
        self._votes = votes
        self._confusion = raters.confusion[..., None]  # C (raters, g, g, 1)
        self._unlabelled = sample.unlabelled[0].astype(float)  # (n,)
        self._class_weights = sample.labelled[0] + self._unlabelled * self._rho  # (g, n)

        # Each rater's expected number of votes on each class, with the prior's pseudo-votes.
        expected_votes = per_rater_sums(votes, self._class_weights.T)  # (raters, g, g)
        self._vote_totals = expected_votes.sum(axis=2) + raters.strength  # (raters, g)
        # The fitted count in each cell (raters, g, g, 1), which is also the preconditioner.
        self._fitted_counts = self._vote_totals[..., None, None] * self._confusion

        self._prior_information = _prior_information(raters)
        self._habit_factor = _habit_factor(self._prior_information)
        self._pooled_covariance = self._invert_pooled_information(raters.strength)
        self._target_proportion = 1.0

    @property
    def is_exact(self) -> bool:
        """Whether the variance of each accuracy allows for the estimation of all the others."""
        n_accuracies = self._vote_totals.size
        work = self._votes.nnz * n_accuracies
        return n_accuracies <= _MOST_EXACT_ACCURACIES and work <= _MOST_EXACT_WORK

    def solve(self, right: Array) -> Array:
        """Return J⁻¹ times the directions. If J proves not positive definite, raise LinAlgError."""
        # A product has n·g entries for each direction. The cost is scaled to what `chunks` expects.
        cost = max(1, self._rho.size * _USUAL_CHUNK_ENTRIES // _PRODUCT_ENTRIES)
        batches = chunks(right.shape[-1], cost, least=1)
        solutions = [self._conjugate_gradients(right[..., batch]) for batch in batches]
        return np.concatenate(solutions, axis=-1)

    def profile(self, cross: Array, theta_information: Array) -> tuple[Array, Array]:
        """Return J⁻¹K and the Schur complement H − K'J⁻¹K, for K from `cross` and H (s, s).

        This also fixes the proportion of J's last term. It is the largest one for which the joint
        information of φ and θ is positive definite. Without that term the prior's target counts as
        known, and the information is positive definite wherever the EM algorithm is stable.
        """
        # Solving for a direction without any pattern reveals a negative eigenvalue that K misses.
        patternless = np.sin(np.arange(self._confusion.size) ** 2).reshape(self._confusion.shape)
        probe = self._by_phi(patternless * np.sqrt(self._fitted_counts))
        for proportion in _TARGET_PROPORTIONS:
            self._target_proportion = proportion
            with suppress(np.linalg.LinAlgError):
                self.solve(probe)
                response, complement = self._schur_complement(cross, theta_information)
                np.linalg.cholesky(complement)
                return response, complement
        self._target_proportion = 0.0
        return self._schur_complement(cross, theta_information)

    def _schur_complement(self, cross: Array, theta_information: Array) -> tuple[Array, Array]:
        """Return J⁻¹K and H − K'J⁻¹K."""
        response = self.solve(cross)
        lost = np.tensordot(cross, response, axes=(RATER_AXES, RATER_AXES))
        return response, theta_information - lost

    def cross(self, family: Family, state: State) -> Array:
        """Return ∂²F/∂φ∂θ, the objective's mixed derivatives at one point: (raters, g, g, s).

        The gradient by φ depends on θ only through ρ, and ∂ρ_k/∂a_l = ρ_k (δ_kl − ρ_l) for the
        class scores a_l.
        """
        g, n = self._rho.shape
        n_raters = len(self._confusion)
        identity = np.eye(g)[..., None, None]
        by_log_confusion = np.zeros((n_raters, g, g, family.size))
        for chunk in chunks(n, g * family.size // _CROSS_CHUNK_FACTOR + 1):
            rows = family.expand(family.sample.rows[..., chunk])
            scored = family.scores(state, rows)
            rho = self._rho[:, None, chunk]  # (g, 1, rows)
            # The derivative of a row's weight in class k by a_l: (g, g, 1, rows).
            by_score = self._unlabelled[chunk] * rho[:, None] * (identity - rho)
            by_theta = [family.row_gradients(state, rows, scored, by_score[k]) for k in range(g)]
            by_log_confusion += per_rater_sums(self._votes[chunk], np.stack(by_theta, axis=1))
        return self._by_phi(by_log_confusion)

    def row_changes(self, directions: Array, chunk: slice) -> Array:
        """Differentiate these rows' log-likelihoods along each direction: (rows, m)."""
        log_changes = self._log_confusion_changes(directions)
        evidence_changes = per_row_sums(self._votes[chunk], log_changes)  # (rows, g, m)
        return np.einsum("kn,nkm->nm", self._class_weights[:, chunk], evidence_changes)

    def logit_slopes(self) -> Array:
        """Differentiate the logit of each accuracy C[r, k, k] by φ: (raters, g, g, raters·g).

        The derivative by φ[r, k, l] is (δ_kl − C[r, k, l]) / (1 − C[r, k, k]). The derivatives by
        the φ of other raters and other classes are zero.
        """
        n_raters, g = self._vote_totals.shape
        is_same_row = np.eye(n_raters * g).reshape(n_raters, g, 1, -1)
        log_slopes = np.eye(g)[..., None] - self._confusion  # (raters, g, g, 1)
        error_rates = 1 - self._accuracies()
        return is_same_row * log_slopes / error_rates[..., None, None]

    def logit_covariances(self, response: Array, theta_covariance: Array) -> Array:
        """Return the covariances of the logits of each rater's accuracies: (raters, g, g).

        They are b'Vb + d'J⁻¹d. Here V (s, s) is the covariance of θ, and d is a logit's derivative
        by φ. Its derivative b by θ comes from ``response`` (raters, g, g, s), the derivative of the
        best φ by θ. Unless `is_exact`, the second term has approximate variances and correlations
        of 1, which can only overstate the variance of a rater's mean accuracy.
        """
        log_changes = self._log_confusion_changes(response)
        log_accuracy_by_theta = log_changes.diagonal(axis1=1, axis2=2).swapaxes(1, 2)
        error_rates = 1 - self._accuracies()
        by_theta = log_accuracy_by_theta / error_rates[..., None]  # b (raters, g, s)
        through_theta = by_theta @ theta_covariance @ transposed(by_theta)
        if not self.is_exact:
            errors = 1 / np.sqrt(self._separate_information())
            return through_theta + outer(errors, errors)

        slopes = self.logit_slopes()
        shape = (-1, *error_rates.shape)  # (entries of φ, raters, g)
        solutions = self.solve(slopes).reshape(shape)
        return through_theta + np.einsum("irk,irl->rkl", slopes.reshape(shape), solutions)

    def _accuracies(self) -> Array:
        """Return C[r, k, k], the probability of a correct vote: (raters, g)."""
        return self._confusion[..., 0].diagonal(axis1=1, axis2=2)

    def _separate_information(self) -> Array:
        """Approximate the information for each accuracy's logit, as if all else were known.

        With every class known, it would be the binomial N A (1 − A), for N votes and the accuracy
        A. A vote l on an unlabelled row takes ρ_k (1 − ρ_k)(δ_kl − A)² from that.
        """
        accuracies = self._accuracies()  # (raters, g)
        complete = self._vote_totals * accuracies * (1 - accuracies)

        class_variances = self._unlabelled * self._rho * (1 - self._rho)  # (g, n)
        variance_totals = per_rater_sums(self._votes.power(2), class_variances.T)
        residuals = np.eye(len(self._rho)) - accuracies[..., None]  # (raters, g, g)
        lost = (variance_totals * residuals**2).sum(axis=2)
        return np.maximum(complete - lost, complete / _MOST_INFLATION)

    def _log_confusion_changes(self, directions: Array) -> Array:
        """Return the change of log C along each direction v, which is v_l − Σ_j C_j v_j."""
        return directions - (self._confusion * directions).sum(axis=2, keepdims=True)

    def _by_phi(self, by_log_confusion: Array) -> Array:
        """Convert derivatives u by log C to derivatives by φ, which are u_l − C_l Σ_j u_j."""
        totals = by_log_confusion.sum(axis=2, keepdims=True)
        return by_log_confusion - self._confusion * totals

    def _invert_pooled_information(self, strength: float) -> Array:
        """Return the pseudo-inverse (g², g²) of the information for the pooled matrix.

        The pooled matrix moves the targets of all raters alike. Its information is therefore the
        sum of their priors' information, plus that of its own pseudo-votes, less the part that
        the raters' habits use up.
        """
        n_raters = len(self._confusion)
        summed_priors = block_diag(*self._prior_information.sum(axis=0))
        information = summed_priors * (1 + POOLED_VOTES / (strength * n_raters))
        information -= np.tensordot(self._habit_factor, self._habit_factor, axes=([0, 2], [0, 2]))
        return np.linalg.pinv(information, _POOLED_RANK_TOLERANCE, hermitian=True)

    def _prior_product(self, directions: Array) -> Array:
        """Multiply by the prior's information, with the habits free and the pooled matrix fixed."""
        flat_directions = directions.reshape(len(directions), -1, directions.shape[-1])
        product = self._prior_information @ directions
        used_by_habits = self._habit_factor @ (transposed(self._habit_factor) @ flat_directions)
        return product - used_by_habits.reshape(product.shape)

    def _lost_product(self, log_changes: Array) -> Array:
        """Multiply by the information that the hidden classes lose, given the changes of log C.

        That information is the posterior covariance of the complete-data gradient, summed over the
        unlabelled rows.
        """
        rho = self._rho.T[..., None]  # (n, g, 1)
        evidence_changes = per_row_sums(self._votes, log_changes)  # (n, g, m)
        mean_changes = (rho * evidence_changes).sum(axis=1, keepdims=True)
        rho_changes = rho * (evidence_changes - mean_changes)
        weight_changes = self._unlabelled[:, None, None] * rho_changes
        return self._by_phi(per_rater_sums(self._votes, weight_changes))

    def _product(self, directions: Array) -> Array:
        """Return J times the directions."""
        log_changes = self._log_confusion_changes(directions)
        complete = self._fitted_counts * log_changes
        lost = self._lost_product(log_changes)
        # The fitted counts include the pseudo-votes as if their target were known. That part is
        # taken out, and replaced by one that allows for the estimation of the target.
        known_target = self._prior_information @ directions
        prior = self._prior_product(directions)

        pooled_gradient = prior.sum(axis=0).reshape(len(self._pooled_covariance), -1)  # (g², m)
        pooled_change = self._pooled_covariance @ pooled_gradient
        used_by_pooling = self._prior_product(pooled_change.reshape(1, *directions.shape[1:]))
        used_by_target = known_target - prior + used_by_pooling
        return complete - lost - self._target_proportion * used_by_target

    def _conjugate_gradients(self, right: Array) -> Array:
        """Solve J x = b for m right-hand sides b together, preconditioned by the fitted counts."""
        solution = np.zeros_like(right)
        residual = right
        direction = residual / self._fitted_counts
        squared_norm = (residual * direction).sum(axis=RATER_AXES) + _NORM_OFFSET  # (m,)
        target = _CG_ACCURACY * squared_norm + _ZERO_NORM
        for _ in range(_MOST_CG_STEPS):
            is_active = squared_norm > target
            if not is_active.any():
                break
            product = self._product(direction)
            curvature = (direction * product).sum(axis=RATER_AXES)
            curvature = np.where(is_active, curvature, 1)
            if not curvature.min() > 0:
                raise np.linalg.LinAlgError(
                    "The information matrix of the raters is not positive definite."
                )
            length = np.where(is_active, squared_norm / curvature, 0.0)
            solution = solution + length * direction
            residual = residual - length * product

            previous_norm = squared_norm
            squared_norm = (residual**2 / self._fitted_counts).sum(axis=RATER_AXES) + _NORM_OFFSET
            ratio = squared_norm / previous_norm
            direction = residual / self._fitted_counts + ratio * direction
        return solution


def _prior_information(raters: Raters) -> Array:
    """Return the information in the prior's pseudo-votes, if their target were known.

    For each row c of a confusion matrix it is the multinomial strength · (diag c − cc'). The result
    is (raters, g, g, g).
    """
    confusion = raters.confusion
    diagonals = confusion[..., None] * np.eye(confusion.shape[1])
    return raters.strength * (diagonals - outer(confusion, confusion))


def _habit_factor(prior_information: Array) -> Array:
    """Return U (raters, g², g + 1), where UU' is the prior information that the habits use up.

    The columns of a matrix X give the effect of the g + 1 habits on φ. With B the prior's
    information, UU' = BX [(1 + 1/g) X'BX]⁺ X'B. The term 1/g is there because the habits are
    themselves shrunk, by 1/g of the prior's pseudo-votes.
    """
    n_raters, g = prior_information.shape[:2]
    vote_effects = np.tile(np.eye(g), (g, 1, 1))  # Each raises one column of the matrix.
    accuracy_effect = np.eye(g)  # This raises the diagonal.
    design = np.dstack([vote_effects, accuracy_effect])  # X (g, g, g + 1)
    weighted_design = (prior_information @ design).reshape(n_raters, g * g, -1)  # BX
    habit_information = (1 + 1 / g) * design.reshape(g * g, -1).T @ weighted_design

    eigenvalues, eigenvectors = np.linalg.eigh(habit_information)
    # Dividing by infinity drops the combinations of habits that have no effect.
    eigenvalues = np.where(eigenvalues > _HABIT_RANK_TOLERANCE, eigenvalues, np.inf)
    return weighted_design @ eigenvectors / np.sqrt(eigenvalues)[:, None]
