"""A Bayesian multinomial logistic (softmax) regression: its posterior mode and posterior draws."""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, chunks
from gmmsslm._core.posterior import posterior
from gmmsslm._core.regression import newton_maximise

# The search for the mode stops after this many Newton steps, or once the squared length of a step
# in posterior standard deviations is below the tolerance.
_MAX_STEPS = 50
_TOLERANCE = 1e-10
# The fractions of a Newton step among which the line search chooses.
_STEP_FRACTIONS = 0.25 ** np.arange(5)
# The pool of proposals is this many times as large as the number of draws.
_PROPOSALS_PER_DRAW = 3
# Each draw is chosen from this many proposals of the pool.
_CANDIDATES_PER_DRAW = 64
# The fewest rows in a chunk. It is small because each row is scored under many coefficients.
_MIN_CHUNK_ROWS = 16


class SoftmaxRegression(NamedTuple):
    """A multinomial logistic regression of m rows on d terms, with independent normal priors.

    Row i belongs to class k with the probability τ_ki, where

        τ_ki ∝ exp(offset[k, i] + β · design[:, k, i]),      β_j ~ N(0, sd_j²).
    """

    offset: Array  # (g, m)
    design: Array  # (d, g, m)
    counts: Array  # each row's observed count in each class, which may be fractional (g, m)
    sd: Array  # the prior standard deviations (d,)

    def log_density(self, betas: Array) -> Array:
        """Return the log posterior density (S,), up to a constant, at S values of β (S, d).

        It is Σ_ki counts_ki log τ_ki − Σ_j (β_j / sd_j)² / 2.
        """
        g, m = self.counts.shape
        total = -((betas / self.sd) ** 2).sum(axis=1) / 2
        for chunk in chunks(m, len(betas) * g, least=_MIN_CHUNK_ROWS):
            design = self.design[..., chunk].swapaxes(0, 1)  # (g, d, rows)
            scores = self.offset[:, None, chunk] + betas @ design  # (g, S, rows)
            _, _, log_tau = posterior(scores)
            total += np.einsum("ksi,ki->s", log_tau, self.counts[:, chunk])
        return total

    def derivatives(self, beta: Array) -> tuple[Array, Array]:
        """Return the gradient U (d,) and the negative Hessian I (d, d) of the log posterior.

        With x_ki = design[:, k, i], its mean x̄_i = Σ_k τ_ki x_ki, and n_i = Σ_k counts_ki,

            U = Σ_ki (counts_ki − n_i τ_ki) x_ki − β / sd²,
            I = Σ_ki n_i τ_ki (x_ki − x̄_i)(x_ki − x̄_i)' + diag(1 / sd²).
        """
        _, tau, _ = posterior(self.offset + np.tensordot(beta, self.design, axes=1))
        expected = self.counts.sum(axis=0) * tau  # (g, m)
        gradient = np.tensordot(self.design, self.counts - expected, axes=2) - beta / self.sd**2

        centred = self.design - (self.design * tau).sum(axis=1, keepdims=True)
        centred = centred * np.sqrt(expected)
        root = centred.reshape(len(beta), -1)  # (d, g·m)
        information = root @ root.T + np.diag(self.sd**-2.0)
        return gradient, information

    def shorten(self, beta: Array, step: Array) -> Array:
        """Return the one of several fractions of the step that gives the highest density."""
        steps = _STEP_FRACTIONS[:, None] * step  # (fractions, d)
        best = self.log_density(beta + steps).argmax()
        return steps[best]

    def mode(self) -> tuple[Array, Array]:
        """Return the posterior mode (d,), and the negative Hessian of the log density there."""
        prior_mean = np.zeros(len(self.sd))
        return newton_maximise(self, prior_mean, max_steps=_MAX_STEPS, tolerance=_TOLERANCE)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Return approximate posterior draws of β (size, d), by importance resampling.

        The normal approximation at the mode is poor when no row contradicts the offset, because
        the posterior is then skewed. So it only supplies proposals. Each draw is one of a random
        set of those proposals, chosen with a probability proportional to its importance weight.
        """
        mode, information = self.mode()
        covariance_root = np.linalg.inv(np.linalg.cholesky(information))
        noise = rng.standard_normal((_PROPOSALS_PER_DRAW * size, len(mode)))
        proposals = mode + noise @ covariance_root
        # The weight is the posterior density divided by the density of the proposal.
        log_weights = self.log_density(proposals) + (noise**2).sum(axis=1) / 2

        candidates = rng.integers(len(proposals), size=(size, _CANDIDATES_PER_DRAW))
        # The largest sum of a log weight and Gumbel noise is a choice in proportion to the
        # weights. With this method, a slight change in the weights changes few of the choices.
        perturbed = log_weights[candidates] + rng.gumbel(size=candidates.shape)
        chosen = candidates[np.arange(size), perturbed.argmax(axis=1)]
        return proposals[chosen]
