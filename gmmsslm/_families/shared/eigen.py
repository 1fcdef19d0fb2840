"""The eight covariance forms that constrain volume, shape and orientation separately.

The forms are those of Celeux and Govaert (1995). Here the precision matrix of class k is written

    P_k = A_k diag(exp(−l_k)) A_k'.

The columns of A_k are the axes of the class, and l_k holds the log variances along them. Each l_k
is the sum of a volume, which is one number, and a shape, whose p entries sum to zero. The axes are

- the identity matrix, for VEI and EVI.
- a rotation, for EVE, VVE, EEV and VEV. It is the Cayley transform A = 2(I − K)⁻¹ − I of a
  skew-symmetric matrix K, so the entries of K below the diagonal are unconstrained parameters.
- a lower triangular matrix with a unit diagonal, for VEE and EVV. These forms constrain shape and
  orientation in the same way, so a triangular A gives the same covariances as a rotation. It has
  the advantage of being unique, which a rotation is not.

In the shapes, B is the number of values of θ, and q is the number of parameters of one class: its
p log variances, followed by the parameters of its axes.
"""

import numpy as np
from scipy.linalg import block_diag, helmert

from gmmsslm._core.arrays import Array, outer, transposed
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.covariance import CovarianceForm
from gmmsslm._families.shared.mixture import Mixture

_TRIANGULAR_FORMS = ("VEE", "EVV")
# The step of the central differences that give the second derivatives.
_DIFFERENCE_STEP = 1e-5
# With collinear features a variance is zero, or negative by rounding. This keeps its log finite.
_MIN_VARIANCE = 1e-16


