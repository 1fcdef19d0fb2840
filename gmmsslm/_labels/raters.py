"""Raters' votes on a hidden class: ℓ = log Σ_k τ_k P(votes | k), with a confusion matrix per rater.

Votes are a sparse matrix (n, raters·g) of how often each rater gave each row each class. A
confusion matrix C[rater, k, l] is P(vote l | class k). Each of its rows is shrunk, by
``strength`` pseudo-votes, towards the panel's pooled matrix as tilted to the rater's own habits.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.special import gammaln

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import pair_products, posterior
from gmmsslm._core.sample import LabelData

_STRENGTHS = 2.0 ** np.arange(2, 10)
# Added to each class of the pooled matrix. One is a right vote, which ties the class to its name.
POOLED_VOTES = 1.5
_HABIT_STEPS = 4
# A rater gives only one answer by design if the panel's usual answers would do so this rarely.
_ONE_ANSWER_BELOW = 1e-3


class Raters(NamedTuple):
    confusion: Array  # (raters, g, g)
    strength: float

    def evidence(self, votes: Any) -> Array:
        """log P(each row's votes | class): (g, n)."""
        return per_row_sums(votes, np.log(self.confusion)).T

    def held_out_evidence(self, votes: Any, class_weights: Array) -> Array:
        """The same for the rows that the matrices were fitted to, with these expected counts
        (g, n). Each row's own votes are left out of them, so that no vote vouches for itself.
        """
        g, cast = len(class_weights), votes.tocoo()
        rater, answer = np.divmod(cast.col, g)
        tallies = per_rater_sums(votes, class_weights.T)
        target, sizes = _target(tallies, self.strength), tallies.sum(2)
        one_copy = (class_weights / np.maximum(class_weights.sum(0), 1)).T[cast.row]  # (votes, g)
        own = one_copy * cast.data[:, None]
        by_same_rater = coo_array((cast.data, (cast.row, rater))).tocsr()[cast.row, rater]
        prior = self.strength * target[rater, :, answer]
        left = np.maximum(tallies[rater, :, answer] - own, 0) + prior
        total = sizes[rater] - one_copy * by_same_rater[:, None] + self.strength
        logs = cast.data[:, None] * np.log(left / total)
        return np.array([np.bincount(cast.row, part, votes.shape[0]) for part in logs.T])


def per_row_sums(votes: Any, values: Array) -> Array:
    """Σ over each row's votes of values[rater, k, vote, ...]: (n, g, ...)."""
    _, g, _, *more = values.shape
    return (votes @ values.swapaxes(1, 2).reshape(votes.shape[1], -1)).reshape(-1, g, *more)


def per_rater_sums(votes: Any, weights: Array) -> Array:
    """Σ over each rater's votes of the rows' weights (n, g, ...): (raters, g, g, ...)."""
    n, g, *more = weights.shape
    return (votes.T @ weights.reshape(n, -1)).reshape(-1, g, g, *more).swapaxes(1, 2)


def fit_raters(votes: Any, class_weights: Array, strength: float | None = None) -> Raters:
    """The confusion matrices, given each row's expected count in each class (g, n)."""
    tallies = per_rater_sums(votes, class_weights.T)
    if strength is None:
        strength = _likeliest_strength(votes, class_weights)
    shrunk = tallies + strength * _target(tallies, strength)
    return Raters(shrunk / shrunk.sum(2, keepdims=True), float(strength))


def _pooled(tallies: Array) -> Array:
    g = tallies.shape[1]
    pooled = tallies.sum(0) + np.eye(g) + (POOLED_VOTES - 1) / g
    return pooled / pooled.sum(1, keepdims=True)


def _likeliest_strength(votes: Any, class_weights: Array) -> float:
    """For the raters' tallies by class, or for their counts of right votes if those differ more.

    Each row counts in its likeliest class: tallies of shares vary less than counts of votes do,
    which would make all raters look alike.
    """
    is_top = class_weights >= class_weights.max(0) * (1 - 1e-9)
    tallies = per_rater_sums(votes, (is_top * class_weights.sum(0) / is_top.sum(0)).T)
    right = tallies.trace(0, 1, 2)
    overall = np.stack([right, tallies.sum((1, 2)) - right], axis=-1)[:, None]  # (raters, 1, 2)
    cases = (tallies, _pooled(tallies)), (overall, (overall.sum(0) + 1) / (overall.sum() + 2))
    fits = [[_marginal_loglik(seen, usual, x) for x in _STRENGTHS] for seen, usual in cases]
    return _STRENGTHS[np.argmax(fits, axis=1).min()]


def _target(tallies: Array, strength: float) -> Array:
    """The pooled matrix, rescaled by turns to each rater's share of each answer, and of right ones.

    So a rater who is nearly always wrong is not taken to be good on a class with few votes.
    """
    pooled = _pooled(tallies)
    tallies = tallies + strength * pooled / len(pooled)
    sizes, answers = tallies.sum(2, keepdims=True), tallies.sum(1, keepdims=True)
    right, total, each = tallies.trace(0, 1, 2), sizes.sum((1, 2)), range(len(pooled))
    expected = sizes * pooled  # (raters, g, g)
    for _ in range(_HABIT_STEPS):
        expected *= answers / expected.sum(1, keepdims=True)
        so_far = expected.trace(0, 1, 2)
        expected[:, each, each] *= (right * (total - so_far) / (so_far * (total - right)))[:, None]
        expected *= sizes / expected.sum(2, keepdims=True)
    return expected / sizes


def single_class_raters(votes: Any, g: int) -> dict[int, int]:
    """The raters who give only one answer by design, as a keyword rule does, with that answer."""
    totals = votes.sum(0).reshape(-1, g)  # (raters, g)
    answer = totals.argmax(1)
    by_chance = (totals.sum(0) / totals.sum())[answer] ** totals.sum(1)
    by_design = np.flatnonzero(((totals > 0).sum(1) == 1) & (by_chance < _ONE_ANSWER_BELOW))
    return dict(zip(by_design.tolist(), answer[by_design].tolist(), strict=True))


def with_implied_votes(votes: Any, g: int, only: dict[int, int]) -> Any:
    """Their silence is a vote shared among the other classes, on each row that has any vote."""
    raters, answers = (np.array(list(x), dtype=int) for x in (only, only.values()))
    rated = np.flatnonzero(votes.sum(1))
    row, which = np.nonzero(votes[:, raters * g + answers][rated].toarray() == 0)
    others = raters[which, None] * g + (answers[which, None] + np.arange(1, g)) % g
    places = rated[row].repeat(g - 1), others.ravel()
    return votes + coo_array((np.full(others.size, 1 / (g - 1)), places), votes.shape).tocsr()


def _marginal_loglik(tallies: Array, chances: Array, strength: float) -> float:
    """Of tallies whose chances are Dirichlet about these ones."""
    prior = strength * chances
    cells = (gammaln(tallies + prior) - gammaln(prior)).sum()
    return float(cells - (gammaln(tallies.sum(2) + strength) - gammaln(strength)).sum())


def evidence_terms(tau: Array, log_tau: Array, records: LabelData) -> tuple[Array, Array, Array]:
    """ℓ of the rows whose class is not certain (B, n), ∂ℓ/∂a_k and ∂²ℓ/∂a_k∂a_l."""
    log_chance, rho, _ = posterior(log_tau + records.evidence)
    by_pair = pair_products(tau, tau) - pair_products(rho, rho)
    return tuple(records.unlabelled * part for part in (log_chance, rho - tau, by_pair))  # type: ignore[return-value]


def draw_votes(votes: Any, raters: Raters, classes: Array, rng: np.random.Generator) -> Any:
    """New votes by the same raters on the same rows, whose classes (n,) are known."""
    g, cast = raters.confusion.shape[1], votes.tocoo()
    panel = coo_array((cast.data, (cast.row, cast.col // g))).tocsr().tocoo()
    drawn = rng.multinomial(
        panel.data.round().astype(int), raters.confusion[panel.col, classes[panel.row]]
    )
    which, vote = np.nonzero(drawn)
    places = panel.row[which], panel.col[which] * g + vote
    return coo_array((drawn[which, vote].astype(float), places), shape=votes.shape).tocsr()
