"""From an audit to an estimator of totals over the true classes. No classifier is fitted."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._assessment.audit import Audit
from gmmsslm._assessment.augmented_totals import AugmentedTotals
from gmmsslm._assessment.held_out import (
    DEPLOYED_RULE,
    TRAINING_RULE,
    CrossValidated,
    HeldOutScores,
    with_zero_classes,
)
from gmmsslm._assessment.imputed_totals import ImputedTotals
from gmmsslm._assessment.settings import Estimator, Settings
from gmmsslm._assessment.totals import Totals
from gmmsslm._core.arrays import Array
from gmmsslm._core.decision import Decision
from gmmsslm._inference.imputation import impute_classes
from gmmsslm._inference.imputation_model import ClassData, Predictions, class_data
from gmmsslm._inputs.audit_tables import AuditDesign
from gmmsslm._resampling.folds import independent_units
from gmmsslm._resampling.row_keys import row_keys, sums_by

# The number of imputations, and the smaller number for a study of more than so many rows.
_IMPUTATIONS = 500
_FEWER_IMPUTATIONS = 250
_MANY_ROWS = 20_000
# An average of models is less sure than it should be, so its probabilities are raised to this
# power.
_SHARPENING = 1.2


class TrueClasses(NamedTuple):
    """The estimate of the true classes. Its rows are in an order that depends on their contents."""

    totals: Totals
    # The same, if the unresolved rows of the audit had each of several extreme classes.
    extremes: list[Totals]
    classifiers: list[HeldOutScores]
    preliminary: Array  # the class probabilities before the audit, (g, n)
    predictions: list[Predictions]  # of the classifiers, from which the imputation has its terms
    order: Array  # the position of each row in the study, (n,)
    design: AuditDesign


def _canonical_order(held_out: CrossValidated, data: ClassData) -> Array:
    """Order the rows by their contents, unit by unit, so that their order does not matter."""
    keys = row_keys(held_out.study, data.known)
    unit_keys = sums_by(data.units, keys)[data.units]
    tie_break = held_out.preliminary.max(axis=0).round(6)
    return np.lexsort((tie_break, keys, unit_keys))


def _with_classes(data: ClassData, codes: Array) -> ClassData:
    """Add audited classes, with the code −1 for the other rows."""
    is_new = codes >= 0
    return data._replace(known=np.where(is_new, codes, data.known), audited=data.audited | is_new)


def _extreme_classes(predictions: list[Predictions], subgroups: Array) -> list[Array]:
    """Return assignments of a class to every row, (n,) each, that push the metrics farthest.

    They are: one class throughout, and for each classifier its prediction or the next likeliest.
    For the differences between subgroups (n,), the first subgroup also gets the one extreme while
    the other subgroups get the opposite one.
    """
    g, n = predictions[0].tau.shape
    assignments = [np.full(n, k) for k in range(g)]
    for tau, predicted in predictions:
        right = predicted.argmax(axis=0)
        wrong = np.where(np.arange(g)[:, None] == right, -1, tau).argmax(axis=0)
        assignments += [right, wrong]
    for one, opposite in (assignments[:2], assignments[g : g + 2]):
        assignments.append(np.where(subgroups == 0, one, opposite))
        assignments.append(np.where(subgroups == 0, opposite, one))
    return assignments


def _augmented(data: ClassData, preliminary: Array, design: AuditDesign) -> AugmentedTotals:
    """Weight the audit. The resolved rows of a stratum also stand for its unresolved ones."""
    is_labelled = data.labels >= 0
    strata = 2 * (design.strata + 1) + is_labelled
    drawn_totals = np.bincount(strata, design.weights)
    resolved_totals = np.bincount(strata, design.weights * data.audited)
    is_unrepresented = (drawn_totals > 0) & (resolved_totals == 0)
    needs_audit = (data.known < 0) & ~is_labelled
    if is_unrepresented.any() or (needs_audit.any() and not data.audited[~is_labelled].any()):
        raise ValueError(
            "estimator='aipw' needs an audit with verified classes of unlabelled rows, and of some "
            "rows in every stratum. Give such an audit, or leave out estimator."
        )
    is_verified = data.audited & ~is_labelled
    if not np.isin(data.subgroups[needs_audit], data.subgroups[is_verified]).all():
        raise ValueError(
            "estimator='aipw' needs verified classes of unlabelled rows in every subgroup of by. "
            "Stratify the audit by the subgroups, or leave out estimator."
        )
    inflation = drawn_totals / np.where(resolved_totals > 0, resolved_totals, 1)
    weights = design.weights * inflation[strata]

    # Late rows outside the audit stand for themselves, so the audit stands only for the others.
    is_late = (data.known >= 0) & ~data.audited
    for is_kind in (is_labelled, ~is_labelled):
        if is_late[is_kind].any() and data.audited[is_kind].any():
            n_unknown = (is_kind & (data.known < 0) & (data.weights > 0)).sum()
            excess = weights[is_kind & data.audited] - 1
            weights[is_kind & data.audited] = 1 + excess * n_unknown / (excess.sum() or 1)
    return AugmentedTotals(data, preliminary, weights, strata)


def _sharpened(preliminary: Array, data: ClassData) -> Array:
    """Raise the unlabelled rows' probabilities (g, n) to a power, and normalise them."""
    powers = preliminary ** np.where(data.labels < 0, _SHARPENING, 1)
    return powers / powers.sum(axis=0)


