"""The algorithm of sparse discriminant analysis (Clemmensen et al. 2011), on arrays.

Let X be the n×p matrix of features, whose columns are centred and have length 1, and let Y be the
n×g matrix of class indicators. Each discriminant direction minimises

    ‖Yθ − Xβ‖² + ridge ‖β‖² + λ ‖β‖₁

over the coefficients β (p) and the class scores θ (g). The vector Yθ must have length 1, and be
orthogonal to the constant vector and to the Yθ of the earlier directions. The user does not
choose λ: it is lowered until the required number of features has entered.

The code works with the scaled scores u_k = √n_k θ_k, where n_k is the size of class k. Since
‖Yθ‖ = ‖u‖, the constraints then say simply that the vectors u are orthonormal.
"""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._extras import require

# Scores and coefficients are updated in turn at most this often, or until the scores move by less
# than the tolerance.
_MAX_ALTERNATIONS = 30
_SCORE_TOLERANCE = 1e-6
# Features become candidates in batches of this size plus the number of features that are needed.
_CANDIDATE_BATCH = 50
# Two features are copies of each other if their absolute correlation is this close to 1.
_COPY_TOLERANCE = 1e-10
# The correlation of candidate j with the response is shrunk by j times this proportion.
_TIE_BREAKER = 1e-11
# A coefficient below this size is a rounding error.
_ZERO_COEFFICIENT = 1e-14


def sparse_directions(X: Array, codes: Array, n_features: int, ridge: float) -> tuple[Array, Array]:
    """Find q = min(g − 1, n_features) sparse discriminant directions, one after another.

    The features are divided evenly among the directions, and any remainder goes to the first
    ones. A direction may also use the features that earlier directions selected.

    Parameters
    ----------
    X : array of shape (n, p)
        The features. Each column is centred, and has length 1 or is zero.
    codes : array of shape (n,)
        The class of each row, from 0 to g − 1.
    n_features : int
        The number of features to select in all.
    ridge : float
        The ridge penalty.

    Returns
    -------
    beta : array of shape (p, q)
        The coefficients. If enough features can enter, `n_features` of the rows are not zero.
    theta : array of shape (g, q)
        The class scores.
    """
    root_sizes = np.sqrt(np.bincount(codes))  # (g,)
    g = len(root_sizes)
    q = min(g - 1, n_features)
    indicators = codes == np.arange(g)[:, None]  # Y', (g, n)
    class_sums = indicators @ X / root_sizes[:, None]  # (g, p), such that θ'Y'X = u' class_sums

    # The first vector u belongs to the constant score, and is not a discriminant direction.
    scaled_scores = [root_sizes / np.linalg.norm(root_sizes)]
    beta = np.zeros((X.shape[1], q))
    feature_slots = np.array_split(np.arange(n_features), q)
    for k, slots in enumerate(feature_slots):
        # The last right singular vectors span the scores that are orthogonal to those so far.
        _, _, right_vectors = np.linalg.svd(scaled_scores)
        basis = right_vectors[len(scaled_scores) :]  # (g − 1 − k, g)

        is_selected = np.count_nonzero(beta, axis=1) > 0
        path = _ElasticNetPath(X, ridge, is_selected, n_new=len(slots))
        beta[:, k], coordinates = _fit_direction(path, basis @ class_sums)
        scaled_scores.append(coordinates @ basis)

    theta = np.array(scaled_scores[1:]) / root_sizes  # (q, g)
    return beta, theta.T


def _fit_direction(path: "_ElasticNetPath", class_sums: Array) -> tuple[Array, Array]:
    """Fit one direction by updating its coefficients and its class scores in turn.

    The scores are a unit vector v of m coordinates, in an orthonormal basis of the scores that
    the constraints allow. `class_sums` is the m×p matrix S for which θ'Y'X = v'S. Given v, the
    coefficients β solve an elastic-net regression. Given β, the best scores are v = Sβ / ‖Sβ‖.

    The result is β, of shape (p,), and v, of shape (m,).
    """
    # Start from the scores that separate the class means most: the leading eigenvector of SS'.
    _, eigenvectors = np.linalg.eigh(class_sums @ class_sums.T)
    next_scores = eigenvectors[:, -1]
    for _ in range(_MAX_ALTERNATIONS):
        scores = next_scores
        beta = path.solve(scores @ class_sums)
        if not beta.any():
            break
        next_scores = class_sums @ beta
        next_scores /= np.linalg.norm(next_scores)
        if np.linalg.norm(next_scores - scores) < _SCORE_TOLERANCE:
            break

    # The sign of a direction is arbitrary, so fix it by making the largest coefficient positive.
    largest_coefficient = beta[np.abs(beta).argmax()]
    sign = -1.0 if largest_coefficient < 0 else 1.0
    return sign * beta, sign * scores


