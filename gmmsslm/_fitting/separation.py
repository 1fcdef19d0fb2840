"""Collinearity and separation in a logistic regression, found by linear algebra and programming.

Each row is paired with every class other than its own. The *margin* of a pair is the score of the
row's own class minus that of the other class. It is linear in θ, so the m margins are Aθ for a
matrix A (m, s).

If Ad = 0 for some d ≠ 0, the terms are collinear. If Ad ≥ 0 and Ad ≠ 0, the likelihood rises for
ever in the direction d, and the pairs with a positive margin are *separated*. The separation is
complete if that is all pairs, and otherwise quasi-complete.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import null_space

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Rule, flatten
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.table import make_family
from gmmsslm._labels.table import MCAR_MECHANISM

# A singular value, or another length, counts as zero below this fraction of its scale.
_TOLERANCE = 1e-7
# A fitted probability below this is zero for practical purposes.
_NEGLIGIBLE_PROBABILITY = 1e-5
# The smallest weight of a pair in `_overlap_is_certain`, which keeps its equations well posed.
_LEAST_WEIGHT = 1e-8


class Margins:
    """The margins of a logistic rule on the rows of one sample.

    ``matrix`` is A (m, s). ``coefficients`` (s, c) is the linear map from θ to the c coefficients
    of `flatten`.
    """

    def __init__(self, sample: Sample, spec: Spec, rule: Rule) -> None:
        """Form the pairs of the rows that enter the likelihood.

        Under a mechanism, or with votes, these include the unlabelled rows. Such a row's own class
        is taken to be its most probable one. The likelihood then has further terms, which may bound
        θ, so a pair can be separated only if its fitted probability is negligible.
        """
        family = make_family(spec, sample, rule.select(None))
        unit_vectors = family.unpack(np.eye(family.size), np.zeros(family.size, dtype=int))
        unit_rules = family.rule(unit_vectors)
        self.coefficients = flatten(unit_rules, spec)

        has_further_terms = (
            spec.mechanism not in (None, MCAR_MECHANISM) or sample.evidence is not None
        )
        labelled = sample.labelled[0]  # (g, n)
        has_label = labelled.any(axis=0)
        is_used = sample.counts[0] > 0 if has_further_terms else has_label
        rows = sample.rows[0][:, is_used]
        _, tau, _ = posterior(rule.scores(rows))  # (g, n)
        own_class = np.where(
            has_label[is_used], labelled[:, is_used].argmax(axis=0), tau.argmax(axis=0)
        )

        other_class, row = np.nonzero(np.arange(family.g)[:, None] != own_class)  # (m,) each
        unit_scores = unit_rules.scores(rows[None])  # (g, s, n)
        self.matrix = unit_scores[own_class[row], :, row] - unit_scores[other_class, :, row]
        self._probabilities = tau[other_class, row]
        self._may_separate = np.ones(len(row), dtype=bool)
        if has_further_terms:
            self._may_separate = self._probabilities < _NEGLIGIBLE_PROBABILITY

    def free_directions(self, is_separated: Array | None = None) -> Array:
        """Return a basis (s, k) of the directions that change no margin but the separated ones."""
        matrix = self.matrix if is_separated is None else self.matrix[~is_separated]
        return _null_space(matrix)

    def changes(self, contrasts: Array, directions: Array) -> Array:
        """Return how contrasts (t, c) of the coefficients change in the directions (s, k): (t, k).

        Each contrast is scaled to unit length in θ, and rounding errors are set to zero.
        """
        by_theta = contrasts @ self.coefficients.T
        by_theta /= np.linalg.norm(by_theta, axis=1, keepdims=True)
        changes = by_theta @ directions
        is_constant = np.linalg.norm(changes, axis=1) < np.sqrt(_TOLERANCE)
        changes[is_constant] = 0
        return changes

    def separated_pairs(self) -> Array:
        """Return whether each pair is separated, (m,)."""
        is_separated = np.zeros(len(self.matrix), dtype=bool)
        if not self._may_separate.any():
            return is_separated
        directions = _null_space(self.matrix[~self._may_separate])
        margins = self.matrix[self._may_separate] @ directions
        if not _overlap_is_certain(margins, self._probabilities[self._may_separate]):
            is_separated[self._may_separate] = _can_be_positive(margins)
        return is_separated


def _null_space(matrix: Array) -> Array:
    """Return an orthonormal basis (s, k) of the solutions of Ad = 0, for A (m, s)."""
    if not matrix.any():
        return np.eye(matrix.shape[1])
    # The triangular factor has the same null space, and at most s rows.
    return null_space(np.linalg.qr(matrix, mode="r"), _TOLERANCE)


def _overlap_is_certain(margins: Array, probabilities: Array) -> bool:
    """Try to prove that no pair is separated, which is far quicker than the linear programme.

    If positive weights u have u'A = 0, then Ad ≥ 0 implies Ad = 0. At a finite maximum the fitted
    probabilities w nearly are such weights. With b the weighted regression of 1 on A, the weights
    u = w(1 − Ab) have u'A = 0 exactly. Requiring Ab < ½ leaves room for rounding errors.
    """
    root_weights = np.sqrt(np.maximum(probabilities, _LEAST_WEIGHT))
    slopes, *_ = np.linalg.lstsq(margins * root_weights[:, None], root_weights, rcond=None)
    return bool((margins @ slopes).max() < 1 / 2)


def _can_be_positive(margins: Array) -> Array:
    """Return whether each margin (m,) is positive in some direction that makes none negative.

    The linear programme maximises Σt subject to Ad ≥ t and 0 ≤ t ≤ 1. Such directions can be added
    and rescaled, so at the maximum t is 1 for those margins and 0 for the others.
    """
    # This import is slow, and few fits need it.
    from scipy.optimize import linprog

    distinct, position = np.unique(margins, axis=0, return_inverse=True)
    m, k = distinct.shape
    solution = linprog(
        c=np.append(np.zeros(k), -np.ones(m)),
        A_ub=sparse.hstack([sparse.csr_matrix(-distinct), sparse.identity(m)]),
        b_ub=np.zeros(m),
        bounds=[(None, None)] * k + [(0, 1)] * m,
    )
    return solution.x[k:][position.ravel()] > 1 / 2


def can_increase(margins: Array, change: Array) -> bool:
    """Return whether a contrast increases in some direction d with ``margins`` @ d ≥ 0.

    ``margins`` is (m, k), and the contrast changes by ``change`` @ d.
    """
    from scipy.optimize import linprog

    if not change.any():
        return False
    solution = linprog(-change, A_ub=-margins, b_ub=np.zeros(len(margins)), bounds=(-1, 1))
    return bool(-solution.fun > _TOLERANCE)


def separates_without(margins: Array, changes: Array) -> bool:
    """Return whether a direction makes all margins (m, k) positive with ``changes`` @ d = 0."""
    from scipy.optimize import linprog

    directions = _null_space(changes)
    if directions.size == 0:
        return False
    solution = linprog(
        c=np.zeros(directions.shape[1]),
        A_ub=-margins @ directions,
        b_ub=-np.ones(len(margins)),
        bounds=(None, None),
    )
    return bool(solution.success)
