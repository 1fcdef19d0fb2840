"""``summary``: a fit's estimates with their errors, its test, and what to be wary of."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gmmsslm._estimators.fitting import paraextract
from gmmsslm._estimators.heavy_tails import TMixture
from gmmsslm._inference.cautions import cautions, few_labels_caution
from gmmsslm._inference.comparison import MissingnessTest, aic, bic, missingness_test
from gmmsslm._inference.intervals import coef, coefficient_table, needs_sandwich
from gmmsslm._record import Record, as_html, as_text
from gmmsslm._results.average import AutoFit, average_heading, findings, shown_table
from gmmsslm._results.fit import Fit, heading, mechanism_note, sign_note
from gmmsslm._verbs.broom import model_facts, tidy
from gmmsslm._warnings import FitError, collecting, warn

_SIGNIFICANT = 0.05
_NO_EVIDENCE = "There is no evidence either way on which rows are likelier to be unlabelled."


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Record):
    """Print it, or read ``coefficients``, ``test`` (None if there is none) and ``cautions``."""

    coefficients: pd.DataFrame
    test: MissingnessTest | None
    cautions: list[str]
    _above: list[str]
    _below: list[str]

    def __repr__(self) -> str:
        table = self.coefficients.to_string(
            float_format="{:.4g}".format, max_rows=80, index_names=False
        )
        return as_text(self._above, table, self._below + self.cautions)

    def _repr_html_(self) -> str:
        return as_html(self._above, self.coefficients, self._below + self.cautions)


def summary(object: Any, *, level: float = 0.95, sandwich: bool | None = None) -> Summary:
    """Estimates with standard errors and intervals, `missingness_test`, and signs of a wrong model.

    The result prints as a report. ``level`` and ``sandwich`` are as in `confint`.

    Parameters
    ----------
    object : any fitted model
    level : float
        Of the intervals.
    sandwich : bool, optional
        As in `vcov`.

    Returns
    -------
    Summary

    Examples
    --------
    >>> print(gm.summary(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com")))
    gmmsslm fit, type com (every row labelled)
    ...
    mu[x1, b]                7      1.414   4.228  9.772
    ...
    """
    if isinstance(object, AutoFit):
        return Summary(shown_table(object), None, [], average_heading(object), findings(object))
    if not isinstance(object, Fit):
        facts = ", ".join(f"{name} = {value:.10g}" for name, value in model_facts(object).items())
        title = repr(object if isinstance(object, TMixture) else paraextract(object)).splitlines()[
            0
        ]
        note = "This model has no standard errors. gmmsslm fits Gaussian and t classes with them."
        return Summary(tidy(object).set_index("term"), None, [], [title, facts], [note])
    with collecting() as notices:
        report = _summary_of_fit(object, level, sandwich)
    for notice in dict.fromkeys(notices):
        warn(*notice)
    return report


def _summary_of_fit(fit: Fit, level: float, sandwich: bool | None) -> Summary:
    above, test = heading(fit), None
    if fit.density_weight == 1:
        above.append(f"AIC {aic(fit):.2f}, BIC {bic(fit):.2f}")
    try:
        table = coefficient_table(fit, level, sandwich)
        robust = needs_sandwich(fit) if sandwich is None else sandwich
        source = "the sandwich estimator" if robust else "the observed information"
        source += ", prior included" if fit.prior else ""
        below = [f"Standard errors and {100 * level:g}% intervals are from {source}."]
    except FitError as reason:
        table, below = coef(fit).to_frame(), [str(reason)]
    if fit.density_weight < 1:
        below.append("With density_weight < 1, mu and sigma describe the rule, not the classes.")
    below += mechanism_note(fit)
    if fit.type == "full" and not fit.convergence and fit.mechanism != "constant":
        try:
            test = missingness_test(fit)
            below.append(repr(test))
        except FitError as reason:
            below.append(str(reason))
    is_informative = test is None or test.pvalue < _SIGNIFICANT
    below += sign_note(fit) if is_informative else [_NO_EVIDENCE]
    return Summary(
        table, test, cautions(fit, is_informative) + few_labels_caution(fit), above, below
    )
