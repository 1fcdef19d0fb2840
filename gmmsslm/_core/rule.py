"""The protocol of a fitted classification rule, and its parameters as blocks or as one vector."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.spec import Spec


class Block(NamedTuple):
    """One named array of a rule's parameters, such as the means or the covariances."""

    name: str
    # The axes of the batch come first, if there are any. They are followed by those of ``axes``.
    values: Array
    # What each axis runs over: "class", "common" (one value for all classes), "feature" or
    # "level". Two feature axes make a symmetric matrix.
    axes: tuple[str, ...]
    # The `Scale` on which the values are unconstrained. For a matrix it applies to the diagonal.
    scale: str = "linear"
    # A block that is not estimated is not among the coefficients, and has no standard errors.
    estimated: bool = True

    @property
    def is_matrix(self) -> bool:
        """Whether the last two axes form a symmetric matrix over the features."""
        return self.axes[-2:] == ("feature", "feature")


class Rule(Protocol):
    """The fitted classes in the user's units. This is all that predicting and saving need.

    A rule is either a single fit or a batch of fits, whose axes are written "..." in the shapes.
    It may also have the methods that `optional` lists.
    """

    @property
    def has_density(self) -> bool:
        """Whether the rule models the density of the features.

        If it does not, only differences of scores have a meaning, and `draw` raises an error.
        """

    @property
    def pi(self) -> Array:
        """The class proportions (..., g)."""

    @property
    def p(self) -> int:
        """The number of features."""

    def scores(self, rows: Array) -> Array:
        """Return the scores a_k = log π_k f_k(y) of rows (..., p, n), classes first (g, ..., n)."""

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Array, Array]:
        """Simulate rows (..., p, n) and their classes from a single rule.

        The classes have the shape ``shape``, which is (..., n).
        """

    def select(self, index: Any) -> "Rule":
        """Index the batch as NumPy would. So ``None`` turns a single rule into a batch of one."""

    def blocks(self) -> list[Block]:
        """Return all of the parameters. The family's ``rule_from`` rebuilds the rule from them."""


def optional(rule: Rule, method: str, *arguments: object) -> Any:
    """Call an optional method of a single rule, or return None if the rule lacks that method.

    A rule that wraps another passes these calls on to it. The methods are:

    ``ellipses(rows)``
        Returns classes that have a ``mu`` and a ``sigma``, and the rows' numeric features on the
        scale of those classes. They are used for distances and discriminant coordinates.
    ``expected_cells(rows, tau)``
        Returns the value (p, n) to impute for each missing feature value, given the class
        probabilities τ (g, n).
    ``cell_quantiles(rows, normal_scores)``
        Returns quantiles of each missing feature value in each class. They are used to compute
        its mean under a transformation.
    ``marginal(columns)``
        Returns the rule for these numeric columns alone.
    ``outlines(outside)``
        Returns, for a rule of two columns, the contours (g, 2, points) outside which this
        proportion of each class lies.
    """
    function = getattr(rule, method, None)
    if function is None:
        return None
    return function(*arguments)


def matrix_entries(p: int, diagonal: bool) -> tuple[Array, Array]:
    """Return the row and column indices of the distinct entries of a p × p covariance matrix.

    These are the diagonal if the matrix is diagonal, and otherwise the upper triangle.
    """
    if diagonal:
        return np.arange(p), np.arange(p)
    first, second = np.triu_indices(p)
    return first, second


def _coefficients(block: Block, spec: Spec) -> Array:
    """Lay out a block's distinct values along the last axis, one class after another."""
    values = block.values
    n_batch_axes = values.ndim - len(block.axes)
    if block.is_matrix:
        first, second = matrix_entries(values.shape[-1], spec.diagonal)
        values = values[..., first, second]
    # The length is explicit because NumPy cannot infer it for an empty batch.
    length = int(np.prod(values.shape[n_batch_axes:]))
    return values.reshape(*values.shape[:n_batch_axes], length)


def flatten(rule: Rule, spec: Spec, xi: Array | None = None) -> Array:
    """Return the coefficients of all estimated blocks, followed by ξ, along the last axis."""
    pieces = [_coefficients(block, spec) for block in rule.blocks() if block.estimated]
    if xi is not None:
        pieces.append(xi)
    return np.concatenate(pieces, axis=-1)


def unflatten(vectors: Array, like: Rule, spec: Spec) -> tuple[dict[str, Array], Array]:
    """Invert `flatten`, and return the values of each block by name, and ξ.

    The single rule ``like`` supplies the blocks' shapes, and the values that are not coefficients.
    """
    batch_shape = vectors.shape[:-1]
    remaining = vectors
    values_by_name = {}
    for block in like.blocks():
        shape = (*batch_shape, *block.values.shape)
        values = np.broadcast_to(block.values, shape)
        if block.estimated:
            length = len(_coefficients(block, spec))
            coefficients, remaining = np.split(remaining, [length], axis=-1)
            if block.is_matrix:
                first, second = matrix_entries(shape[-1], spec.diagonal)
                coefficients = coefficients.reshape(*shape[:-2], len(first))
                values = values.copy()
                values[..., first, second] = coefficients
                values[..., second, first] = coefficients
            else:
                values = coefficients.reshape(shape)
        values_by_name[block.name] = values
    return values_by_name, remaining


def coefficient_scales(rule: Rule, spec: Spec) -> list[str]:
    """Return the name of the `Scale` of each of a single rule's coefficients, as in `flatten`."""
    scales: list[str] = []
    for block in rule.blocks():
        if not block.estimated:
            continue
        names: Array = np.full(block.values.shape, block.scale, dtype=object)
        if block.is_matrix:
            off_diagonal = ~np.eye(names.shape[-1], dtype=bool)
            names[..., off_diagonal] = "linear"
        block_of_names = block._replace(values=names)
        scales += _coefficients(block_of_names, spec).tolist()
    return scales