class EigenForm(CovarianceForm):
    """A form in which θ holds the volumes, then the shapes, then the parameters of the axes.

    The parameters of the axes are the entries below the diagonal of K, or of a triangular A.
    """

    def __init__(self, spec: Spec, p: int, g: int) -> None:
        """Build the design matrix that maps θ linearly to the q parameters of each class."""
        super().__init__(spec, p, g)
        volume, shape, orientation = tuple(spec.covariance)
        self.uses_rotation = spec.covariance not in _TRIANGULAR_FORMS
        self.has_common_axes = orientation != "V"
        self.below_diagonal = np.tril_indices(0 if spec.diagonal else p, k=-1)
        self.axis_size = len(self.below_diagonal[0])  # the number of parameters in one A

        volume_design = np.kron(_class_design(volume, g), np.ones((p, 1)))
        # Helmert contrasts make the p entries of a shape sum to zero.
        shape_design = np.kron(_class_design(shape, g), helmert(p).T)
        axis_design = np.kron(_class_design(orientation, g), np.eye(self.axis_size))
        self.log_variance_design = np.hstack([volume_design, shape_design])  # g·p rows

        design = block_diag(self.log_variance_design, axis_design)
        self.size = design.shape[1]
        log_variance_rows = design[: g * p].reshape(g, p, -1)
        axis_rows = design[g * p :].reshape(g, self.axis_size, self.size)
        self.design = np.hstack([log_variance_rows, axis_rows])  # (g, q, size)

    def _class_parameters(self, theta: Array) -> Array:
        """Return the parameters (B, g, q) of each class."""
        return np.einsum("kqs,bs->bkq", self.design, theta)

    def _axes(self, parameters: Array) -> tuple[Array, Array]:
        """Return the axes A (..., p, p) and R = (I − K)⁻¹, for class parameters (..., q).

        R is needed for the derivatives of a rotation. For triangular axes it is the identity.
        """
        identity = np.eye(self.p)
        lower = np.zeros((*parameters.shape[:-1], self.p, self.p))
        lower[(..., *self.below_diagonal)] = parameters[..., self.p :]
        if not self.uses_rotation:
            return identity + lower, identity
        resolvent = np.linalg.inv(identity - lower + transposed(lower))
        return 2 * resolvent - identity, resolvent

    def _scaled_axes(self, axes: Array, parameters: Array) -> Array:
        """Return A diag(exp(−l)), with shape (..., p, p)."""
        log_variances = parameters[..., None, : self.p]
        return axes * np.exp(-log_variances)

    def values(self, theta: Array) -> Array:
        """Return the free entries of each class's precision matrix."""
        parameters = self._class_parameters(theta)
        axes, _ = self._axes(parameters)
        precision = self._scaled_axes(axes, parameters) @ transposed(axes)
        return self.entries.of(precision)

    def _class_gradient(self, parameters: Array, derivatives: Array) -> Array:
        """Convert derivatives by the entries of P to derivatives (..., q) by a class's parameters.

        Let M be the symmetric matrix with dF = tr(M dP). Then

            ∂F/∂A = 2 M A diag(exp(−l)),      ∂F/∂l_j = −½ Σ_i A_ij ∂F/∂A_ij.

        For a rotation, dA = 2 R dK R. So the derivatives by the entries of K are the entries of
        G − G' below the diagonal, where G = 2 R' (∂F/∂A) R'.
        """
        axes, resolvent = self._axes(parameters)
        # A free entry off the diagonal appears twice in P, so its derivative is halved.
        by_precision = self.entries.matrices(derivatives / (2 * self.entries.half))  # M
        by_axes = 2 * by_precision @ self._scaled_axes(axes, parameters)
        by_log_variance = -(axes * by_axes).sum(axis=-2) / 2
        if self.uses_rotation:
            by_skew = 2 * transposed(resolvent) @ by_axes @ transposed(resolvent)  # G
            by_lower = by_skew - transposed(by_skew)
        else:
            by_lower = by_axes
        by_axis_parameter = by_lower[(..., *self.below_diagonal)]
        return np.concatenate([by_log_variance, by_axis_parameter], axis=-1)

    def chain_rule(self, theta: Array, derivatives: Array) -> Array:
        """Apply the chain rule, first to each class's parameters and then to θ."""
        parameters = self._class_parameters(theta)[:, None]  # (B, 1, g, q)
        by_parameter = self._class_gradient(parameters, derivatives)  # (B, m, g, q)
        by_parameter = by_parameter.reshape(*derivatives.shape[:2], -1)
        return by_parameter @ self.design.reshape(-1, self.size)

    def second_order_term(self, theta: Array, derivatives: Array) -> Array:
        """Find the second-order term by central differences of the exact first derivatives."""
        parameters = self._class_parameters(theta)[:, :, None]  # (B, g, 1, q)
        derivatives = derivatives[:, :, None]
        steps = _DIFFERENCE_STEP * np.eye(parameters.shape[-1])
        above = self._class_gradient(parameters + steps, derivatives)
        below = self._class_gradient(parameters - steps, derivatives)
        hessian = (above - below) / (2 * _DIFFERENCE_STEP)  # (B, g, q, q)
        hessian = (hessian + transposed(hessian)) / 2
        return (transposed(self.design) @ hessian @ self.design).sum(axis=1)

    def pack(self, mixture: Mixture) -> Array:
        """Return θ by choosing the axes, and then fitting the log variances along them.

        The volumes and shapes are fitted by least squares, with class k weighted by π_k.
        """
        pi, _, sigma = mixture
        batch_size = len(pi)
        axes = self._starting_axes(pi, sigma)
        if self.uses_rotation and self.axis_size:
            identity = np.eye(self.p)
            lower = identity - 2 * np.linalg.inv(axes + identity)  # K, by inverting the transform
        else:
            lower = axes
        axis_parameters = lower[(..., *self.below_diagonal)].reshape(batch_size, -1)

        log_variances = _log_variances(axes, sigma).reshape(batch_size, -1, 1)  # (B, g·p, 1)
        weights = pi.repeat(self.p, axis=1)  # (B, g·p)
        design = self.log_variance_design
        weighted_design = design.T * weights[:, None]
        coefficients = np.linalg.solve(weighted_design @ design, weighted_design @ log_variances)
        return np.hstack([coefficients[..., 0], axis_parameters])

    def _starting_axes(self, pi: Array, sigma: Array) -> Array:
        """Return axes (B, g or 1, p, p) of this form that suit the covariances ``sigma``."""
        batch_size = len(pi)
        if not self.axis_size:
            return np.broadcast_to(np.eye(self.p), (batch_size, 1, self.p, self.p))

        pooled = (pi[..., None, None] * sigma).sum(axis=1, keepdims=True)  # (B, 1, p, p)
        if not self.uses_rotation:
            covariance = pooled if self.has_common_axes else sigma
            factor = np.linalg.cholesky(np.linalg.inv(covariance))
            return factor / factor.diagonal(axis1=-2, axis2=-1)[..., None, :]
        if not self.has_common_axes:
            _, eigenvectors = np.linalg.eigh(sigma)
            return _near_identity(eigenvectors)

        # The candidates for a common rotation are the eigenvectors of the pooled covariance and of
        # each class's. The product of the variances is smallest along axes that leave a class
        # uncorrelated, so the candidate with the least mean log product is chosen.
        _, candidates = np.linalg.eigh(np.concatenate([pooled, sigma], axis=1))
        candidates = candidates[:, :, None]  # (B, g + 1, 1, p, p)
        log_products = _log_variances(candidates, sigma[:, None]).sum(axis=-1)  # (B, g + 1, g)
        mean_log_product = (log_products * pi[:, None]).sum(axis=-1)
        best = mean_log_product.argmin(axis=1)
        return _near_identity(candidates[np.arange(batch_size), best])


def _class_design(letter: str, g: int) -> Array:
    """Return a design matrix with one column for each class if the letter is V, or else one."""
    if letter == "V":
        return np.eye(g)
    return np.ones((g, 1))


def _log_variances(axes: Array, sigma: Array) -> Array:
    """Return log diag(A'ΣA), the log variances (..., p) along the columns of ``axes``."""
    variances = (axes * (sigma @ axes)).sum(axis=-2)
    return np.log(np.maximum(variances, _MIN_VARIANCE))


def _near_identity(axes: Array) -> Array:
    """Change the signs of orthogonal axes (..., p, p) so that A + I is far from singular.

    The sign of an axis does not affect the covariance, but K = I − 2(A + I)⁻¹ is large when A + I
    is nearly singular. With the signs in a diagonal matrix S, AS + I = (A + S)S. So Gaussian
    elimination is run on A + S, and each sign is chosen to move its pivot away from zero.
    """
    remainder = axes.copy()
    signs = np.empty(axes.shape[:-1])
    for j in range(axes.shape[-1]):
        signs[..., j] = np.where(remainder[..., j, j] < 0, -1, 1)
        pivot = remainder[..., j, j] + signs[..., j]
        multipliers = remainder[..., :, j] / pivot[..., None]
        remainder = remainder - outer(multipliers, remainder[..., j, :])
    return axes * signs[..., None, :]