class _ElasticNetPath:
    """An elastic-net regression whose lasso penalty falls until `n_new` new features have entered.

    The path is computed for a small set of candidate features only. Any other feature that then
    violates the optimality condition joins the candidates, and the path is computed again. The
    result therefore solves the problem for all p features, without their p×p Gram matrix X'X.
    The candidates are kept from one call of `solve` to the next.

    Attributes
    ----------
    X : array of shape (n, p)
        The features.
    ridge : float
        The ridge penalty.
    is_selected : boolean array of shape (p,)
        The features that earlier directions selected. They may enter, but do not count as new.
    n_new : int
        The number of new features that must enter.
    is_examined : boolean array of shape (p,)
        The features that are candidates, or were rejected as copies of a candidate.
    candidates : array of shape (c,)
        The positions of the candidates among the features.
    gram : array of shape (c, c)
        The Gram matrix of the candidates, with `ridge` added to its diagonal.
    """

    def __init__(self, X: Array, ridge: float, is_selected: Array, n_new: int) -> None:
        """Start with no candidates."""
        self.X = X
        self.ridge = ridge
        self.is_selected = is_selected
        self.n_new = n_new
        self.is_examined = np.zeros(X.shape[1], dtype=bool)
        self.candidates = np.empty(0, dtype=int)
        self.gram = np.empty((0, 0))

    def solve(self, correlations: Array) -> Array:
        """Return the coefficients β (p,) for a response y, given its `correlations` X'y (p,).

        A feature j can stay out of the model only if |x_j'(y − Xβ)| ≤ λ/2. That is the optimality
        condition that is checked for the features that have not been examined.
        """
        if not self.is_examined.any():
            all_features = np.arange(len(correlations))
            self._add_candidates(all_features, np.abs(correlations))
        while True:
            beta, threshold = self._solve_on_candidates(correlations)
            active = np.flatnonzero(beta)
            fitted_values = self.X[:, active] @ beta[active]  # (n,)
            residual_correlations = np.abs(correlations - fitted_values @ self.X)  # (p,)
            violators = np.flatnonzero((residual_correlations > threshold) & ~self.is_examined)
            if len(violators) == 0:
                return beta
            self._add_candidates(violators, residual_correlations)

    def _add_candidates(self, features: Array, priority: Array) -> None:
        """Add a batch of the `features` with the highest `priority` (p,) to the candidates."""
        ranked = features[np.argsort(-priority[features], kind="stable")]
        batch = ranked[: _CANDIDATE_BATCH + self.n_new]
        self.is_examined[batch] = True

        # Features that are already selected come first, so that they are kept before their copies.
        examined = np.flatnonzero(self.is_examined)
        examined = examined[np.argsort(~self.is_selected[examined], kind="stable")]
        columns = self.X[:, examined]
        gram = columns.T @ columns

        # A copy of a feature would enter together with it, and make the selection collinear.
        are_copies = np.abs(gram) > 1 - _COPY_TOLERANCE
        copies_earlier_feature = np.tril(are_copies, k=-1).any(axis=1)
        is_distinct = ~copies_earlier_feature
        self.candidates = examined[is_distinct]
        distinct_gram = gram[np.ix_(is_distinct, is_distinct)]
        self.gram = distinct_gram + self.ridge * np.eye(len(self.candidates))

    def _solve_on_candidates(self, correlations: Array) -> tuple[Array, float]:
        """Follow the path of the candidates to its first knot that has `n_new` new features.

        If there is no such knot, the end of the path is used. The result is β (p,) at that knot,
        which is zero for all features but the candidates, and the value of λ/2 there.
        """
        lars_path_gram = require("sklearn.linear_model", "datasets").lars_path_gram
        # Least angle regression admits one feature at each knot, so exact ties must be broken.
        shrinkage = 1 - _TIE_BREAKER * np.arange(len(self.candidates))
        untied_correlations = correlations[self.candidates] * shrinkage
        is_new = ~self.is_selected[self.candidates]

        # A step may drop a feature, or add one that is not new, so the number of steps that is
        # needed is not known beforehand.
        max_steps = self.n_new + 2
        while True:
            # The elastic net is the lasso on a Gram matrix with a ridge (Zou and Hastie 2005).
            thresholds, _, path = lars_path_gram(
                untied_correlations, self.gram, n_samples=1, max_iter=max_steps, method="lasso"
            )
            # The path has shape (candidates, knots). A feature that has just left the model keeps
            # a rounding error as its coefficient.
            path[np.abs(path) < _ZERO_COEFFICIENT] = 0
            has_enough = np.count_nonzero(path[is_new], axis=0) == self.n_new  # (knots,)
            path_has_ended = len(thresholds) <= max_steps
            if has_enough.any() or path_has_ended:
                break
            max_steps *= 2

        knot = has_enough.argmax() if has_enough.any() else -1
        beta = np.zeros(len(correlations))
        beta[self.candidates] = path[:, knot]
        return beta, thresholds[knot]
