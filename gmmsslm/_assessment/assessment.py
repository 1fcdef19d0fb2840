"""The result of `assess`: the metrics, what they are based on, and the rule that was assessed."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gmmsslm._assessment.audit import Audit, read_audit
from gmmsslm._assessment.curves import calibration_table
from gmmsslm._assessment.decisions import cut_for_sets, cuts_by_class, set_scores
from gmmsslm._assessment.held_out import DEPLOYED_RULE, TRAINING_RULE, CrossValidated
from gmmsslm._assessment.metric_table import MetricTables, metric_tables
from gmmsslm._assessment.metrics import ALL_CLASSES, BY_CLASS, error_rate
from gmmsslm._assessment.paper_tables import DECIMALS, accuracy_table, flow_counts, paper_notes
from gmmsslm._assessment.printing import (
    has_intervals,
    heading,
    note_without_advice,
    notes,
    printed_tables,
)
from gmmsslm._assessment.settings import SETTINGS, Estimator, RuleName, Settings, read_settings
from gmmsslm._assessment.shift import shift_table
from gmmsslm._assessment.thresholds import decisions_of
from gmmsslm._assessment.tidying import tidy_table
from gmmsslm._assessment.totals import Interval
from gmmsslm._assessment.true_classes import (
    TrueClasses,
    estimate_true_classes,
    with_extreme_classes,
)
from gmmsslm._core.arrays import Array
from gmmsslm._core.decision import Decision
from gmmsslm._core.posterior import posterior
from gmmsslm._inference.verified_checks import warn_if_mispaired
from gmmsslm._inputs.arguments import listing, number
from gmmsslm._inputs.features import Features
from gmmsslm._record import PaperTables, as_text
from gmmsslm._resampling.cross_fit import Method
from gmmsslm._results.derived import Derived, Lazy
from gmmsslm._results.fitted import (
    Abilities,
    Fitted,
    Wrapper,
    model_columns,
    names_of,
    training_summary,
)
from gmmsslm._results.report import Summary
from gmmsslm._warnings import warn

# The error rate under the other rule is printed if it differs by more than this.
_NOTABLE_DIFFERENCE = 0.005


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assessment(Wrapper):
    """The result of `assess`: a classifier's held-out metrics on all rows.

    Print it to see what the metrics are based on, or pass it to `tidy` for all of them. `predict`
    applies the assessed rule, and can give prediction sets. `update` changes the audit, the
    threshold or the subgroups without refitting.

    Attributes
    ----------
    error, low, high : float
        The error rate on all rows, and its limits. With a large enough audit the limits are a
        confidence interval, and otherwise only a plausible range. The printout says which.
    labelled_error : float
        The error rate on the labelled rows. It is optimistic if mostly easy rows have labels.
    auc, auc_low, auc_high : float
        The area under the ROC curve and its limits. With more than two classes, it is the AUC of
        the positive class against the rest. If no positive class was named, it is the mean of the
        classes' AUCs.
    auc_se : float
        The standard error of the AUC, which is DeLong's if every class is known.
    table : DataFrame
        The table for a paper. It has the main metrics as text, such as "0.90 (0.84–0.94)", with
        columns for the classifier, any comparator and their difference. `to_latex` typesets it.
        To rename a classifier, use ``result.table.set_axis([...], axis=1)`` with a new name for
        each column.
    flow : DataFrame
        The counts for a STARD flow diagram. It says how many rows were labelled, drawn for
        verification, unresolved, and verified as each class. There is a column for each class that
        the classifier predicts on held-out rows or, with a positive class, for a positive and a
        negative test. The counts are not weighted.

        The metrics also count the unverified rows, by their imputed classes. So a metric such as
        the sensitivity need not equal the proportion among the verified rows of this table.
    by_class : DataFrame
        The estimates for each class, including any class that only the audit found.
    confusion : DataFrame
        The estimated number of rows of each true class (rows) with each prediction (columns).
    positive : class or None
        The class that the printout is about.
    threshold, against_threshold : float or None
        The thresholds of the classifier and of the comparator. Each was either given, or found for
        a target.
    probabilities : DataFrame or array
        Every row's held-out class probabilities, averaged over the repeats. The Notes say why
        applying ``threshold`` to them may not give the counts of ``flow``.
    calibration : DataFrame
        The mean predicted probability and the observed proportion, in bins of all rows.
    shift : DataFrame or None
        With ``newdata``, a line for each numeric feature and for each level of a factor. It has the
        mean (for a level, the proportion) and standard deviation in the training rows and in the
        new rows, their standardised difference, and the proportion outside the training range. A
        large difference, or many rows outside that range, suggests another population or other
        units.
    n, n_unlabelled : int
        The number of rows and of unlabelled rows.
    n_audited, n_unresolved : int
        The numbers of the audit's rows with and without a verified class.
    estimator, rule, conf_level
        The arguments of `assess`.
    fits, failed, unconverged : int
        The number of fits in the cross-validation, and how many of them failed or did not converge.
        The held-out rows of a failed fit count as errors.
    classes : Index
        The classes that the classifier can predict.
    model : fitted model
        The classifier, fitted to all rows. If `assess` was given data and a method, this fit is
        made when it is first needed.

    Notes
    -----
    `tidy` gives a row for each metric, with its ``estimate`` and its limits ``low`` and ``high``.
    With a comparator, it also has the columns ``against`` and ``difference``, each with its limits.
    With ``by``, it has the column ``subgroup``.

    These metrics are about all classes:

    - ``error``, ``labelled_error``, ``unlabelled_error``: the proportion misclassified among all
      rows, the labelled rows and the unlabelled rows.
    - ``wrong_labels``: the proportion of the given labels that are not the true class.
    - ``auc``: the area under the ROC curve.
    - ``balanced_accuracy``: the mean of the classes' sensitivities.
    - ``brier``: the mean of (τ − y)², where τ is the probability of a class, and y is 1 for a row
      of that class and otherwise 0. With more than two classes, it is summed over the classes.
    - ``confusion[a, b]``: the proportion of all rows that are of class a and are predicted as b.

    These metrics are about one class c, against the rest:

    - ``share[c]``, ``share_unlabelled[c]``: the prevalence of c among all rows, and among the
      unlabelled rows.
    - ``sensitivity[c]``: the proportion of the rows of class c that are predicted as c.
    - ``specificity[c]``: the proportion of the other rows that are not predicted as c.
    - ``ppv[c]``, ``npv[c]``: the positive and the negative predictive value.
    - ``f1[c]``: the harmonic mean of the sensitivity and the positive predictive value.
    - ``lr_positive[c]``, ``lr_negative[c]``: the likelihood ratios of predicting c, and of not
      predicting c.
    - ``youden[c]``: sensitivity + specificity − 1.
    - ``net_benefit[c]``: TP/n − (FP/n) · t / (1 − t), for TP true positives and FP false positives
      among n rows. Here t is the threshold: the classifier predicts c if the probability of c is at
      least t.

    The calibration metrics are for the positive class. If there are two classes and neither was
    named as positive, they are for the second class. These metrics do not exist if any predicted
    probability is exactly 0 or 1.

    - ``calibration_slope``, ``calibration_intercept``: the coefficients of a logistic regression of
      the true class on the predicted log odds. Ideally the slope is 1 and the intercept is 0.
    - ``calibration_in_the_large``: the intercept of that regression when the slope is fixed at 1.

    **Counting the positive predictions.** Three counts can differ a little:

    - ``flow`` counts the held-out predictions, on which the metrics are based. Report this count.
      With ``repeats``, a row counts under the prediction that it got most often. No attribute lists
      these predictions row by row. If the threshold was chosen for a target, the metrics and
      ``confusion`` are corrected for that choice, but ``flow`` is not. They then differ slightly.
    - ``probabilities[positive] >= threshold`` gives the same predictions, unless there are repeats
      or many rows have identical features. Such tied rows are classified with the probabilities
      of the final ``model``. The attribute ``probabilities`` still holds their held-out values.
      The manual's methods page explains why, under "Choosing a threshold".
    - ``predict(result, dat)`` uses ``model``, which was fitted to all rows. Its predictions for
      those rows are not held out.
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
    confusion: pd.DataFrame
    positive: Any
    threshold: float | None
    against_threshold: float | None
    probabilities: pd.DataFrame | Array
    calibration: pd.DataFrame
    shift: pd.DataFrame | None
    n: int
    n_unlabelled: int
    n_audited: int
    n_unresolved: int
    estimator: Estimator
    rule: RuleName
    conf_level: float
    fits: int
    failed: int
    unconverged: int
    # What it was computed from, which `update` reuses.
    _model: Lazy[Fitted]
    _held_out: CrossValidated
    _audit: Audit
    _settings: Settings
    # What the printout, the plots and `predict` need.
    _decisions: list[Decision]  # of the assessed classifier, and of any comparator
    _true_classes: TrueClasses
    _tables: MetricTables
    _other_error: Interval | None  # the error rate under the other rule, if it differs

    @property
    def model(self) -> Fitted:
        """The classifier, fitted to all rows."""
        model = self._model.get(self._fit_to_all_rows)
        if self._held_out.recipe is not None and model.study is None:
            # A classifier from another library keeps no rows, but was trained on these.
            model.derived.feature_summary.value = training_summary(self)
        return model

    @property
    def method_name(self) -> str:
        return self._held_out.classifiers[0].name

    @property
    def table(self) -> pd.DataFrame:
        """The main metrics with their limits, as text for a paper."""
        return accuracy_table(self)

    @property
    def flow(self) -> pd.DataFrame:
        """The counts of a STARD flow diagram."""
        return flow_counts(self)

    def _fit_to_all_rows(self) -> Fitted:
        recipe, study = self.origin("model")
        return recipe.fit(study)

    @property
    def _decision(self) -> Decision:
        return self._decisions[0]

    @property
    def _table(self) -> pd.DataFrame:
        return self._tables.overall

    @property
    def inner(self) -> Fitted:
        return self.model

    @property
    def p(self) -> int:
        return self._held_out.study.features.p

    @property
    def abilities(self) -> Abilities:
        inner = self.model.abilities
        has_same_columns = self.model.p == self.p and len(self.model.levels) == len(self.levels)
        return Abilities(
            raters=inner.raters,
            distances=inner.distances if has_same_columns else None,
            prediction_sets=self._prediction_sets,
            decision=self._decision,
            positive=self.positive if self._settings.is_positive_named else None,
        )

    def _inner_rows(self, rows: Features) -> Features:
        return model_columns(self.model, replace(self._held_out.study, features=rows))

    def classify(self, rows: Features, scores: Array) -> Array:
        own_codes = self.model.classify(self._inner_rows(rows), scores)
        _, tau, _ = posterior(scores)
        return self._decision.classify(tau, own_codes)

    def _prediction_sets(self, scores: Array, level: float, are_new: bool, by_class: bool) -> Array:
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
        rule = DEPLOYED_RULE if are_new else TRAINING_RULE

        totals = self._true_classes.totals
        weights = totals.data.weights * (are_new | (totals.data.labels < 0))
        held_out_tau = np.exp(classifier.under(rule).mean_log_tau())
        _, tau, _ = posterior(scores)
        if by_class:
            return set_scores(tau) >= cuts_by_class(held_out_tau, totals.indicators, weights, level)
        return set_scores(tau) >= cut_for_sets(held_out_tau, totals.indicators * weights, level)

    def _held_out_classes(self) -> Array:
        """Return the class that the assessed rule most often gives each held-out row, (n,)."""
        predicted = self._true_classes.classifiers[0].predicted(self._decision, self.g)
        return predicted.argmax(axis=0)[self._true_classes.order.argsort()]

    def _citation(self) -> list[str]:
        methods = ["wilson", "delong"]
        if self.positive is not None:
            methods += ["donner", "cox", "vickers"]
        target = self._settings.target
        if target.chooses_threshold and target.name != "youden":
            methods.append("efron")
        if len(self._held_out.classifiers) > 1:
            methods.append("agresti")
        if self.n_unlabelled or self.n_audited:
            methods += ["robins", "alonzo"] if self.estimator == "aipw" else ["harel"]
        if self.n_unlabelled and not self._held_out.is_external:
            methods.append("breiman")  # autofit gives the preliminary probabilities
            if self._held_out.study.labels.has_votes:
                methods.append("dawid")
        return [*self.model._citation(), *methods]

    def origin(self, purpose: str) -> Method:
        if self._held_out.recipe is None:
            raise ValueError(f"{purpose} needs a classifier that assess has fitted to these rows.")
        return Method(self._held_out.recipe, self._held_out.study)

    def keys(self) -> list[str]:
        """Return the names of the parts."""
        inherited = {field.name for field in fields(Fitted)}
        names = [*super().keys(), "table", "flow"]
        return [name for name in names if name not in inherited]

    def _update(self, changes: dict[str, Any]) -> "Assessment":
        accepted = ["audit", *SETTINGS]
        refused = [name for name in changes if name not in accepted]
        if refused:
            raise ValueError(
                f"update does not refit an assessment, so it takes only {listing(accepted, 20)}. "
                f"To change {listing(refused)}, call assess again."
            )
        audit = self._audit
        if "audit" in changes:
            audit = read_audit(changes.pop("audit"), self._held_out.study)
        is_score = self._held_out.classifiers[0].is_score
        settings = read_settings(self._held_out.study, self._settings.changed(changes), is_score)
        if self._held_out.positive not in (None, settings.positive):
            raise ValueError(
                "A column of scores was read as being about the positive class. To change "
                "positive, call assess again."
            )
        return assessment_of(self._held_out, audit, settings, self._model)

    def _confidence_level(self, level: float | None) -> float:
        return self.conf_level if level is None else number("The confidence level", level, 0, 1)

    def _at_level(self, level: float) -> "Assessment":
        """Return the same assessment, with intervals at this level."""
        return self if level == self.conf_level else self._update({"conf_level": level})

    def _glance(self) -> dict[str, Any]:
        scalars = {name: value for name, value in dict(self).items() if np.ndim(value) == 0}
        scalars.pop("shift", None)
        return {"nobs" if name == "n" else name: value for name, value in scalars.items()}

    def _summary(self, level: float, sandwich: bool | None) -> Summary:
        result = self._at_level(level)
        index = ["subgroup", "term"] if len(self._settings.subgroups) else "term"
        table = result._tidy().set_index(index)
        for_paper = [note_without_advice(result)]
        return Summary(table, None, notes(result), heading(result), [], _paper_notes=for_paper)

    def _coefficients(self, conf_int: bool, level: float, sandwich: bool | None) -> pd.DataFrame:
        return self._at_level(level)._tidy()

    def _tidy(self) -> pd.DataFrame:
        return tidy_table(self._tables, self.by_class.index.tolist(), self._settings)

    def _paper_tables(self, level: float | None, decimals: int | None) -> PaperTables:
        result = self._at_level(self._confidence_level(level))
        table = accuracy_table(result, DECIMALS if decimals is None else decimals)
        return PaperTables(table, result.flow, paper_notes(result))

    def __repr__(self) -> str:
        return as_text(heading(self), printed_tables(self), notes(self))

    def _repr_html_(self) -> str:
        return self._summary(self.conf_level, None)._repr_html_()


