"""The result of `assess`: the metrics, what they are based on, and the rule that was assessed."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, get_args

import numpy as np
import pandas as pd

from gmmsslm._assessment.audit import Audit, read_audit
from gmmsslm._assessment.curves import calibration_table
from gmmsslm._assessment.decisions import (
    DECISION_OPTIONS,
    Decision,
    DecisionTarget,
    cut_for_sets,
    read_decision_target,
    set_scores,
)
from gmmsslm._assessment.held_out import ASSESSED_RULE, OTHER_RULE, CrossValidated
from gmmsslm._assessment.metric_table import decide, metric_table
from gmmsslm._assessment.metrics import ALL_CLASSES, BY_CLASS, error_rate
from gmmsslm._assessment.printing import has_intervals, heading, notes, printed_tables
from gmmsslm._assessment.totals import Interval
from gmmsslm._assessment.true_classes import Estimator, TrueClasses, estimate_true_classes
from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._inference.verified_checks import warn_if_mispaired
from gmmsslm._inputs.arguments import choice, listing
from gmmsslm._inputs.features import Features
from gmmsslm._record import as_text
from gmmsslm._resampling.cross_fit import Method
from gmmsslm._results.derived import Derived, Lazy
from gmmsslm._results.fitted import Abilities, Fitted, Wrapper, model_columns, names_of
from gmmsslm._results.report import Summary
from gmmsslm._warnings import warn

# The error rate under the other rule is printed if it differs by more than this.
_NOTABLE_DIFFERENCE = 0.005


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assessment(Wrapper):
    """The result of `assess`: a classifier's held-out metrics on all rows.

    Print it to see what the metrics are based on, or pass it to `tidy` for all of them. `predict`
    applies the assessed rule, and can give prediction sets. `update` takes another audit, costs,
    threshold or target, and refits nothing.

    Attributes
    ----------
    error, low, high : float
        The error rate on all rows, and its limits. With a large enough audit they are a 95%
        confidence interval, and otherwise only a plausible range. The printout says which.
    labelled_error : float
        The error rate on the labelled rows. It is optimistic if those are the easy rows.
    auc, auc_low, auc_high : float
        The area under the ROC curve of the second class, and its limits. With more than two classes
        it is the mean of each class against the rest.
    auc_se : float
        Its standard error, which is DeLong's if every class is known.
    by_class : DataFrame
        The estimates for each class, including any class that only the audit found.
    threshold : float or None
        The threshold that was given, or that was found for a target.
    probabilities : DataFrame or array
        Every row's held-out class probabilities, averaged over the repeats.
    calibration : DataFrame
        The mean predicted probability and the observed proportion, in bins of all rows.
    n, n_unlabelled : int
        The number of rows and of unlabelled rows.
    n_audited, n_unresolved : int
        The number of the audit's rows that have a verified class, and of those that have none.
    estimator : str
        The argument of `assess`.
    fits, failed, unconverged : int
        The number of folds, and of those whose fit failed or did not converge. The held-out rows of
        a failed fit count as errors.
    classes : Index
        The classes that the classifier can predict.
    model : fitted model
        The classifier, fitted to all rows. If `assess` was not given it, it is fitted on first use.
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
    probabilities: pd.DataFrame | Array
    calibration: pd.DataFrame
    n: int
    n_unlabelled: int
    n_audited: int
    n_unresolved: int
    estimator: Estimator
    fits: int
    failed: int
    unconverged: int
    # What it was computed from, which `update` reuses.
    _model: Lazy[Fitted]
    _held_out: CrossValidated
    _audit: Audit
    _target: DecisionTarget
    # What the printout, the plots and `predict` need.
    _decision: Decision
    _true_classes: TrueClasses
    _table: pd.DataFrame
    _other_error: Interval | None  # the error rate under the other rule, if it differs

    @property
    def model(self) -> Fitted:
        """The classifier, fitted to all rows."""
        recipe, study = self._held_out.method
        return self._model.get(lambda: recipe.fit(study))

    @property
    def inner(self) -> Fitted:
        return self.model

    @property
    def p(self) -> int:
        return self._held_out.method.study.features.p

    @property
    def abilities(self) -> Abilities:
        inner = self.model.abilities
        has_same_columns = self.model.p == self.p and len(self.model.levels) == len(self.levels)
        return Abilities(
            raters=inner.raters,
            distances=inner.distances if has_same_columns else None,
            prediction_sets=self._prediction_sets,
        )

    def _inner_rows(self, rows: Features) -> Features:
        return model_columns(self.model, replace(self._held_out.method.study, features=rows))

    def classify(self, rows: Features, scores: Array) -> Array:
        own_codes = self.model.classify(self._inner_rows(rows), scores)
        _, tau, _ = posterior(scores)
        return self._decision.classify(tau, own_codes)

    def _prediction_sets(self, scores: Array, level: float, are_new: bool) -> Array:
        """Return whether each class is in each row's prediction set, (g, n).

        The cut-off is calibrated on the held-out rows that are like these: on all rows if they are
        new, and otherwise on the rows without a label.
        """
        classifier = self._true_classes.classifiers[0]
        if not classifier.has_probabilities:
            raise ValueError(
                f"Prediction sets need probabilities, and {classifier.name} gives none."
            )
        if not has_intervals(self):
            warn(
                "With no audit, or too small an audit, the prediction sets may cover the true "
                "class far less often than level says."
            )
        if self._held_out.method.study.labels.has_votes:
            rule = ASSESSED_RULE if are_new else OTHER_RULE
        else:
            rule = OTHER_RULE if are_new else ASSESSED_RULE

        totals = self._true_classes.totals
        weights = totals.data.weights * (are_new | (totals.data.labels < 0))
        class_weights = totals.indicators * weights
        cut = cut_for_sets(np.exp(classifier.mean_log_tau(rule)), class_weights, level)
        _, tau, _ = posterior(scores)
        return set_scores(tau) >= cut

    def _held_out_classes(self) -> Array:
        """Return the class that the assessed rule most often gives each held-out row, (n,)."""
        predictions = self._held_out.classifiers[0].predictions(self._decision, self.g)
        return predictions.predicted.argmax(axis=0)

    def _citation(self) -> list[str]:
        methods = ["wilson", "delong"]
        if len(self._held_out.classifiers) > 1:
            methods.append("agresti")
        if self.n_unlabelled or self.n_audited:
            methods += ["alonzo"] if self.estimator == "aipw" else ["harel"]
        if self.n_unlabelled:
            methods.append("breiman")  # autofit gives the preliminary probabilities
        return [*self.model._citation(), *methods]

    def origin(self, purpose: str) -> Method:
        return self._held_out.method

    def keys(self) -> list[str]:
        """Return the names of the parts."""
        inherited = {field.name for field in fields(Fitted)}
        names = super().keys()
        return [name for name in names if name not in inherited]

    def _update(self, changes: dict[str, Any]) -> "Assessment":
        accepted = ["audit", "estimator", *DECISION_OPTIONS]
        refused = [name for name in changes if name not in accepted]
        if refused:
            raise ValueError(
                f"update does not refit an assessment, so it takes only {listing(accepted, 20)}. "
                f"To change {listing(refused)}, call assess again."
            )
        audit = self._audit
        if "audit" in changes:
            audit = read_audit(changes.pop("audit"), self._held_out.method.study)
        estimator = choice(
            "estimator", changes.pop("estimator", self.estimator), get_args(Estimator)
        )
        target = read_decision_target(self.classes, **changes) if changes else self._target
        return assessment_of(self._held_out, audit, estimator, target, self._model)

    def _glance(self) -> dict[str, Any]:
        scalars = {name: value for name, value in dict(self).items() if np.ndim(value) == 0}
        return {"nobs" if name == "n" else name: value for name, value in scalars.items()}

    def _summary(self, level: float, sandwich: bool | None) -> Summary:
        table = self._coefficients(True, level, sandwich).set_index("term")
        return Summary(table, None, notes(self), heading(self), [])

    def _coefficients(self, conf_int: bool, level: float, sandwich: bool | None) -> pd.DataFrame:
        if level != 0.95:
            raise ValueError("An assessment has only 95% intervals. Leave out the level.")
        return self._tidy()

    def _tidy(self) -> pd.DataFrame:
        classes = self.by_class.index
        terms = [
            name if k == ALL_CLASSES else f"{name}[{classes[k]}]" for name, k in self._table.index
        ]
        table = self._table.drop(columns="std_error")
        return table.set_axis(pd.Index(terms, name="term")).reset_index()

    def _notes(self) -> list[str]:
        lines = [line for line in heading(self) if not line.startswith("Held-out error")]
        sentences = [line.removesuffix(".") + "." for line in lines]
        return [" ".join(sentences + notes(self))]

    def __repr__(self) -> str:
        return as_text(heading(self), printed_tables(self), notes(self))

    def _repr_html_(self) -> str:
        return self._summary(0.95, None)._repr_html_()


