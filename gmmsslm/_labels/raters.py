"""A model of several raters' votes on an unobserved class, after Dawid and Skene (1979).

Each rater j has a confusion matrix C[j, k, l] = P(rater j votes for l | class k). The votes are
independent given the class, so a row whose class is unknown adds

    ℓ = log Σ_k τ_k P(the row's votes | class k)

to the log-likelihood. The log of P(the row's votes | class k) is called the row's *evidence*.

Each row of a confusion matrix is shrunk towards a target by ``strength`` pseudo-votes. The target
is the pooled matrix of all raters, adjusted to the rater's own habits. This shrinkage is this
package's own.

A rater who only ever reports one class may be a keyword rule, or may have seen rows of one class
only. Given that such a rater voted, the vote is certain, so a matrix of their own would make it
worthless. These raters therefore share one matrix, as if one person had cast all their votes. That
is a valid model in both cases, and it takes no missing vote as evidence.

``votes`` is always a sparse matrix (n, raters·g). Its column j·g + l counts the votes of rater j
for class l. ``tallies`` (raters, g, g) are the expected counts of each rater's votes, by true class
and by vote. ``class_weights`` (g, n) are each row's expected counts in the classes.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.special import gammaln

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import pair_products, posterior
from gmmsslm._core.sample import LabelData

# The numbers of pseudo-votes among which the strength of the shrinkage is chosen: 4, 8, ..., 512.
_STRENGTHS = 2.0 ** np.arange(2, 10)
# The pseudo-votes that are added to each class of the pooled matrix. One of them is a correct
# vote, which ties the class to its name. The remainder is spread evenly over all possible votes.
POOLED_VOTES = 1.5
# The rounds of iterative proportional fitting that adjust the pooled matrix to a rater's habits.
_SCALING_ROUNDS = 4
# The Dirichlet concentrations among which that of the raters' class proportions is chosen. The
# small ones describe raters who each saw mostly one class. The last stands for a common mix.
_CONCENTRATIONS = (0.25, 1.0, 4.0, 1e6)
# Class weights within this relative distance of a row's largest count as tied with it.
_TIE_TOLERANCE = 1e-9


class Raters(NamedTuple):
    """The raters' estimated confusion matrices."""

    confusion: Array  # (raters, g, g)
    strength: float  # the number of pseudo-votes by which each row of a matrix was shrunk
    sharing: tuple[int, ...] = ()  # the positions of the raters who share one matrix

    @property
    def matrix_numbers(self) -> Array:
        """Which of the distinct matrices each rater has, (raters,)."""
        return _matrix_numbers(len(self.confusion), self.sharing)

    def merged(self, votes: csr_array) -> tuple[csr_array, "Raters"]:
        """Return the votes and the matrices with the raters who share a matrix as one rater."""
        numbers = self.matrix_numbers
        _, first_raters = np.unique(numbers, return_index=True)
        return _merge_raters(votes, numbers), Raters(self.confusion[first_raters], self.strength)

    def evidence(self, votes: csr_array) -> Array:
        """Return log P(each row's votes | class), with the shape (g, n)."""
        return per_row_sums(votes, np.log(self.confusion)).T

    def held_out_evidence(self, votes: csr_array, class_weights: Array) -> Array:
        """Return the leave-one-out evidence (g, n) of the rows to which the matrices were fitted.

        Each row's own votes are subtracted from the tallies, so that a vote cannot raise the
        estimate of its own reliability. The target of the shrinkage is not estimated again.
        """
        g = len(class_weights)
        n = votes.shape[0]
        votes = _merge_raters(votes, self.matrix_numbers)
        tallies = per_rater_sums(votes, class_weights.T)
        target = _shrinkage_target(tallies, self.strength)
        class_totals = tallies.sum(axis=2)  # (raters, g)

        # From here on, the first axis runs over the nonzero entries of the votes.
        entries = votes.tocoo()
        rater, vote = np.divmod(entries.col, g)
        n_votes = entries.data[:, None]
        votes_by_rater = coo_array((entries.data, (entries.row, rater))).tocsr()  # (n, raters)
        n_votes_of_rater = votes_by_rater[entries.row, rater][:, None]  # on this row, of any class

        # A row with a count above 1 stands for several observations, and only one is left out.
        single_weights = class_weights / np.maximum(class_weights.sum(axis=0), 1)
        left_out = single_weights.T[entries.row]  # (entries, g)

        remaining = np.maximum(tallies[rater, :, vote] - left_out * n_votes, 0)
        numerator = remaining + self.strength * target[rater, :, vote]
        denominator = class_totals[rater] - left_out * n_votes_of_rater + self.strength
        log_probabilities = n_votes * np.log(numerator / denominator)  # (entries, g)

        evidence = [
            np.bincount(entries.row, weights=of_class, minlength=n)
            for of_class in log_probabilities.T
        ]
        return np.array(evidence)


