"""The protocol of a fitted rule, and its numbers as named blocks or as one vector."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.spec import Spec


class Block(NamedTuple):
    """Some of a rule's numbers. ``values`` has the batch's axes, then one for each of ``axes``.

    An axis is "class", "common" (of length one), "feature" or "level". Two feature axes make a
    symmetric matrix, and ``scale`` is then that of its diagonal.
    """

    name: str
    values: Array
    axes: tuple[str, ...]
    scale: str = "linear"
    estimated: bool = True  # if not, it is no coefficient and has no standard error

    @property
    def is_matrix(self) -> bool:
        return self.axes[-2:] == ("feature", "feature")


class Rule(Protocol):
    """Fitted classes in the user's units, one or a batch: all that predicting and saving see.

    It may have the methods of `optional` too.
    """

    @property
    def has_density(self) -> bool:
        """If not, only differences of scores mean anything, and `draw` refuses."""

    @property
    def pi(self) -> Array:
        """The class proportions (..., g)."""

    @property
    def p(self) -> int:
        """The number of features."""

    def scores(self, rows: Array) -> Array:
        """a_k = log π_k f_k(y) for rows (..., p, n), classes first: (g, ..., n)."""

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        """Rows (..., p, n) and their classes (..., n) from one rule; ``shape`` is (..., n)."""

    def select(self, index: Any) -> "Rule":
        """Index the batch; ``None`` makes a batch of one."""

    def blocks(self) -> list[Block]:
        """All its numbers. The family's ``rule_from`` puts them together again."""


def optional(rule: Rule, method: str, *arguments: Any) -> Any:
    """The result of a method that a single rule may have, or None. Wrappers pass them on.

    ``ellipses(rows)``
        Classes with a ``mu`` and a ``sigma``, and the rows' numeric cells on their scale. They
        give distances and discriminant coordinates.
    ``expected_cells(rows, tau)``
        What each cell (p, n) would hold if it is blank, under class shares τ (g, n).
    ``cell_quantiles(rows, normal_scores)``
        A blank cell's distribution in each class, for its mean under a transform.
    ``marginal(columns)``
        The rule of these numeric columns alone.
    ``outlines(outside)``
        Of a rule of two columns, the curves (g, 2, points) that leave this share of each class out.
    """
    own = getattr(rule, method, None)
    return None if own is None else own(*arguments)


def matrix_entries(p: int, diagonal: bool) -> tuple[Array, Array]:
    """The rows and columns of a symmetric matrix's entries that a covariance form leaves free."""
    first, second = (np.arange(p), np.arange(p)) if diagonal else np.triu_indices(p)
    return first, second


def _entries(block: Block, spec: Spec) -> Array:
    """A block's coefficients along the last axis, class by class."""
    values = block.values
    batch = values.shape[: values.ndim - len(block.axes)]
    if block.is_matrix:
        first, second = matrix_entries(values.shape[-1], spec.diagonal)
        values = values[..., first, second]
    return values.reshape(*batch, int(np.prod(values.shape[len(batch) :])))


def flatten(rule: Rule, spec: Spec, xi: Array | None = None) -> Array:
    """The coefficients of the estimated blocks, then ξ, along the last axis."""
    parts = [_entries(block, spec) for block in rule.blocks() if block.estimated]
    return np.concatenate(parts if xi is None else [*parts, xi], axis=-1)


def unflatten(vectors: Array, like: Rule, spec: Spec) -> tuple[dict[str, Array], Array]:
    """The blocks' values by name, and ξ, from `flatten`'s vectors of rules like this single one."""
    batch, values = vectors.shape[:-1], {}
    for block in like.blocks():
        filled = np.broadcast_to(block.values, (*batch, *block.values.shape)).copy()
        if block.estimated:
            entries, vectors = np.split(vectors, [len(_entries(block, spec))], axis=-1)
            if block.is_matrix:
                first, second = matrix_entries(filled.shape[-1], spec.diagonal)
                entries = entries.reshape(*filled.shape[:-2], len(first))
                filled[..., first, second] = filled[..., second, first] = entries
            else:
                filled = entries.reshape(filled.shape)
        values[block.name] = filled
    return values, vectors


def coefficient_scales(rule: Rule, spec: Spec) -> list[str]:
    """The scale of each of `flatten`'s coefficients, for a single rule."""
    scales: list[str] = []
    for block in rule.blocks():
        if block.estimated:
            names: Array = np.full(block.values.shape, block.scale, dtype=object)
            if block.is_matrix:
                names[..., ~np.eye(names.shape[-1], dtype=bool)] = "linear"
            scales += _entries(block._replace(values=names), spec).tolist()
    return scales