def assessment_of(
    held_out: CrossValidated, audit: Audit, settings: Settings, model: Lazy[Fitted]
) -> Assessment:
    """Impute the true classes, choose the decision rule, and compute every metric."""
    study = held_out.study
    level = settings.level
    if held_out.is_external and settings.rule == "training":
        raise ValueError("The rows of newdata were not training rows. Leave out rule.")
    warn_if_mispaired(audit.labels.codes, study, held_out.preliminary, "audit")
    true_classes = estimate_true_classes(held_out, audit, settings)
    totals = true_classes.totals
    assessed = true_classes.classifiers[0]

    decisions = decisions_of(true_classes.classifiers, settings, totals)
    true_classes = with_extreme_classes(true_classes, decisions, settings.estimator, held_out.seed)
    tables = metric_tables(true_classes, decisions, settings)
    table = tables.overall
    error = table.loc["error", ALL_CLASSES]
    auc = table.loc["auc", ALL_CLASSES]
    by_class = pd.DataFrame({name: table.estimate[name] for name in BY_CLASS})

    classes = audit.labels.classes.tolist()
    confusion = tables.confusion.estimate.unstack() * study.counts.sum()
    confusion.index = pd.Index(classes, name="true")
    confusion.columns = pd.Index(classes, name="predicted")

    # The probabilities are wanted in the study's order of rows.
    tau = np.exp(held_out.classifiers[0].under(assessed.rule).mean_log_tau())
    ranked_classes = settings.ranked_classes(study.g)
    event = ranked_classes[0] if len(ranked_classes) == 1 else None
    calibration = calibration_table(true_classes, np.exp(assessed.mean_log_tau()), event, level)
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
        by_class=by_class.set_axis(pd.Index(classes, name="class")),
        confusion=confusion,
        positive=None if settings.positive is None else classes[settings.positive],
        threshold=decisions[0].threshold,
        against_threshold=decisions[1].threshold if len(decisions) > 1 else None,
        probabilities=study.features.by_row(tau.T, columns=study.labels.classes),
        calibration=calibration,
        shift=shift_table(held_out, model),
        n=study.n,
        n_unlabelled=int((totals.data.labels < 0).sum()),
        n_audited=int(totals.data.audited.sum()),
        n_unresolved=int(audit.unresolved.sum()),
        estimator=settings.estimator,
        rule=settings.rule,
        conf_level=level,
        fits=held_out.fit_log.fits,
        failed=len(held_out.fit_log.failures),
        unconverged=held_out.fit_log.unconverged,
        _model=model,
        _held_out=held_out,
        _audit=audit,
        _settings=settings,
        _decisions=decisions,
        _true_classes=true_classes,
        _tables=tables,
        _other_error=_error_under_other_rule(true_classes, decisions[0], level),
    )


def _error_under_other_rule(
    true_classes: TrueClasses, decision: Decision, level: float
) -> Interval | None:
    """Return the error rate under the rule that was not assessed, if it differs notably."""
    totals = true_classes.totals
    assessed = true_classes.classifiers[0]
    if not assessed.rules_differ:
        return None
    other = assessed.under(TRAINING_RULE if assessed.rule == DEPLOYED_RULE else DEPLOYED_RULE)
    g = len(totals.indicators)
    own_error = error_rate(totals, assessed.predictions(decision, g))
    other_error = error_rate(totals, other.predictions(decision, g))
    if abs(other_error.value - own_error.value) <= _NOTABLE_DIFFERENCE:
        return None
    # The limits allow for any unresolved rows, as those of the table do.
    intervals = [
        each.interval(error_rate(each, other.predictions(decision, g)), level)
        for each in (totals, *true_classes.extremes)
    ]
    estimates, lows, highs = zip(*intervals, strict=True)
    return Interval(estimates[0], min(lows), max(highs))
