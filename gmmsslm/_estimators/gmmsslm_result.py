"""The result of `gmmsslm`, with its printouts and tables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from gmmsslm._families.table import FAMILIES
from gmmsslm._inference.comparison import count_all_parameters, criteria_or_nan
from gmmsslm._inference.intervals import (
    coefficient_table,
    has_profile_limits,
    interval_note,
    profile_note,
    with_profile_limits,
)
from gmmsslm._inference.mechanism_tests import missingness_test
from gmmsslm._inference.model_checks import (
    cautions,
    cautions_without_advice,
    check_table,
    slope_note,
)
from gmmsslm._inference.raters import panel_notes
from gmmsslm._inference.separation import separating_columns
from gmmsslm._labels.table import MCAR_MECHANISM, mechanism_of
from gmmsslm._record import as_html, as_text
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.likelihood_fit import (
    LikelihoodFit,
    heading,
    infinite_terms_note,
    mechanism_note,
)
from gmmsslm._results.parameters import class_frame, class_table, with_class_column
from gmmsslm._results.report import Summary
from gmmsslm._warnings import FitError, collecting, warn

_NOT_COMPARABLE = (
    "This AIC and BIC cannot be compared with those of a full fit, whose likelihood also covers "
    "which labels are missing. Use compare(ignorable_fit, full_fit), which allows for that."
)
_SEPARATED = "the classes are separated, so some coefficients are infinite"


@dataclass(frozen=True, eq=False, repr=False)
class Fit(LikelihoodFit):
    """The result of `gmmsslm`: the estimates, and how they were found.

    A fit also has the attributes of `Parameters`, such as ``pi``, ``mu``, ``sigma`` and ``xi``. As
    in R, you call functions on it, such as ``predict(fit)`` and ``summary(fit)``.

    Attributes
    ----------
    type : str
        The type of fit: "full", "ign" or "com".
    loglik : float
        The log-likelihood at the estimate, without any prior or density weight. Only that of a
        full fit includes the probability of which labels are missing. So ``loglik``, AIC and BIC
        cannot be compared between a full and an ignorable fit, except through `compare`.
    objective : float
        The negative of ``loglik``, as in R.
    convergence : int
        0 if the search ended at a local maximum, and otherwise 1. A logistic fit whose classes are
        separated has no maximum.
    message : str
        How the search ended, with the remedy if it did not converge.
    iteration : int
        The number of Newton steps from the start that gave the estimate. For a fit to votes, it is
        the number of rounds that update the raters and the classes in turn.
    starts : int
        The number of starting values that were tried.
    collapsed : int
        The number of starts that were discarded because a covariance became singular.
    link : str or None
        For a full fit, the mechanism in words. Under "log entropy", hard rows lose their labels
        when ξ₁ > 0. Under "squared discriminant", they do so when ξ₁ < 0.
    n : int or float
        The number of rows that were fitted. In this and the next five counts, each row counts as
        its weight.
    n_unlabelled : int or float
        The number of unlabelled rows.
    n_late : int or float
        The number of rows that were unlabelled at first, and got their label from ``late``.
    n_unseen : int or float
        The number of rows that nobody was asked to label.
    n_blank : int or float
        The number of missing values of the features in the rows that were fitted.
    n_incomplete : int or float
        The number of rows that a logistic fit left out, because they have missing values.
    n_units : int or None
        The number of independently sampled units: groups, or rows with sampling weights. It is
        None for a simple random sample.
    obs : pandas.DataFrame or numpy.ndarray
        The features of the training rows, (n, p).
    m : pandas.Series or numpy.ndarray
        Whether the label of each training row is missing, (n,).
    prior : float
        The number of pseudo-observations in each class, or the ridge penalty of a logistic fit.
    shrinkage : float
        The shrinkage of the covariances towards their diagonals.
    transform : str or None
        The name of the transform of the features, if there is one.
    density_weight : float
        The weight of the features' density, whether it was given or chosen by cross-validation.
    density_path : pandas.DataFrame or None
        With ``density_weight="cv"``, a row for each ``density_weight`` that was tried. ``brier``
        and ``loglik`` are its mean held-out scores. ``change_se`` is the standard error of the
        difference from the Brier score of the weight 1. ``failed`` counts the folds that failed or
        did not converge, and ``chosen`` marks the weight that was used. ``brier`` is on the scale
        of ``cv`` in `compare_mechanisms`, and cannot be compared with the scores of `autofit`.
    """

    @property
    def convergence(self) -> int:
        """0 at a local maximum, and otherwise 1."""
        return 1 if separating_columns(self) else super().convergence

    @property
    def message(self) -> str:
        """How the search ended and, if it did not converge, what may help."""
        return _SEPARATED if separating_columns(self) else super().message

    def __repr__(self) -> str:
        """Describe the model, tabulate the classes, and add the remarks."""
        return as_text(heading(self), class_table(self), self._remarks())

    def _repr_html_(self) -> str:
        """Return the same printout for Jupyter."""
        return as_html(heading(self), class_frame(self), self._remarks())

    def _remarks(self) -> list[str]:
        """Return the sentences under the printed table: the mechanism, and any cautions."""
        return mechanism_note(self) + slope_note(self) + cautions(self)

    def _notes(self) -> list[str]:
        """Return the findings that belong under its table in a paper."""
        ending = [] if self.has_converged else ["Caution: The fit did not converge."]
        return ending + infinite_terms_note(self) + cautions_without_advice(self)

    def _glance(self) -> dict[str, Any]:
        """Return the columns of `glance`."""
        columns = {
            "type": self.type,
            "ncov": self.ncov,
            "df": count_all_parameters(self),
            "logLik": self.loglik,
        }
        if self.density_weight == 1:
            criteria, failure = criteria_or_nan(self)
            if failure:
                warn(failure)
            if self.n_units:
                columns["effective_df"] = criteria["effective_df"]
            columns["AIC"] = criteria["aic"]
            columns["BIC"] = criteria["bic"]
        columns["nobs"] = self.n
        columns["n_unlabelled"] = self.n_unlabelled
        if self.n_unseen:
            columns["n_unseen"] = self.n_unseen
        columns["converged"] = self.convergence == 0
        return columns

    def _coefficients(self, conf_int: bool, level: float, sandwich: bool | None) -> pd.DataFrame:
        """Return the table of `tidy`, with a two-sided p-value for each statistic.

        The reference is the normal distribution or, with groups or sampling weights, Student's t
        with ``n_units`` − 1 degrees of freedom, which the column ``df`` then gives. If any
        statistic is not the estimate divided by its standard error, the column ``test`` says so.
        """
        table = coefficient_table(self, level, sandwich)
        if conf_int and has_profile_limits(self, sandwich):
            table = with_profile_limits(table, self, level)
        table = table.reset_index()
        df = self.n_units - 1 if self.n_units else np.inf
        p_value = 2 * stdtr(df, -table.statistic.abs())
        tidied = table[["term", "estimate", "std_error", "statistic"]].assign(p_value=p_value)
        if conf_int:
            tidied = tidied.assign(conf_low=table.lower, conf_high=table.upper)
        is_tested = table.statistic.notna()
        if self.n_units:
            tidied["df"] = np.where(is_tested, df, np.nan)
        if table.is_profile.any():
            tests = np.where(table.is_profile, "profile likelihood", "Wald")
            tidied["test"] = np.where(is_tested, tests, "")
        return with_class_column(self, tidied)

    def _update(self, changes: dict[str, Any]) -> Fitted:
        """Fit again, with some arguments changed."""
        removes_votes = "votes" in changes and changes["votes"] is None
        if self.raters is not None and removes_votes:
            # The type was "ign" because of the votes, and not by the user's choice.
            changes = {"type": "full"} | changes
        return super()._update(changes)

    def _summary(self, level: float, sandwich: bool | None) -> Summary:
        """Return the report of `summary`. A warning that several parts raise is shown once."""
        with collecting() as notices:
            report = _summary_of_fit(self, level, sandwich)
        for notice in dict.fromkeys(notices):
            warn(*notice)
        return report

    def _citation(self) -> list[str]:
        """Return the keys of the works behind each part of the model."""
        keys = [*super()._citation(), *FAMILIES[self.family].references]
        if self.type == "full":
            keys.extend(mechanism_of(self.spec, self.g).references)
        if self.raters is not None:
            keys.append("dawid")
        if self.transform is not None:
            keys.append("yeo")
        if self.covariance not in ("EEE", "VVV"):
            keys.append("celeux")
        return keys


def _criteria_line(fit: Fit) -> str:
    """Give the AIC and the BIC, or the reason why there are none."""
    criteria, failure = criteria_or_nan(fit)
    line = f"AIC {criteria['aic']:.2f}, BIC {criteria['bic']:.2f}"
    if fit.n_units:
        line += (
            f" (in the robust penalty of AIC, the {criteria['df']} parameters count as "
            f"{criteria['effective_df']:.2f})"
        )
    return failure or line


def _summary_of_fit(fit: Fit, level: float, sandwich: bool | None) -> Summary:
    """Assemble the report. Where a part cannot be computed, the reason takes its place."""
    above = heading(fit)
    if fit.density_weight == 1:
        above.append(_criteria_line(fit))
        if fit.type == "ign" and fit.raters is None:  # votes have no full fit
            above.append(_NOT_COMPARABLE)

    try:
        table = coefficient_table(fit, level, sandwich).drop(columns=["statistic", "is_profile"])
        if has_profile_limits(fit, sandwich):
            table = with_profile_limits(table, fit, level)
        below = [interval_note(fit, level, sandwich)]
        paper_notes = profile_note(fit, sandwich)
    except FitError as reason:
        table = fit.estimates().to_frame()
        below = [str(reason)]
        paper_notes = []
    if fit.density_weight < 1:
        below.append(
            "With density_weight < 1, mu and sigma describe the classification rule, and not the "
            "distributions of the classes."
        )
    below += mechanism_note(fit)
    below += panel_notes(fit)

    test = None
    if fit.type == "full" and fit.has_converged and fit.mechanism != MCAR_MECHANISM:
        try:
            test = missingness_test(fit)
            below += test.lines()
        except FitError as reason:
            below.append(str(reason))
    below += slope_note(fit)
    paper_notes += fit._notes()
    return Summary(table, test, cautions(fit), above, below, check_table(fit), paper_notes)
