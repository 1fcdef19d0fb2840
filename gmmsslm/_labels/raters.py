"""A model of several raters' votes on an unobserved class, after Dawid and Skene (1979).

Each rater j has a confusion matrix C[j, k, l] = P(rater j votes for l | class k). The votes are
independent given the class, so a row whose class is unknown adds

    ℓ = log Σ_k τ_k P(the row's votes | class k)

to the log-likelihood. The log of P(the row's votes | class k) is called the row's *evidence*.

Each row of a confusion matrix is shrunk towards a target by ``strength`` pseudo-votes. The target
is the pooled matrix of all raters, adjusted to the rater's own habits. This shrinkage is this
package's own.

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
# A rater is taken to report a single class by design if, at the whole panel's rate of votes for
# that class, so long a run of identical votes has a probability below this.
_SINGLE_CLASS_LEVEL = 1e-3
# Class weights within this relative distance of a row's largest count as tied with it.
_TIE_TOLERANCE = 1e-9


class Raters(NamedTuple):
    """The raters' estimated confusion matrices."""

    confusion: Array  # (raters, g, g)
    strength: float  # the number of pseudo-votes by which each row of a matrix was shrunk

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
    tallies = per_rater_sums(votes, class_weights.T)
    if strength is None:
        strength = _estimate_strength(votes, class_weights)
    shrunk = tallies + strength * _shrinkage_target(tallies, strength)
    confusion = shrunk / shrunk.sum(axis=2, keepdims=True)
    return Raters(confusion, float(strength))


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


def single_class_raters(votes: csr_array, g: int) -> dict[int, int]:
    """Find the raters who report only one class by design, as a keyword rule does.

    The result maps the index of each such rater to the index of that class.
    """
    totals = votes.sum(axis=0).reshape(-1, g)  # (raters, g)
    usual_vote = totals.argmax(axis=1)
    uses_one_class = (totals > 0).sum(axis=1) == 1

    panel_rates = totals.sum(axis=0) / totals.sum()
    run_probability = panel_rates[usual_vote] ** totals.sum(axis=1)
    raters = np.flatnonzero(uses_one_class & (run_probability < _SINGLE_CLASS_LEVEL))
    return dict(zip(raters.tolist(), usual_vote[raters].tolist(), strict=True))


def with_implied_votes(votes: csr_array, g: int, single_class: dict[int, int]) -> csr_array:
    """Count the missing vote of a rater who only ever reports one class against that class.

    ``single_class`` comes from `single_class_raters`. Where such a rater did not vote on a row
    that has any vote, one vote is divided equally among the other g − 1 classes.
    """
    raters = np.array(list(single_class), dtype=int)
    reported = np.array(list(single_class.values()), dtype=int)
    rated_rows = np.flatnonzero(votes.sum(axis=1))
    their_votes = votes[:, raters * g + reported][rated_rows].toarray()  # (rated rows, raters)
    row_index, rater_index = np.nonzero(their_votes == 0)

    other_classes = (reported[rater_index, None] + np.arange(1, g)) % g  # (missing votes, g − 1)
    columns = (raters[rater_index, None] * g + other_classes).ravel()
    rows = rated_rows[row_index].repeat(g - 1)
    fractions = np.full(len(columns), 1 / (g - 1))
    implied = coo_array((fractions, (rows, columns)), shape=votes.shape)
    return votes + implied.tocsr()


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
