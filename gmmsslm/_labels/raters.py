"""Raters' votes on a hidden class: ℓ = log Σ_k τ_k P(votes | k), with a confusion matrix per rater.

Votes are a sparse matrix (n, raters·g) of how often each rater gave each row each class. A
confusion matrix C[rater, k, l] is P(vote l | class k). It is shrunk towards the pooled one by
``strength`` pseudo-votes for each class, which the votes themselves choose.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.special import gammaln

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import pair_products, posterior
from gmmsslm._core.sample import Records

_STRENGTHS = 2.0 ** np.arange(10)
# Added to each class of the pooled matrix. One is a right vote, which ties the class to its name.
POOLED_VOTES = 1.5


class Raters(NamedTuple):
    confusion: Array  # (raters, g, g)
    strength: float

    def evidence(self, votes: Any) -> Array:
        """log P(each row's votes | class): (g, n)."""
        return per_row_sums(votes, np.log(self.confusion)).T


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
    tallies, g = per_rater_sums(votes, class_weights.T), len(class_weights)
    pooled = tallies.sum(0) + np.eye(g) + (POOLED_VOTES - 1) / g
    pooled /= pooled.sum(1, keepdims=True)
    if strength is None:
        strength = max(_STRENGTHS, key=lambda x: _marginal_loglik(tallies, x * pooled, x))
    shrunk = tallies + strength * pooled
    return Raters(shrunk / shrunk.sum(2, keepdims=True), float(strength))


def _marginal_loglik(tallies: Array, prior: Array, strength: float) -> float:
    """Of tallies whose chances are Dirichlet with these parameters."""
    cells = (gammaln(tallies + prior) - gammaln(prior)).sum()
    return float(cells - (gammaln(tallies.sum(2) + strength) - gammaln(strength)).sum())


def evidence_terms(tau: Array, log_tau: Array, records: Records) -> tuple[Array, Array, Array]:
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
