"""The result of `assess`: its figures, what they rest on, and the rule that was assessed."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gmmsslm._assessment.audit import read_audit
from gmmsslm._assessment.curves import calibration_table
from gmmsslm._assessment.decisions import (
    DECISION_OPTIONS,
    Decision,
    DecisionTarget,
    cut_for_sets,
    read_decision_target,
    set_scores,
)
from gmmsslm._assessment.imputed_totals import ImputedTotals
from gmmsslm._assessment.metric_table import (
    CrossValidated,
    HeldOutScores,
    decide,
    imputed_totals_of,
    table_of,
)
from gmmsslm._assessment.metrics import BY_CLASS, error_rate
from gmmsslm._assessment.printing import has_intervals, heading, notes, printed
from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import Labels
from gmmsslm._record import as_text
from gmmsslm._resampling.cross_fit import Method
from gmmsslm._results.derived import Derived, Lazy
from gmmsslm._results.fitted import Abilities, Fitted, Wrapper, model_columns, names_of
from gmmsslm._results.report import Summary
from gmmsslm._warnings import warn


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assessment(Wrapper):
    """The result of `assess`. Print it to see what the figures rest on; `tidy` has them all.

    `predict` applies the assessed rule, and gives sets of classes. `update` takes another audit,
    costs, threshold or target, and refits nothing.

    Attributes
    ----------
    error, low, high
        The error rate on all rows. With an audit its 95% interval, and without one a range.
    labelled_error
        The error rate on the labelled rows, which is optimistic if they are the easy ones.
    auc, auc_low, auc_high, auc_se
        The area under the ROC curve of the second class, or with more classes the mean of each
        against the rest; its ends; and its standard error, DeLong's where all classes are known.
    by_class
        The estimates for each class, and for any that only the audit found.
    threshold
        The one that was given or found; else None.
    probabilities
        Every row's held-out class probabilities, averaged over the repeats.
    calibration
        Predicted against observed shares, in bins of all rows.
    n, n_unlabelled, n_audited
        Numbers of rows.
    fits, failed, unconverged
        Numbers of folds. A failed fold's rows count as errors.
    """

    title: ClassVar[str] = "an assessment"
    why_no_parameters: ClassVar[str] = "an assessment has none. Use the model that was assessed."

    error: float
    low: float
    high: float
    labelled_error: float
    auc: float
    auc_low: float
    auc_high: float
    auc_se: float
    by_class: pd.DataFrame
    threshold: float | None
    probabilities: Any
    calibration: pd.DataFrame
    n: int
    n_unlabelled: int
    n_audited: int
    fits: int
    failed: int
    unconverged: int
    _model: Lazy[Fitted]
    _case: CrossValidated
    _audit: Labels
    _aim: DecisionTarget
    _decision: Decision
    _tally: ImputedTotals
    _scored: list[HeldOutScores]  # in the tally's order of rows
    _table: pd.DataFrame
    _other_error: tuple[float, float, float] | None  # under the other rule, if it differs

    @property
    def model(self) -> Fitted:
        """The classifier on all rows. If `assess` was given none, it is fitted when first used."""
        recipe, study = self._case.method
        return self._model.get(lambda: recipe.fit(study))

    @property
    def inner(self) -> Fitted:
        return self.model

    @property
    def p(self) -> int:
        return self._case.method.study.features.p

    def _inner_rows(self, rows: Features) -> Features:
        return model_columns(self.model, replace(self._case.method.study, features=rows))

    def classify(self, rows: Features, scores: Array) -> Array:
        own = self.model.classify(self._inner_rows(rows), scores)
        return self._decision.answers(posterior(scores)[1], own)

    @property
    def abilities(self) -> Abilities:
        inner = self.model.abilities
        has_same_columns = self.model.p == self.p and len(self.model.levels) == len(self.levels)
        return Abilities(
            raters=inner.raters,
            distances=inner.distances if has_same_columns else None,
            prediction_sets=self._prediction_sets,
        )

    def _prediction_sets(self, scores: Array, level: float, are_new: bool) -> Array:
        scored, tally = self._scored[0], self._tally
        if not scored.has_probabilities:
            raise ValueError(f"Sets of classes need probabilities, and {scored.name} gives none.")
        if not has_intervals(self):
            warn("With no audit, or too small a one, the sets may cover far less than level.")
        # Calibrate on the held-out rows that are like these: all, or those that predict answers.
        rule = int(are_new == (self._case.method.study.labels.votes is None))
        weights = tally.rows.weights * (are_new | (tally.rows.labels < 0))
        masses = np.array([(tally.truths == k).mean(0) for k in range(len(tally.chances))])
        cut = cut_for_sets(np.exp(scored.mean_log_tau(rule)), masses * weights, level)
        return set_scores(posterior(scores)[1]) >= cut

    def origin(self, purpose: str) -> Method:
        return self._case.method

    def _update(self, changes: dict[str, Any]) -> "Assessment":
        if others := [name for name in changes if name not in ("audit", *DECISION_OPTIONS)]:
            accepted = listing(["audit", *DECISION_OPTIONS], 7)
            raise ValueError(
                f"update refits nothing for an assessment, and takes {accepted}"
                f". For {listing(others)}, call assess again."
            )
        audit, aim = self._audit, self._aim
        if "audit" in changes:
            audit = read_audit(changes.pop("audit"), self._case.method.study)
        if changes:
            aim = read_decision_target(self.classes, **changes)
        return assessment_of(self._case, audit, aim, self._model)

    def keys(self) -> list[str]:
        """The names of the parts."""
        return [name for name in super().keys() if name not in Fitted.__dataclass_fields__]  # noqa: SIM118

    def _glance(self) -> dict[str, Any]:
        facts = {name: self[name] for name in self.keys() if np.ndim(self[name]) == 0}
        return {"nobs" if name == "n" else name: value for name, value in facts.items()}

    def _summary(self, level: float, sandwich: bool | None) -> Summary:
        table = self._coefficients(True, level, sandwich).set_index("term")
        return Summary(table, None, notes(self), heading(self), [])

    def _coefficients(self, conf_int: bool, level: float, sandwich: bool | None) -> pd.DataFrame:
        if level != 0.95:
            raise ValueError("An assessment has 95% intervals only. Leave out the level.")
        return self._tidy()

    def _tidy(self) -> pd.DataFrame:
        names = self.by_class.index
        terms = [name if k < 0 else f"{name}[{names[k]}]" for name, k in self._table.index]
        table = self._table.drop(columns=["sampling_error", "truth_error"])
        return table.set_axis(pd.Index(terms, name="term")).reset_index()

    def _notes(self) -> list[str]:
        return [" ".join([*(f"{line}." for line in heading(self)[1:]), *notes(self)])]

    def __repr__(self) -> str:
        return as_text(heading(self), printed(self), notes(self))

    def _repr_html_(self) -> str:
        return self._summary(0.95, None)._repr_html_()


def assessment_of(
    case: CrossValidated, audit: Labels, aim: DecisionTarget, model: Lazy[Fitted]
) -> Assessment:
    study, fit_log = case.method.study, case.fit_log
    tally, scored = imputed_totals_of(case, audit, aim.value if aim.name == "costs" else None)
    # One threshold serves the unlabelled rows and new ones, so it must meet a target for both.
    decisions = [decide(aim, own, tally, 2 if study.labels.votes is None else 1) for own in scored]
    table = table_of(tally, scored, decisions)
    error, auc = table.loc["error", -1], table.loc["auc", -1]
    by_class = pd.DataFrame({name: table.estimate[name] for name in BY_CLASS})
    codes, unknown = study.labels.codes, 1 if scored[0].has_probabilities else np.nan
    tau = np.exp(case.scored[0].mean_log_tau()) * unknown
    calibration = calibration_table(tally, np.exp(scored[0].mean_log_tau()))
    other_error = tally.interval(error_rate(tally, scored[0].view(decisions[0], study.g, 1)))
    label_probabilities = np.where(codes < 0, np.nan, tau[codes, range(study.n)])
    return Assessment(
        **names_of(study),
        study=study,
        derived=Derived(label_probabilities=Lazy(label_probabilities)),
        error=float(error.estimate),
        low=float(error.low),
        high=float(error.high),
        labelled_error=float(table.estimate["labelled_error", -1]),
        auc=float(auc.estimate),
        auc_low=float(auc.low),
        auc_high=float(auc.high),
        auc_se=float(np.hypot(auc.sampling_error, auc.truth_error)),
        by_class=by_class.set_axis(pd.Index(audit.classes.tolist(), name="class")),
        threshold=decisions[0].threshold,
        probabilities=study.features.by_row(tau.T, columns=study.labels.classes),
        calibration=calibration if scored[0].has_probabilities else calibration[:0],
        n=study.n,
        n_unlabelled=int((tally.rows.labels < 0).sum()),
        n_audited=int(tally.rows.audited.sum()),
        fits=fit_log.fits,
        failed=len(fit_log.failures),
        unconverged=fit_log.unconverged,
        _model=model,
        _case=case,
        _audit=audit,
        _aim=aim,
        _decision=decisions[0],
        _tally=tally,
        _scored=scored,
        _table=table,
        _other_error=other_error if abs(other_error[0] - error.estimate) > 0.005 else None,
    )