def per_row_sums(votes: csr_array, values: Array) -> Array:
    """Sum values[rater, k, vote, ...] over each row's votes. The result is (n, g, ...)."""
    _, g, _, *other_axes = values.shape
    by_column = values.swapaxes(1, 2).reshape(votes.shape[1], -1)  # (raters·g, g·...)
    return (votes @ by_column).reshape(-1, g, *other_axes)


def per_rater_sums(votes: csr_array, weights: Array) -> Array:
    """Sum the rows' weights (n, g, ...) over each rater's votes for each class.

    The result is (raters, g, g, ...), indexed by the rater, the true class and the vote.
    """
    n, g, *other_axes = weights.shape
    by_column = votes.T @ weights.reshape(n, -1)  # (raters·g, g·...)
    return by_column.reshape(-1, g, g, *other_axes).swapaxes(1, 2)


def fit_raters(votes: csr_array, class_weights: Array, strength: float | None = None) -> Raters:
    """Estimate the confusion matrices, given each row's expected count in each class.

    This is an M-step: C[j, k] is proportional to tallies[j, k] + strength · target[j, k]. By
    default the strength is estimated too.
    """
    vote_totals = np.bincount(votes.indices, weights=votes.data, minlength=votes.shape[1])
    is_reported = vote_totals.reshape(-1, len(class_weights)) > 0  # (raters, g)
    sharing = tuple(np.flatnonzero(is_reported.sum(axis=1) == 1).tolist())
    numbers = _matrix_numbers(len(is_reported), sharing)
    votes = _merge_raters(votes, numbers)

    tallies = per_rater_sums(votes, class_weights.T)
    if strength is None:
        strength = _estimate_strength(votes, class_weights)
    shrunk = tallies + strength * _shrinkage_target(tallies, strength)
    confusion = shrunk / shrunk.sum(axis=2, keepdims=True)
    return Raters(confusion[numbers], float(strength), sharing)


def assignment_offsets(votes: csr_array, class_weights: Array, raters: Raters) -> Array | None:
    """Return how much each row's raters change its log prior of each class (g, n), or else None.

    If rows are sorted by class and handed out in batches, a rater sees mostly one class. Under
    common class proportions π, that rater would seem to favour that class whatever the row. So
    rater j, with n_jk votes on rows of class k, gets the proportions

        π_jk = (n_jk + a π_k) / (Σ_k n_jk + a),

    where the concentration a maximises the marginal likelihood. A row's offset is the mean of
    log(π_jk / π_k) over its raters. The result is None if the raters saw about the same mix.
    Raters who share a matrix are left out, since their votes alone may decide which rows they have.
    """
    g = len(class_weights)
    has_own_matrix = np.ones(len(raters.confusion), dtype=bool)
    has_own_matrix[list(raters.sharing)] = False
    if has_own_matrix.sum() < 2:
        return None
    class_sizes = class_weights @ (np.diff(votes.indptr) > 0) + POOLED_VOTES
    pi = class_sizes / class_sizes.sum()
    seen = per_rater_sums(votes, class_weights.T).sum(axis=2)  # n_jk (raters, g)
    logliks = [_marginal_loglik(seen[has_own_matrix, None], pi, a) for a in _CONCENTRATIONS]
    concentration = _CONCENTRATIONS[np.argmax(logliks)]
    if concentration == _CONCENTRATIONS[-1]:
        return None

    own_pi = (seen + concentration * pi) / (seen.sum(axis=1, keepdims=True) + concentration)
    log_ratios = np.log(own_pi / pi) * has_own_matrix[:, None]  # (raters, g)
    totals = votes @ log_ratios.repeat(g, axis=0)  # (n, g)
    n_votes = votes @ has_own_matrix.repeat(g)  # (n,)
    return totals.T / np.maximum(n_votes, 1)