def assessment_of(
    held_out: CrossValidated,
    audit: Audit,
    estimator: Estimator,
    target: DecisionTarget,
    model: Lazy[Fitted],
) -> Assessment:
    """Impute the true classes, choose the decision rule, and compute every metric."""
    study = held_out.method.study
    warn_if_mispaired(audit.labels.codes, study, held_out.preliminary, "audit")
    true_classes = estimate_true_classes(held_out, audit, estimator, target.costs)
    totals = true_classes.totals
    classifiers = true_classes.classifiers
    assessed = classifiers[0]

    # One threshold serves both the unlabelled rows and new rows, so it must meet a target for both.
    rules = [ASSESSED_RULE] if study.labels.has_votes else [ASSESSED_RULE, OTHER_RULE]
    decisions = [decide(target, classifier, totals, rules) for classifier in classifiers]
    table = metric_table(true_classes, decisions, 0.95)
    error = table.loc["error", ALL_CLASSES]
    auc = table.loc["auc", ALL_CLASSES]
    by_class = pd.DataFrame({name: table.estimate[name] for name in BY_CLASS})

    other_predictions = assessed.predictions(decisions[0], study.g, OTHER_RULE)
    other_error = totals.interval(error_rate(totals, other_predictions), 0.95)
    is_notable = abs(other_error.estimate - error.estimate) > _NOTABLE_DIFFERENCE

    tau = np.exp(held_out.classifiers[0].mean_log_tau())  # in the study's order of rows
    calibration = calibration_table(true_classes, np.exp(assessed.mean_log_tau()), 0.95)
    if not assessed.has_probabilities:
        tau[:] = np.nan
        calibration = calibration[:0]
    codes = study.labels.codes
    label_probabilities = np.where(codes < 0, np.nan, tau[codes, np.arange(study.n)])

    return Assessment(
        **names_of(study),
        study=study,
        derived=Derived(label_probabilities=Lazy(label_probabilities)),
        error=float(error.estimate),
        low=float(error.low),
        high=float(error.high),
        labelled_error=float(table.estimate["labelled_error", ALL_CLASSES]),
        auc=float(auc.estimate),
        auc_low=float(auc.low),
        auc_high=float(auc.high),
        auc_se=float(auc.std_error),
        by_class=by_class.set_axis(pd.Index(audit.labels.classes.tolist(), name="class")),
        threshold=decisions[0].threshold,
        probabilities=study.features.by_row(tau.T, columns=study.labels.classes),
        calibration=calibration,
        n=study.n,
        n_unlabelled=int((totals.data.labels < 0).sum()),
        n_audited=int(totals.data.audited.sum()),
        n_unresolved=int(audit.unresolved.sum()),
        estimator=estimator,
        fits=held_out.fit_log.fits,
        failed=len(held_out.fit_log.failures),
        unconverged=held_out.fit_log.unconverged,
        _model=model,
        _held_out=held_out,
        _audit=audit,
        _target=target,
        _decision=decisions[0],
        _true_classes=true_classes,
        _table=table,
        _other_error=other_error if is_notable else None,
    )
