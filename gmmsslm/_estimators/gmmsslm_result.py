"""The result of ``gmmsslm``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from gmmsslm._families.table import FAMILIES
from gmmsslm._inference.comparison import aic, bic, count_all_parameters, criteria
from gmmsslm._inference.intervals import coefficient_table, interval_note
from gmmsslm._inference.mechanism_tests import missingness_test
from gmmsslm._inference.model_checks import cautions, slope_note
from gmmsslm._inference.raters import panel_notes
from gmmsslm._labels.table import MCAR_MECHANISM, mechanism_of
from gmmsslm._record import as_html, as_text
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.likelihood_fit import LikelihoodFit, heading, mechanism_note
from gmmsslm._results.parameters import class_frame, class_table
from gmmsslm._results.report import Summary
from gmmsslm._warnings import FitError, collecting, warn


@dataclass(frozen=True, eq=False, repr=False)
class Fit(LikelihoodFit):
    """A fitted classifier: `Parameters`, and how they were found.

    Attributes
    ----------
    type
        "full", "ign" or "com".
    loglik
        The log-likelihood at the estimate, without any prior or density weight.
    objective
        Minus ``loglik``, as in R.
    convergence
        0 at a local maximum, else 1; ``message`` says why.
    iteration
        Newton steps of the returned run.
    starts, collapsed
        How many starts were tried, and how many of them were discarded.
    link
        The mechanism in words, such as "log entropy", for a full fit; else None.
    n, n_unlabelled
        The numbers of rows and of unlabelled rows, counting weights.
    n_late, n_unseen, n_blank
        The numbers of late labels, of ``unseen`` rows and of missing values, counting weights.
    n_units
        The number of groups, or of rows with sampling weights; else None.
    obs, m
        The training features, and whether each row's label is missing.
    prior, density_weight, shrinkage, transform
        As fitted.
    density_path
        The held-out score of each weight under ``density_weight="cv"``, else None.
    """

    def _glance(self) -> dict[str, Any]:
        row = {"type": self.type, "ncov": self.ncov, "df": count_all_parameters(self)}
        row["logLik"] = self.loglik
        if self.density_weight == 1:
            row |= {"AIC": aic(self), "BIC": criteria(self)["bic"]}  # one warning is enough
        sizes = {"nobs": self.n, "n_unlabelled": self.n_unlabelled}
        sizes |= {"n_unseen": self.n_unseen} if self.n_unseen else {}
        return row | sizes | {"converged": self.has_converged}

    def _coefficients(self, conf_int: bool, level: float, sandwich: bool | None) -> pd.DataFrame:
        table = coefficient_table(self, level, sandwich).reset_index()
        p_value = 2 * stdtr(self.n_units - 1 if self.n_units else np.inf, -table.statistic.abs())
        tidied = table[["term", "estimate", "std_error", "statistic"]].assign(p_value=p_value)
        return tidied.assign(conf_low=table.lower, conf_high=table.upper) if conf_int else tidied

    def _update(self, changes: dict[str, Any]) -> Fitted:
        if self.raters is not None and changes.get("votes", True) is None:
            changes = {"type": "full"} | changes  # the votes, not the caller, made it "ign"
        return super()._update(changes)

    def _notes(self) -> list[str]:
        return cautions(self)

    def _remarks(self) -> list[str]:
        return mechanism_note(self) + slope_note(self) + cautions(self)

    def __repr__(self) -> str:
        return as_text(heading(self), class_table(self), self._remarks())

    def _repr_html_(self) -> str:
        return as_html(heading(self), class_frame(self), self._remarks())

    def _summary(self, level: float, sandwich: bool | None) -> Summary:
        with collecting() as notices:
            report = _summary_of_fit(self, level, sandwich)
        for notice in dict.fromkeys(notices):
            warn(*notice)
        return report

    def _citation(self) -> list[str]:
        keys = [*super()._citation(), *FAMILIES[self.family].references]
        keys += mechanism_of(self.spec, self.g).references if self.type == "full" else ()
        uses = {
            "dawid": self.raters is not None,
            "yeo": self.transform is not None,
            "celeux": self.covariance not in ("EEE", "VVV"),
        }
        return keys + [key for key, is_used in uses.items() if is_used]


def _summary_of_fit(fit: Fit, level: float, sandwich: bool | None) -> Summary:
    above, test = heading(fit), None
    if fit.density_weight == 1:
        above.append(f"AIC {aic(fit):.2f}, BIC {bic(fit):.2f}")
    try:
        table = coefficient_table(fit, level, sandwich).drop(columns="statistic")
        below = [interval_note(fit, level, sandwich)]
    except FitError as reason:
        table, below = fit.estimates().to_frame(), [str(reason)]
    if fit.density_weight < 1:
        below.append("With density_weight < 1, mu and sigma describe the rule, not the classes.")
    below += mechanism_note(fit) + panel_notes(fit)
    if fit.type == "full" and not fit.convergence and fit.mechanism != MCAR_MECHANISM:
        try:
            test = missingness_test(fit)
            below += test.lines()
        except FitError as reason:
            below.append(str(reason))
    return Summary(table, test, cautions(fit), above, below + slope_note(fit))
