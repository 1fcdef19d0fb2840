"""Signs that a wrong model makes the unlabelled rows mislead."""

import numpy as np
from scipy.special import chdtri

from gmmsslm._core.posterior import bayes_codes
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.table import count_rule_parameters
from gmmsslm._fitting.information import MOST_PARAMETERS
from gmmsslm._fitting.measures import log_likelihoods
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._model.fit import Fit, derived, fitted_xi, has_expected_sign, training_data
from gmmsslm._model.inference import free_parameters

_FALSE_ALARMS = 0.001
_LOW_WEIGHT = 0.03


def _judge(rule: Rule, spec: Spec, sample: Sample) -> tuple[float, float]:
    """Σ log τ_z and the error share, on the labelled rows."""
    counts, codes = sample.labelled[0], bayes_codes(rule.scores(sample.rows))[0]
    error = 1 - counts[codes, np.arange(len(codes))].sum() / counts.sum()
    return float(log_likelihoods(rule, spec, None, sample).labels[0]), float(error)


def _labelled_errors(fit: Fit) -> list[float]:
    """The labelled rows' error share under this fit and under their own, if that is far better.

    Under the model P(z | y) is the same for labelled rows as for all, so no other rule can raise
    twice their conditional log-likelihood by more than about a chi-squared variable.
    """
    sample = training_data(fit, "summary").sample().only_labelled()
    spec = fit._spec._replace(mechanism=None, prior=fit.prior or 0.1, density_weight=1.0)
    if not sample.labelled.any(2).all():
        return []
    try:
        alone = estimate(sample, spec)
        theirs, own_error = _judge(alone.rule, spec, sample)
    except np.linalg.LinAlgError:  # too few labelled rows to have a rule of their own
        return []
    ours, error = _judge(fit._rule.select(None), spec, sample)
    return [error, own_error] if _beyond_chance(theirs - ours, fit) and error > own_error else []


def _gain_from_distrust(fit: Fit) -> float:
    """What a low density weight adds to log P(labels, gaps | features), if more than chance would.

    Under the model, twice that gain is again bounded by about a chi-squared variable.
    """
    if fit.density_weight < 1 or fit.convergence or free_parameters(fit) > MOST_PARAMETERS:
        return 0.0
    sample = training_data(fit, "summary").sample()
    start, xi = fit._rule.select(None), fitted_xi(fit)
    spec = fit._spec._replace(density_weight=_LOW_WEIGHT)
    ours = log_likelihoods(start, spec, None if xi is None else xi[None], sample)
    try:
        rival = estimate(sample, spec, Control(iter_max=50), start, xi)
        theirs = log_likelihoods(rival.rule, spec, rival.xi, sample)
    except np.linalg.LinAlgError:
        return 0.0
    gain = float((theirs.labels + theirs.missingness - ours.labels - ours.missingness)[0])
    return gain if _beyond_chance(gain, fit) else 0.0


def _beyond_chance(gain: float, fit: Fit) -> bool:
    # The coefficients of the logistic rule that holds the fit's own.
    rule = fit._spec._replace(family="logistic", transform=None)
    df = count_rule_parameters(rule, fit.p, fit.g)
    return bool(2 * gain > chdtri(df, _FALSE_ALARMS))


def cautions(fit: Fit, sign_is_known: bool = True) -> list[str]:
    """A sentence for each sign, with its remedy."""
    found = []
    leans_on_shape = fit.n_unlabelled and fit._spec.has_density
    if leans_on_shape and (errors := derived(fit, "misfit", lambda: _labelled_errors(fit))):
        remedy = "a lower density_weight" if fit.density_weight < 1 else 'density_weight="cv"'
        found.append(
            f"Caution: the unlabelled rows moved the rule so that it fits the labelled ones much "
            f"worse ({errors[0]:.1%} of them misclassified, against {errors[1]:.1%} by their own "
            f"fit). The classes may not be Gaussian: try {remedy}, and check with cross_validate."
        )
    elif leans_on_shape and (gain := derived(fit, "gain", lambda: _gain_from_distrust(fit))):
        found.append(
            "Caution: trusting the Gaussian shape less explains the labels and gaps far better "
            f"(by {gain:.0f} in log-likelihood), so the unlabelled rows may mislead. Try "
            'density_weight="cv", and check with cross_validate.'
        )
    if sign_is_known and not has_expected_sign(fit):
        found.append(
            "Caution: xi1 has the wrong sign for labels that are missing because rows are hard. "
            'Either the mechanism is another, or the fitted classes are wrong: try type="ign" or '
            'density_weight="cv", and check with cross_validate.'
        )
    return found
