"""Hausman's test: if the mechanism fits, the full and the ignorable fit estimate the same classes.

D is twice the drop in the ignorable log-likelihood from its maximum to the full fit's classes. It
is then a sum of χ²₁ variables, weighted by the eigenvalues of H·Var(θ_ign − θ_full), where H is
the ignorable information. For independent rows that matrix is I − H·V_full.
"""

from contextlib import suppress

import numpy as np
from scipy.special import chdtrc

from gmmsslm._fitting.information import Information
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._inference.calibration import count_draws, mean_misfit
from gmmsslm._inference.intervals import free_parameters, information_of
from gmmsslm._labels.table import mechanism_of
from gmmsslm._results.fitted import can_derive, training_data
from gmmsslm._results.likelihood_fit import LikelihoodFit
from gmmsslm._warnings import FitError

_MOST_PARAMETERS = 500  # the eigenvalues take time in the cube of this


def _hausman(fit: LikelihoodFit, calibrate: bool) -> list[float]:
    study, spec = training_data(fit, "The test"), fit.spec.ignoring_mechanism()
    sample, full = study.sample(), information_of(fit)[0]
    found = estimate(sample, spec, Control(iter_max=100), fit.rule.select(None))
    if found.status[0] != Status.CONVERGED:
        return []
    at_full = Information(sample, spec, fit.rule, None)
    (there,) = at_full.objective.evaluate(at_full.state, at_full.xi)
    statistic = max(2 * (found.objective_value[0] - there.value), 0)

    size = at_full.family.size
    if study.units is None:
        root = np.linalg.cholesky(full.solve(np.eye(len(full.matrix)))[:size, :size])
        weights = np.clip(1 - np.linalg.eigvalsh(root.T @ at_full.matrix @ root), 0, 1)
    else:
        own = Information(sample, spec, found.rule.select(0), None)
        moves = own.unit_influences(study.units) - full.unit_influences(study.units)[:, :size]
        weights = np.linalg.svd(moves @ np.linalg.cholesky(own.matrix), compute_uv=False) ** 2
    # Satterthwaite's scaled chi-squared variable has the same mean and variance.
    mean, half_variance = weights.sum(), weights @ weights
    if mean < 1e-6:
        return [statistic, 1.0]
    df = mean**2 / half_variance
    if calibrate and count_draws(fit):  # few labels raise the mean, as they do a likelihood ratio's
        mean = max(mean, mean_misfit(fit))
    return [statistic, chdtrc(df, statistic * df / mean)]


def misfit_test(fit: LikelihoodFit, quick: bool = False) -> list[float]:
    """The statistic and its p-value, or nothing where the ignorable fit is no yardstick.

    A quick test is not calibrated for few labels.
    """
    if fit.type != "full" or fit.convergence or fit.density_weight < 1:
        return []
    if mechanism_of(fit.spec, fit.g).depends_on_class or free_parameters(fit) > _MOST_PARAMETERS:
        return []
    with suppress(np.linalg.LinAlgError, FitError):
        if quick:
            return _hausman(fit, False)
        if can_derive(fit, fit.derived.hausman):
            return [float(x) for x in fit.derived.hausman.get(lambda: _hausman(fit, True))]
    return []
