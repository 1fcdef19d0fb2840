"""The weighted average of some rules' posteriors: a rule with the scores log Σ w_m τ_m."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Block, Rule


class Average(NamedTuple):
    """One average, never a batch. It has no coefficients of its own."""

    rules: tuple[Rule, ...]
    weights: Array

    @property
    def has_density(self) -> bool:
        return False

    @property
    def pi(self) -> Array:
        return self.weights @ np.array([rule.pi for rule in self.rules])

    @property
    def p(self) -> int:
        return self.rules[0].p

    def select(self, index: Any) -> "Average":
        return Average(tuple(rule.select(index) for rule in self.rules), self.weights)

    def scores(self, rows: Array) -> Array:
        return self.combine(rows, [rule.scores for rule in self.rules])

    def combine(self, rows: Array, scorers: list[Callable[[Array], Array]]) -> Array:
        """A member without a density has no say on a row with blanks; the rest share its weight."""
        blank, total = np.isnan(rows).any(-2), np.array(-np.inf)
        for rule, weight, scorer in zip(self.rules, self.weights, scorers, strict=True):
            is_mute = blank & (not rule.has_density)
            log_tau = posterior(scorer(np.nan_to_num(rows) if is_mute.any() else rows))[2]
            total = np.logaddexp(total, np.where(is_mute, -np.inf, np.log(weight) + log_tau))
        if np.isinf(total).all(0).any():
            raise ValueError("No member of this average has a density, so it cannot score blanks.")
        return posterior(total)[2]

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        raise ValueError("An average of fits has no density to draw rows from. Use one fit.")

    def blocks(self) -> list[Block]:
        return [Block("pi", self.pi, ("class",), "logit", estimated=False)]
