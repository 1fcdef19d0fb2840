"""Mechanisms in which the probability of a missing label depends on the unobserved class.

Such labels are missing not at random. A row of class k loses its label with the probability q_k:

    logit q_k = η_k = ξ₀ₖ + s,      s = ξ₁t + γ'z,

where t is the log entropy and z holds any covariates. The term s is common to all classes. Then

    ℓ = Σ_k kept_k log(1 − q_k) + Σ_k late_k log q_k + u log Σ_k τ_k q_k,

where kept_k is the row's count labelled k from the start, late_k is its count labelled k later,
and u is its unlabelled count. Without t, this is the model of Sportisse and others (2023),
arXiv:2302.07540.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy.special import expit, log_expit

from gmmsslm._core.arrays import Array, transposed
from gmmsslm._core.label_model import LabelModel, RowTerms
from gmmsslm._core.posterior import pair_products, posterior
from gmmsslm._core.sample import LabelData
from gmmsslm._labels.hardness import Hardness, entropy_hardness
from gmmsslm._labels.logistic import cross_products, edge_penalty, logistic_separation_bound

# A class's probability q_k has reached the boundary if fewer than this many of the class's rows
# are expected to have a label, or fewer than this many are expected to lack one.
_MIN_EXPECTED_ROWS = 0.5


class ByClass(LabelModel):
    """The mechanism without t. ξ holds the g intercepts, and then the coefficients of s."""

    link = "class"
    formula = "logit P(label missing) = xi0[class]"
    hypothesis = "equal xi0"
    is_penalised = True
    depends_on_class = True
    is_nonignorable = True
    references: tuple[str, ...] = ("sportisse",)

    @property
    def scales(self) -> list[str]:
        """The coefficients are unconstrained as they are."""
        return ["linear"] * (self.g + self.expected_xi1_sign + len(self.spec.covariates))

    def names(self, classes: Sequence[Hashable]) -> list[str]:
        """Name the intercepts, any coefficient of t, and the coefficients of the covariates."""
        names = [f"xi0[{name}]" for name in classes]
        if self.expected_xi1_sign:
            names.append("xi1")
        return names + self.covariate_names

    def null_contrasts(self) -> tuple[Array, Array]:
        """Compare each later intercept with the first, and any ξ₁ with zero."""
        df = self.g - 1 + self.expected_xi1_sign
        contrasts = np.eye(df, self.size, k=1)
        contrasts[: self.g - 1, 0] = -1
        return contrasts, np.zeros(df)

    def remark(self, xi: Array, classes: Sequence[Hashable]) -> list[str]:
        """Report each class's probability of a missing label, if it is the same in every row."""
        if self.expected_xi1_sign or self.spec.covariates:
            return []
        probabilities = expit(xi[: self.g])
        listed = [f"{name} {q:.1%}" for name, q in zip(classes, probabilities, strict=True)]
        return [f"Probability of a missing label: {', '.join(listed)}."]

    def classes_at_boundary(self, xi: Array, sizes: Array) -> list[tuple[int, int]]:
        """Find the classes that are expected to have no labelled row, or no unlabelled row.

        If the mechanism has t, q_k is taken at the largest possible entropy, log g. That is an
        upper bound of q_k in every row if ξ₁ ≥ 0, and a lower bound if ξ₁ ≤ 0.
        """
        xi1 = xi[self.g] if self.expected_xi1_sign else 0
        q = expit(xi[: self.g] + xi1 * np.log(np.log(self.g)))
        is_zero = (xi1 >= 0) & (sizes * q < _MIN_EXPECTED_ROWS)
        is_one = (xi1 <= 0) & (sizes * (1 - q) < _MIN_EXPECTED_ROWS)
        return [(int(k), round(q[k])) for k in np.flatnonzero(is_zero | is_one)]

    def _log_odds(
        self, log_tau: Array, covariates: Array | None, xi: Array
    ) -> tuple[Array, Array, Hardness | None]:
        """Return η_k (g, B, n or 1), the design of s (r − g, B, n), and t if there is one."""
        design = np.empty((self.size - self.g, *log_tau.shape[1:]))
        hardness = None
        if self.expected_xi1_sign:
            hardness = entropy_hardness(log_tau)
            design[0] = hardness.value
        if self.spec.covariates:
            design[self.expected_xi1_sign :] = covariates

        intercepts = xi.T[: self.g, :, None]  # (g, B, 1)
        s = np.einsum("bj,jbn->bn", xi[:, self.g :], design) if len(design) else 0
        return intercepts + s, design, hardness

    def start(self, log_tau: Array, labels: LabelData) -> Array:
        """Start each intercept at the class's empirical log odds, and the other entries at zero.

        The unlabelled rows are divided among the classes by their posterior probabilities.
        """
        late = 0.0 if labels.late is None else labels.late
        # Half a row of each kind keeps the log odds finite.
        missing = (labels.unlabelled * np.exp(log_tau) + late).sum(axis=2) + 0.5  # (g, B)
        kept = (labels.labelled - late).sum(axis=2) + 0.5
        intercepts = np.log(missing / kept).T
        return np.pad(intercepts, [(0, 0), (0, self.size - self.g)])

    def missing_probability(self, log_tau: Array, covariates: Array | None, xi: Array) -> Array:
        """Return q_k (g, B, n)."""
        log_odds, _, _ = self._log_odds(log_tau, covariates, xi)
        return expit(log_odds) * np.ones(log_tau.shape[1:])

    def terms(self, log_tau: Array, labels: LabelData, xi: Array) -> RowTerms:
        """Return ℓ with its derivatives.

        Write ρ_k = τ_k q_k / Σ_l τ_l q_l for P(class k | features, label missing). The derivatives
        follow from ∂ρ_k/∂a_l = ρ_k([k = l] − ρ_l) and ∂ log q_k/∂η_k = 1 − q_k. They are first
        taken with s held fixed, so that a derivative by ξ₀ₖ is one by η_k.
        """
        g = self.g
        eta, design, hardness = self._log_odds(log_tau, labels.covariates, xi)
        log_q = log_expit(eta)
        q = np.exp(log_q)
        tau = np.exp(log_tau)
        log_missing, rho, _ = posterior(log_tau + log_q)  # log Σ_k τ_k q_k, and ρ
        late = 0.0 if labels.late is None else labels.late
        kept = labels.labelled - late

        # This uses log(1 − q_k) = log q_k − η_k.
        value = (labels.labelled * log_q - kept * eta).sum(axis=0)
        value += labels.unlabelled * log_missing

        # The derivatives by the scores.
        u_rho = labels.unlabelled * rho  # (g, B, n)
        u_tau = labels.unlabelled * tau
        by_score = u_rho - u_tau
        by_pair = pair_products(u_tau, tau) - pair_products(u_rho, rho)

        # The derivatives by η_k. They fill the first g places of those by ξ.
        class_counts = labels.labelled + u_rho  # the row's expected count in each class
        by_eta = u_rho + late - class_counts * q  # (g, B, n)
        rho_slope = rho * (1 - q)  # ∂ log Σ_l τ_l q_l / ∂η_k
        u_rho_slope = u_rho * (1 - q)
        diagonal = range(g)

        by_xi_score = np.empty((self.size, *tau.shape))
        by_eta_score = np.multiply(-u_rho_slope[:, None], rho, out=by_xi_score[:g])  # (g, g, B, n)
        by_eta_score[diagonal, diagonal] += u_rho_slope

        # ∂²ℓ/∂η_k∂η_l = [k = l] · diagonal_term_k − u_rho_slope_k · rho_slope_l
        diagonal_term = (u_rho_slope - class_counts * q) * (1 - q)
        by_xi_xi = np.zeros((len(xi), self.size, self.size))
        by_xi_xi[:, diagonal, diagonal] = diagonal_term.sum(axis=2).T
        by_xi_xi[:, :g, :g] -= cross_products(u_rho_slope, rho_slope)

        terms = RowTerms(value, by_score, by_pair, by_eta, by_xi_score, by_xi_xi)
        if not len(design):
            return terms
        by_eta_s = diagonal_term - u_rho_slope * rho_slope.sum(axis=0)  # (g, B, n)
        return self._add_common_term(terms, by_eta_s, design=design, hardness=hardness, xi=xi)

    def _add_common_term(
        self,
        terms: RowTerms,
        by_eta_s: Array,
        *,
        design: Array,
        hardness: Hardness | None,
        xi: Array,
    ) -> RowTerms:
        """Complete the derivatives that were taken with s held fixed, by the chain rule through s.

        The arrays of ``terms`` are updated in place. ``by_eta_s`` is ∂²ℓ/∂η_k∂s (g, B, n).
        """
        g = self.g
        value, by_score, by_pair, by_eta, by_xi_score, by_xi_xi = terms
        by_eta_score = by_xi_score[:g]  # a view, so that updating it updates by_xi_score

        # s moves every η_k equally, so a derivative by s is the sum of those by the η_k.
        by_s = by_eta.sum(axis=0)  # (B, n)
        by_s_score = by_eta_score.sum(axis=0)  # (g, B, n)
        by_s_s = by_eta_s.sum(axis=0)  # (B, n)

        if hardness is not None:
            # Through t, s depends on the scores too.
            xi1 = xi[:, g, None]
            s_by_score = xi1 * hardness.by_score  # (g, B, n)
            by_score += by_s * s_by_score
            by_pair += by_s * xi1 * hardness.by_pair + pair_products(s_by_score, by_s_score)
            by_s_score = by_s_score + by_s_s * s_by_score
            by_pair += pair_products(by_s_score, s_by_score)
            by_eta_score += by_eta_s[:, None] * s_by_score

        # The derivatives by the coefficients of s.
        by_xi = np.concatenate([by_eta, by_s * design])
        by_xi_score[g:] = design[:, None] * by_s_score
        if hardness is not None:
            by_xi_score[g] += by_s * hardness.by_score  # since ∂²s/∂ξ₁∂a_k = ∂t/∂a_k
        by_xi_xi[:, :g, g:] = cross_products(by_eta_s, design)
        by_xi_xi[:, g:, :g] = transposed(by_xi_xi[:, :g, g:])
        by_xi_xi[:, g:, g:] = cross_products(by_s_s * design, design)
        return RowTerms(value, by_score, by_pair, by_xi, by_xi_score, by_xi_xi)

    def log_prior(self, xi: Array) -> tuple[Array, Array, Array]:
        """Keep each intercept finite, even if all or none of the class's labels are missing."""
        is_intercept = np.arange(self.size) < self.g
        value, slope, curvature = edge_penalty(xi, is_intercept)
        return value.sum(axis=1), slope, curvature


class ByClassAndEntropy(ByClass):
    """The mechanism with both an intercept for each class and the log entropy t."""

    link = "class and log entropy"
    formula = "logit P(label missing) = xi0[class] + xi1 * log entropy"
    hypothesis = "equal xi0 and xi1 = 0"
    expected_xi1_sign = 1
    needs_density = True
    references = ("ahfock", "sportisse")

    def separation_bound(self, n: Array, n_missing: Array, rows: int, rule_size: int) -> Array:
        """Return the bound of `logistic_separation_bound`, because ξ₁ has no penalty."""
        return logistic_separation_bound(n, n_missing, rows, rule_size)