def imputed(
    data: ClassData, preliminary: Array, predictions: list[Predictions], size: int, seed: int
) -> ImputedTotals:
    """Impute the true classes that are not known, ``size`` times."""
    return ImputedTotals(data, impute_classes(data, preliminary, predictions, size, seed))


def _totals(
    data: ClassData,
    preliminary: Array,
    predictions: list[Predictions],
    design: AuditDesign,
    estimator: Estimator,
    seed: int,
) -> Totals:
    """Return the estimator of totals that the user chose."""
    if estimator == "aipw":
        return _augmented(data, preliminary, design)
    size = _IMPUTATIONS if len(data.labels) <= _MANY_ROWS else _FEWER_IMPUTATIONS
    return imputed(data, preliminary, predictions, size, seed)


def _imputation_terms(
    classifiers: list[HeldOutScores], costs: Array | None, g: int, has_votes: bool
) -> list[Predictions]:
    """Return the predictions under both rules, so that both rules have the same imputations."""
    first_rule, second_rule = TRAINING_RULE, DEPLOYED_RULE
    if has_votes:
        first_rule, second_rule = DEPLOYED_RULE, TRAINING_RULE
    terms = [classifier.under(first_rule) for classifier in classifiers]
    terms += [each.under(second_rule) for each in classifiers if each.rules_differ]
    return [
        classifier.predictions(Decision(costs if classifier.has_probabilities else None), g)
        for classifier in terms
    ]


def estimate_true_classes(
    held_out: CrossValidated, audit: Audit, settings: Settings
) -> TrueClasses:
    """Combine the labels, the audit and the held-out probabilities.

    A threshold has no influence on the result, so all thresholds lie on one ROC curve.
    """
    study = held_out.study
    g = len(audit.labels.classes)
    data = _with_classes(class_data(study, independent_units(study)), audit.labels.codes)
    audit_weights = audit.design.model_weights(data.labels >= 0)
    data = data._replace(audit_weights=audit_weights, subgroups=settings.subgroup_codes)

    order = _canonical_order(held_out, data)
    data = ClassData(*(column[order] for column in data))
    data = data._replace(units=pd.factorize(data.units)[0])
    design = AuditDesign(audit.design.weights[order], audit.design.strata[order])
    rule = TRAINING_RULE if settings.rule == "training" else DEPLOYED_RULE
    classifiers = [classifier.take(order).under(rule) for classifier in held_out.classifiers]
    preliminary = with_zero_classes(held_out.preliminary[:, order], g)
    if settings.estimator == "imputation" and not study.labels.has_votes:
        preliminary = _sharpened(preliminary, data)

    predictions = _imputation_terms(classifiers, settings.target.costs, g, study.labels.has_votes)
    totals = _totals(data, preliminary, predictions, design, settings.estimator, held_out.seed)
    return TrueClasses(totals, [], classifiers, preliminary, predictions, order, design)


def with_extreme_classes(
    true_classes: TrueClasses, decisions: list[Decision], estimator: Estimator, seed: int
) -> TrueClasses:
    """Add the estimates under which the unresolved rows are best and worst for these rules."""
    data = true_classes.totals.data
    design = true_classes.design
    is_unresolved = design.is_drawn & ~data.audited
    if not is_unresolved.any():
        return true_classes
    g = len(true_classes.preliminary)
    assessed = [
        classifier.predictions(decision, g)
        for classifier, decision in zip(true_classes.classifiers, decisions, strict=True)
    ]
    assignments = np.where(is_unresolved, np.array(_extreme_classes(assessed, data.subgroups)), -1)
    extremes = []
    for codes in np.unique(assignments, axis=0):
        completed = _with_classes(data, codes)
        extremes.append(
            _totals(
                completed,
                true_classes.preliminary,
                true_classes.predictions,
                design,
                estimator,
                seed,
            )
        )
    return true_classes._replace(extremes=extremes)
