"""The generalised design effects of a fit to groups or to rows with sampling weights.

Let H be the observed information of the k parameters, and J = Σ s s' the variance of their score,
where s is the score of one sampling unit. The design effects δ₁, …, δ_k are the eigenvalues of
H⁻¹J. Each is the variance of one combination of the estimates, divided by the variance that it
would have in a simple random sample. They set the penalties of AIC and BIC.
"""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array, outer
from gmmsslm._fitting.information import MOST_PARAMETERS
from gmmsslm._inference.intervals import (
    covariance_of,
    free_parameters,
    information_of,
    require_maximum,
)
from gmmsslm._inputs.study import Study
from gmmsslm._results.fitted import can_derive
from gmmsslm._results.likelihood_fit import LikelihoodFit, fitted_rows
from gmmsslm._warnings import FitError

_OPENING = "With groups or sampling weights, AIC and BIC need"


class Penalties(NamedTuple):
    """What AIC and BIC need to know of the design effects δ of n rows."""

    effective_df: float  # Σ δ_j, which is the trace of H⁻¹J
    bic: float  # Σ δ_j log(n / δ_j)


def design_penalties(fit: LikelihoodFit, *, with_missingness: bool) -> Penalties:
    """Return the penalties of a fit with sampling units, or raise a `FitError` if it has none.

    ``with_missingness`` adds a parameter to an ignorable fit: the probability of a missing label.
    """
    derived = fit.derived
    stored = derived.penalties_with_missingness if with_missingness else derived.penalties
    if can_derive(fit, stored):
        return Penalties(*stored.get(lambda: _penalties_from_scores(fit, with_missingness)))
    if with_missingness or not (derived.vcov.is_known and derived.sandwich.is_known):
        raise FitError(f"{_OPENING} the design effects, which this saved fit lacks. Fit it again.")
    assert fit.n_units is not None
    return _penalties(_effects_from_covariances(fit), fit.n, fit.n_units)


def _penalties(effects: Array, n: float, n_units: float) -> Penalties:
    """Sum the design effects (k,), and their terms of BIC.

    The effective sample size n / δ is kept at or above the number of units. Dependence within the
    units cannot make it smaller, but the sampling error of δ can.
    """
    effects = effects[effects > 0]
    effective_sizes = np.maximum(n / effects, n_units)
    return Penalties(float(effects.sum()), float(effects @ np.log(effective_sizes)))


def _penalties_from_scores(fit: LikelihoodFit, with_missingness: bool) -> list[float]:
    """Compute the penalties from the training rows.

    With H = RR', the design effects are the squared singular values of the matrix whose rows are
    the units' standardised scores R⁻¹s.
    """
    require_maximum(fit, _OPENING)
    if free_parameters(fit) > MOST_PARAMETERS:
        raise FitError(
            f"{_OPENING} the information matrix, which is limited to {MOST_PARAMETERS} "
            "parameters. Compare such fits by cross-validation."
        )
    study = fitted_rows(fit, "AIC")
    units = study.units
    assert units is not None

    try:
        information, _ = information_of(fit)
        root = np.linalg.cholesky(information.matrix)
        scores = information.unit_influences(units) @ root  # (units, k), as R'H⁻¹s = R⁻¹s
        if with_missingness:
            scores = np.column_stack([scores, _missingness_scores(study, units)])
        effects = np.linalg.svd(scores, compute_uv=False) ** 2
    except np.linalg.LinAlgError:
        raise FitError(
            f"{_OPENING} a positive definite information matrix, and the data do not determine "
            "every parameter of this fit. Try a prior, or fewer features."
        ) from None

    # Kish's effective number of units, which is their number if their total weights are equal.
    unit_weights = np.bincount(units, weights=study.counts)
    n_units = unit_weights.sum() ** 2 / (unit_weights @ unit_weights)
    return list(_penalties(effects, fit.n, n_units))


def _missingness_scores(study: Study, units: Array) -> Array:
    """Return each unit's standardised score for a constant probability q of a missing label.

    It is Σ w(m − q) / √(Nq(1 − q)), for N rows that someone was asked to label. As in the sandwich
    covariance, it is multiplied by √(G / (G − 1)) for G units.
    """
    counts = study.counts * study.labels.asked
    missing = study.labels.missing
    q = np.average(missing, weights=counts)
    scores = np.bincount(units, weights=counts * (missing - q))
    if q in (0, 1):
        return scores  # They are all zero.
    n_units = np.count_nonzero(np.bincount(units, weights=study.counts))
    information = counts.sum() * q * (1 - q)
    return scores * np.sqrt(n_units / (n_units - 1) / information)


def _effects_from_covariances(fit: LikelihoodFit) -> Array:
    """Return the design effects of a saved fit that has only its two covariance matrices.

    They are the eigenvalues of V⁻¹S, for the model-based covariance V and the sandwich S. V is
    singular, so it is inverted within the k directions in which the coefficients can vary.
    """
    model_based = covariance_of(fit, sandwich=False)
    errors = np.sqrt(np.diag(model_based))
    scale = outer(errors, errors)
    variances, directions = np.linalg.eigh(model_based / scale)
    k = free_parameters(fit)
    whitening = directions[:, -k:] / np.sqrt(variances[-k:])
    sandwich = covariance_of(fit, sandwich=True) / scale
    return np.linalg.eigvalsh(whitening.T @ sandwich @ whitening)
