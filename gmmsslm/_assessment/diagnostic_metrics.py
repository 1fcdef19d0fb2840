"""The metrics of a diagnostic test that are functions of one class's two-by-two table."""

from collections.abc import Mapping

import numpy as np

from gmmsslm._assessment.estimates import Estimate, difference_of, ratio_of
from gmmsslm._assessment.totals import Interval, Metric, Totals

DIAGNOSTIC = (
    "lr_positive",
    "lr_negative",
    "youden",
    "net_benefit",
    "ppv_at_prevalence",
    "npv_at_prevalence",
)


def net_benefit(
    totals: Totals, true_positives: Estimate, false_positives: Estimate, threshold: float
) -> Estimate:
    """Return TP/n − (FP/n) · t / (1 − t), given TP/n and FP/n (Vickers and Elkin, 2006).

    At the threshold probability t, a false positive costs t / (1 − t) true positives.
    """
    odds = threshold / (1 - threshold) if threshold < 1 else np.nan
    return difference_of(totals, true_positives, false_positives.scaled(odds))


def _post_test_probability(
    totals: Totals, if_true: Estimate, if_false: Estimate, prior: float
) -> Estimate:
    """Return the probability of a condition after a result, by Bayes' theorem.

    The result has the probability ``if_true`` with the condition, and ``if_false`` without it. The
    limits are those of the likelihood ratio, carried through the theorem.
    """
    with_condition = if_true.metric * prior
    metric = with_condition / (with_condition + if_false.metric * (1 - prior))
    odds = np.array(ratio_of(totals, if_true, if_false).interval) * prior / (1 - prior)
    return Estimate(metric, Interval(*(1 - 1 / (1 + odds))), is_skewed=True)


def diagnostic_estimates(
    totals: Totals,
    proportions: Mapping[str, Metric],
    threshold: float,
    prevalence: float | None,
    level: float,
) -> dict[str, Estimate]:
    """Return the `DIAGNOSTIC` metrics of one class, from its ``proportions`` in `all_metrics`.

    ``threshold`` is the threshold probability of the net benefit, and NaN if there is none.
    """

    def proportion(name: str) -> Estimate:
        return Estimate(proportions[name], totals.interval(proportions[name], level))

    sensitivity = proportion("sensitivity")
    specificity = proportion("specificity")
    false_positive_rate = proportion("false_positive_rate")
    false_negative_rate = proportion("false_negative_rate")
    estimates = {
        "lr_positive": ratio_of(totals, sensitivity, false_positive_rate),
        "lr_negative": ratio_of(totals, false_negative_rate, specificity),
        "youden": difference_of(totals, sensitivity, false_positive_rate),
        "net_benefit": net_benefit(
            totals, proportion("true_positives"), proportion("false_positives"), threshold
        ),
    }
    if prevalence is not None:
        estimates["ppv_at_prevalence"] = _post_test_probability(
            totals, sensitivity, false_positive_rate, prevalence
        )
        estimates["npv_at_prevalence"] = _post_test_probability(
            totals, specificity, false_negative_rate, 1 - prevalence
        )
    return estimates
