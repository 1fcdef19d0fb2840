"""Signs that a wrong model makes the unlabelled rows mislead."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy.special import chdtri

from gmmsslm._core.posterior import bayes_codes
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.class_sums import few_labels
from gmmsslm._families.table import count_rule_parameters, has_density
from gmmsslm._fitting.information import MOST_PARAMETERS
from gmmsslm._fitting.measures import log_likelihoods
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._inference.intervals import free_parameters
from gmmsslm._inputs.study import label_counts
from gmmsslm._results.fit import LikelihoodFit, has_expected_sign, require_fit
from gmmsslm._results.fitted import derived, training_data
from gmmsslm._results.parameters import has_class_gaps
from gmmsslm._warnings import warn

_FALSE_ALARMS = 0.001
_LOW_WEIGHT = 0.03
_CLEAR_GAIN = 3.0
_FEW_IN_ALL = 75
_MOST_FOR_RIVALS = 300  # parameters, past which the rival fits would slow a summary too much


def _judge(rule: Rule, spec: Spec, sample: Sample) -> tuple[float, float]:
    """Σ log τ_z and the error share, on the labelled rows."""
    counts, codes = sample.labelled[0], bayes_codes(rule.scores(sample.rows))[0]
    error = 1 - counts[codes, np.arange(len(codes))].sum() / counts.sum()
    return float(log_likelihoods(rule, spec, None, sample).labels[0]), float(error)


def _labelled_errors(fit: LikelihoodFit) -> list[float]:
    """The labelled rows' error share under this fit and under their own, if that is far better.

    Under the model P(z | y) is the same for labelled rows as for all, so no other rule can raise
    twice their conditional log-likelihood by more than about a chi-squared variable.
    """
    sample = training_data(fit, "summary").sample().only_labelled()
    spec = fit.spec.ignoring_mechanism()._replace(prior=fit.prior or 0.1, density_weight=1.0)
    if not sample.labelled.any(2).all():
        return []
    try:
        alone = estimate(sample, spec)
        theirs, own_error = _judge(alone.rule, spec, sample)
    except np.linalg.LinAlgError:  # too few labelled rows to have a rule of their own
        return []
    ours, error = _judge(fit.rule.select(None), spec, sample)
    return [error, own_error] if _beyond_chance(theirs - ours, fit) and error > own_error else []


def _gain_from_distrust(fit: LikelihoodFit) -> float:
    """What a low density weight adds to log P(labels, gaps | features), if more than chance would.

    Under the model, twice that gain is again bounded by about a chi-squared variable.
    """
    if fit.density_weight < 1 or fit.convergence or free_parameters(fit) > MOST_PARAMETERS:
        return 0.0
    sample = training_data(fit, "summary").sample()
    start, xi = fit.rule.select(None), fit.own_xi
    spec = fit.spec._replace(density_weight=_LOW_WEIGHT)
    ours = log_likelihoods(start, spec, None if xi is None else xi[None], sample)
    try:
        rival = estimate(sample, spec, Control(iter_max=50), start, xi)
        theirs = log_likelihoods(rival.rule, spec, rival.xi, sample)
    except np.linalg.LinAlgError:
        return 0.0
    gain = float((theirs.labels + theirs.missingness - ours.labels - ours.missingness)[0])
    return gain if _beyond_chance(gain, fit) else 0.0


def _gain_from_classes(fit: LikelihoodFit) -> float:
    """What gaps by class add to a mechanism of hard rows, if more than chance would."""
    if fit.mechanism not in ("entropy", "margin", "mixed") or fit.type != "full" or fit.convergence:
        return 0.0
    if free_parameters(fit) > _MOST_FOR_RIVALS:
        return 0.0
    sample, start = training_data(fit, "summary").sample(), fit.rule.select(None)
    rivals = {"class": None}
    if has_density(fit.spec) and fit.mechanism == "entropy":
        rivals["class+entropy"] = start
    gains = [0.0]
    for mechanism, first in rivals.items():
        with suppress(np.linalg.LinAlgError):
            spec = fit.spec._replace(mechanism=mechanism)
            rival = estimate(sample, spec, Control(iter_max=50), first, like=start)
            gain = float(rival.objective_value[0] - fit.objective_value)
            # The wider model must pass a test; the other need only win by AIC, and clearly.
            needed = chdtri(fit.g - 1, _FALSE_ALARMS) / 2 if first else fit.g - 2 + _CLEAR_GAIN
            gains.append(
                gain
                if gain > needed * _rows_per_unit(fit) and rival.status[0] != Status.COLLAPSED
                else 0.0
            )
    return max(gains)


def _beyond_chance(gain: float, fit: LikelihoodFit) -> bool:
    # The coefficients of the logistic rule that holds the fit's own.
    rule = fit.spec._replace(family="logistic", transform=None)
    df = count_rule_parameters(rule, fit.p, fit.g)
    return bool(2 * gain > chdtri(df, _FALSE_ALARMS) * _rows_per_unit(fit))


def _rows_per_unit(fit: LikelihoodFit) -> float:
    """The most by which dependent rows inflate a gain in log-likelihood."""
    return fit.n / (fit.n_units or fit.n)


def cautions(fit: LikelihoodFit, sign_is_known: bool = True) -> list[str]:
    """A sentence for each sign, with its remedy."""
    found = []
    # Where a gap depends on the class, or raters err, the labelled rows have a rule of their own.
    leans_on_shape = fit.n_unlabelled and has_density(fit.spec) and fit.raters is None
    is_comparable = not has_class_gaps(fit)
    if (
        leans_on_shape
        and is_comparable
        and (errors := derived(fit, "misfit", lambda: _labelled_errors(fit)))
    ):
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
    has_rows = fit.study is not None or "by_class" in fit.derived  # an old file may lack both
    if has_rows and (gain := derived(fit, "by_class", lambda: _gain_from_classes(fit))):
        found.append(
            f"Caution: the gaps look class-dependent (a model with that is better by {gain:.0f} in "
            "log-likelihood), which biases pi and can pass for hard rows. See compare_mechanisms, "
            'and mechanism="class".'
        )
    if sign_is_known and not has_expected_sign(fit):
        found.append(
            "Caution: xi1 has the wrong sign for labels that are missing because rows are hard. "
            'Either the mechanism is another, or the fitted classes are wrong: try type="ign" or '
            'density_weight="cv", and check with cross_validate.'
        )
    return found


def _labels_by_class(fit: LikelihoodFit) -> list[float]:
    return (label_counts(training_data(fit, "summary"))[1:] / _rows_per_unit(fit)).tolist()


def few_labels_caution(fit: LikelihoodFit) -> list[str]:
    """Wald intervals rest on a quadratic likelihood, which so few labels do not give."""
    if (
        not fit.n_unlabelled
        or fit.convergence
        or (fit.study is None and "labels" not in fit.derived)
    ):
        return []
    counts = derived(fit, "labels", lambda: _labels_by_class(fit))
    if min(counts) >= few_labels(fit.p) and sum(counts) >= _FEW_IN_ALL:
        return []
    has_profile = fit.type == "full" and fit.density_weight == 1
    return [
        f"Caution: with {sum(counts):.0f} labels, and {min(counts):.0f} in the smallest class, "
        "Wald intervals are likely too short. Use "
        + 'confint(method="profile") for xi, and ' * has_profile
        + "bootstrap_gmmsslm for the rest."
    ]


def warn_if_not_the_classes(model: Any) -> None:
    """For the tools that take a fit for the truth, and simulate from it."""
    try:
        model = require_fit(model)
    except ValueError:  # parameters that the caller chose are the classes
        return
    if model.density_weight < 1 or cautions(model, sign_is_known=False):
        cause = (
            "has density_weight < 1" if model.density_weight < 1 else "draws a caution in summary"
        )
        warn(
            f"This fit {cause}, so its components may not be the classes, and what is simulated "
            "from it may be unlike your data."
        )