def _matrix_numbers(n_raters: int, sharing: tuple[int, ...]) -> Array:
    """Number the raters' matrices from 0, with one number for all the raters in ``sharing``."""
    owners = np.arange(n_raters)
    if len(sharing) < 2:
        return owners
    owners[list(sharing)] = min(sharing)
    _, numbers = np.unique(owners, return_inverse=True)
    return numbers


def _merge_raters(votes: csr_array, numbers: Array) -> csr_array:
    """Add up the votes of the raters who have the same number (raters,): (n, numbers·g)."""
    n_merged = numbers.max() + 1
    if n_merged == len(numbers):
        return votes
    g = votes.shape[1] // len(numbers)
    entries = votes.tocoo()
    rater, vote = np.divmod(entries.col, g)
    cells = (entries.row, numbers[rater] * g + vote)
    return coo_array((entries.data, cells), (votes.shape[0], n_merged * g)).tocsr()


def _pooled_confusion(tallies: Array) -> Array:
    """Return the confusion matrix (g, g) of all raters together, with `POOLED_VOTES` added."""
    g = tallies.shape[1]
    pooled = tallies.sum(axis=0) + np.eye(g) + (POOLED_VOTES - 1) / g
    return pooled / pooled.sum(axis=1, keepdims=True)


def _correct_votes(tallies: Array) -> Array:
    """Return each rater's number of votes for the true class (raters,)."""
    return tallies.trace(axis1=1, axis2=2)


def _estimate_strength(votes: csr_array, class_weights: Array) -> float:
    """Choose the strength of the shrinkage by maximum marginal likelihood (empirical Bayes).

    It is chosen once for the raters' whole tallies, and once for their numbers of correct and
    wrong votes. The weaker shrinkage is used, so that either kind of difference between the raters
    is preserved.

    Here each row counts wholly in its most probable class. Fractional tallies vary less than
    counts of votes do, which would make all raters look alike.
    """
    is_most_probable = class_weights >= class_weights.max(axis=0) * (1 - _TIE_TOLERANCE)
    n_tied = is_most_probable.sum(axis=0)
    hard_weights = is_most_probable * class_weights.sum(axis=0) / n_tied
    tallies = per_rater_sums(votes, hard_weights.T)
    from_tallies = _most_likely_strength(tallies, _pooled_confusion(tallies))

    correct = _correct_votes(tallies)
    wrong = tallies.sum(axis=(1, 2)) - correct
    outcomes = np.stack([correct, wrong], axis=-1)[:, None]  # (raters, 1, 2)
    # One pseudo-vote of each kind keeps the pooled accuracy away from 0 and 1.
    pooled_rates = (outcomes.sum(axis=0) + 1) / (outcomes.sum() + 2)
    from_accuracy = _most_likely_strength(outcomes, pooled_rates)
    return min(from_tallies, from_accuracy)


def _most_likely_strength(tallies: Array, mean: Array) -> float:
    """Return the one of `_STRENGTHS` that maximises `_marginal_loglik`."""
    logliks = [_marginal_loglik(tallies, mean, strength) for strength in _STRENGTHS]
    return _STRENGTHS[np.argmax(logliks)]


def _marginal_loglik(tallies: Array, mean: Array, strength: float) -> float:
    """Return the Dirichlet-multinomial log-likelihood of the tallies, up to a constant.

    Each vector of counts t, along the last axis, has probabilities that are Dirichlet with the
    parameters α = strength · mean. It contributes

        Σ_l [log Γ(t_l + α_l) − log Γ(α_l)] − [log Γ(Σ_l t_l + strength) − log Γ(strength)].
    """
    alpha = strength * mean
    cell_terms = gammaln(tallies + alpha) - gammaln(alpha)
    total_terms = gammaln(tallies.sum(axis=2) + strength) - gammaln(strength)
    return float(cell_terms.sum() - total_terms.sum())


def _shrinkage_target(tallies: Array, strength: float) -> Array:
    """Return the matrices (raters, g, g) towards which the confusion matrices are shrunk.

    Each is the pooled matrix, adjusted by iterative proportional fitting to the rater's number of
    votes for each class and number of correct votes. So a rater who is nearly always wrong is not
    assumed to be accurate on a class for which there are few votes.
    """
    pooled = _pooled_confusion(tallies)
    g = len(pooled)
    diagonal = range(g)

    # The margins to be matched, which are themselves shrunk towards the pooled matrix.
    smoothed = tallies + strength * pooled / g
    class_totals = smoothed.sum(axis=2, keepdims=True)  # (raters, g, 1)
    vote_totals = smoothed.sum(axis=1, keepdims=True)  # (raters, 1, g)
    correct = _correct_votes(smoothed)
    total = class_totals.sum(axis=(1, 2))
    wrong = total - correct

    fitted = class_totals * pooled  # (raters, g, g)
    for _ in range(_SCALING_ROUNDS):
        fitted *= vote_totals / fitted.sum(axis=1, keepdims=True)
        # The odds of a correct vote are matched by scaling the diagonal.
        fitted_correct = _correct_votes(fitted)
        odds_ratio = correct * (total - fitted_correct) / (fitted_correct * wrong)
        fitted[:, diagonal, diagonal] *= odds_ratio[:, None]
        fitted *= class_totals / fitted.sum(axis=2, keepdims=True)
    return fitted / class_totals


def evidence_terms(tau: Array, log_tau: Array, labels: LabelData) -> tuple[Array, Array, Array]:
    """Return ℓ (B, n), ∂ℓ/∂a_k (g, B, n) and ∂²ℓ/∂a_k∂a_l (pairs, B, n) for the votes.

    With ρ_k = P(class k | features, votes), the derivatives are ρ_k − τ_k and τ_k τ_l − ρ_k ρ_l.
    All three are multiplied by the unlabelled count, so a row of known class contributes nothing.
    """
    value, rho, _ = posterior(log_tau + labels.evidence)
    by_score = rho - tau
    by_pair = pair_products(tau, tau) - pair_products(rho, rho)
    counts = labels.unlabelled
    return counts * value, counts * by_score, counts * by_pair


def draw_votes(
    votes: csr_array, raters: Raters, classes: Array, rng: np.random.Generator
) -> csr_array:
    """Simulate new votes by the same raters on the same rows, given the rows' classes (n,)."""
    g = raters.confusion.shape[1]
    entries = votes.tocoo()
    # Each rater's number of votes on each row (n, raters). The conversions add up the classes.
    assignments = coo_array((entries.data, (entries.row, entries.col // g))).tocsr().tocoo()
    n_votes = assignments.data.round().astype(int)
    probabilities = raters.confusion[assignments.col, classes[assignments.row]]
    drawn = rng.multinomial(n_votes, probabilities)  # (assignments, g)

    assignment, vote = np.nonzero(drawn)
    counts = drawn[assignment, vote].astype(float)
    rows = assignments.row[assignment]
    columns = assignments.col[assignment] * g + vote
    return coo_array((counts, (rows, columns)), shape=votes.shape).tocsr()
