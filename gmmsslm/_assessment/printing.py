"""The printout of an assessment, which says no more than the audit supports."""

from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gmmsslm._assessment.allocation import MIN_AUDIT, advised_split
from gmmsslm._assessment.held_out import HeldOutScores
from gmmsslm._assessment.metrics import ALL_CLASSES, BY_CLASS, OVERALL
from gmmsslm._assessment.shift import shift_note
from gmmsslm._assessment.tidying import contrast_names
from gmmsslm._assessment.totals import Interval
from gmmsslm._core.arrays import Array
from gmmsslm._core.decision import Decision, threshold_text
from gmmsslm._inputs.arguments import counted_noun, listing
from gmmsslm._record import number_text

if TYPE_CHECKING:
    from gmmsslm._assessment.assessment import Assessment

# The size of the audit that the printout suggests.
_ADVISED_SIZE = 80
# The design-based intervals covered too rarely in audits with fewer verified rows of a class.
_MIN_VERIFIED_FOR_AIPW = 50
# Up to this many classes, every metric by class fits in 80 columns.
_MAX_CLASSES_IN_FULL = 3
_MAX_NAME_LENGTH = 18
LABELS_ARE_TRUE = "The labels are taken to be the true classes"
_TARGET_NAMES = {
    "sensitivity": "a sensitivity",
    "specificity": "a specificity",
    "ppv": "a PPV",
    "npv": "an NPV",
}
_ESTIMATE_COLUMNS = ["estimate", "low", "high"]
_DIFFERENCE_COLUMNS = ["difference", "difference_low", "difference_high"]
# The metrics of the positive class that are printed, in this order.
_OF_POSITIVE = (
    "share",
    "sensitivity",
    "specificity",
    "ppv",
    "npv",
    "ppv_at_prevalence",
    "npv_at_prevalence",
    "lr_positive",
    "lr_negative",
    "youden",
    "net_benefit",
)


class _Advice(str):
    """A sentence for the user of the software, which a table for a paper leaves out."""


def _audited_by_stratum(result: "Assessment") -> tuple[Array, Array]:
    """Return whether each unlabelled row was audited, and whether each labelled row was."""
    data = result._true_classes.totals.data
    return data.audited[data.labels < 0], data.audited[data.labels >= 0]


def has_intervals(result: "Assessment") -> bool:
    """Whether the audit is large enough for the limits to be confidence limits."""
    unlabelled, labelled = _audited_by_stratum(result)
    imputed_strata = [unlabelled, labelled] if labelled.any() else [unlabelled]
    return all(audited.all() or audited.sum() >= MIN_AUDIT for audited in imputed_strata)


def has_only_labels(result: "Assessment") -> bool:
    """Whether every row has a label, and there is no audit."""
    return not result.n_unlabelled and not result.n_audited


def _measures_agreement(result: "Assessment") -> bool:
    """Whether the data are partly labelled, and the audit has none of the labelled rows."""
    _, labelled = _audited_by_stratum(result)
    return len(labelled) > 0 and not labelled.any() and not has_only_labels(result)


def _percent(proportion: float) -> str:
    """Write a proportion as a percentage."""
    return number_text(proportion, ".1%")


def _interval_name(result: "Assessment") -> str:
    """Return what the limits may be called."""
    return f"{100 * result.conf_level:g}% interval" if has_intervals(result) else "plausible range"


def title(result: "Assessment") -> str:
    """Return the title of its plots."""
    if has_only_labels(result):
        return f"{result.n} rows, with {_interval_name(result)}s"
    return f"{result.n} rows, {result.n_audited} audited: {_interval_name(result)}"


def heading(result: "Assessment") -> list[str]:
    """Return the lines above the table."""
    classes = result.by_class.index
    assessed, *comparators = result._true_classes.classifiers
    rows = f"{result.n} new rows" if result._held_out.is_external else f"{result.n} rows"
    if np.isnan(result.error):
        lines = [
            f"AUC of {assessed.name!r} on {rows}: {result.auc:.3f} "
            f"({_interval_name(result)} {result.auc_low:.3f} to {result.auc_high:.3f})"
        ]
    else:
        commonest = result._table.loc["share"].estimate.idxmax()
        prevalence, low, high = result._table.loc["share", commonest][_ESTIMATE_COLUMNS]
        error = "Error" if assessed.is_fixed else "Held-out error"
        lines = [
            f"{error} of {assessed.name!r} on {rows}: {_percent(result.error)} "
            f"({_interval_name(result)} {_percent(result.low)} to {_percent(result.high)})",
            f"Error of always predicting {listing([classes[commonest]])}: "
            f"{_percent(1 - prevalence)} ({_percent(1 - high)} to {_percent(1 - low)})",
        ]
    if has_only_labels(result):
        lines.insert(0, f"{LABELS_ARE_TRUE}.")
    elif _measures_agreement(result):
        lines.insert(
            0, "No labelled row was verified, so the metrics measure agreement with the labels."
        )
    for comparator in comparators:
        other = "another " if comparator.name == assessed.name else ""
        lines.append(
            f"Compared against {other}{comparator.name!r}, whose metrics are subtracted to give "
            "the differences"
        )

    if result.positive is not None:
        lines.append(f"The positive class is {listing([result.positive])}")
    return lines + decision_lines(result)


def decision_lines(result: "Assessment") -> list[str]:
    """Describe the decision rule of the classifier, and that of any comparator."""
    target = result._settings.target
    purpose = ""
    if target.name == "youden":
        purpose = ", for the largest Youden's index"
    elif target.chooses_threshold:
        purpose = f", for {_TARGET_NAMES[target.name]} of at least {target.value:g}"

    lines = ["The prediction is the class of least expected cost"] if target.name == "costs" else []
    classifiers = result._true_classes.classifiers
    for i, (classifier, decision) in enumerate(zip(classifiers, result._decisions, strict=True)):
        if decision.threshold is None:
            could_differ = target.name or classifier.own_decision is not None
            if could_differ and decision.costs is None and not classifier.is_score:
                lines.append("The comparator keeps its own predicted classes")
            continue
        predicted = listing([result.by_class.index[decision.positive]])
        subject = f"The comparator predicts {predicted}" if i else f"{predicted} is predicted"
        value = "its probability" if classifier.has_probabilities else "the score"
        reason = "" if decision.optimism is None else purpose
        lines.append(
            f"{subject} if {value} is at least {threshold_text(decision.threshold)}{reason}"
        )
    return lines


def _is_stratified(result: "Assessment") -> bool:
    """Whether the audit has strata within the labelled rows, or within the unlabelled ones."""
    design = result._true_classes.design
    is_labelled = result._true_classes.totals.data.labels >= 0
    kinds = (design.is_drawn & is_labelled, design.is_drawn & ~is_labelled)
    return any(len(np.unique(design.strata[rows])) > 1 for rows in kinds)


def _has_few_verified_rows(result: "Assessment") -> bool:
    """Whether the audit is a sample, with too few rows of a class for a design-based variance."""
    data = result._true_classes.totals.data
    if all(rows.all() or not rows.any() for rows in _audited_by_stratum(result)):
        return False
    sizes = np.bincount(data.known[data.audited], minlength=result.g)
    return bool(sizes.min() < _MIN_VERIFIED_FOR_AIPW)


def _basis(result: "Assessment", has_votes: bool) -> list[str]:
    """Return sentences on what the limits are, and on what the metrics are based on."""
    unlabelled, labelled = _audited_by_stratum(result)
    strata = {
        "voted or unlabelled" if has_votes else "unlabelled": unlabelled,
        "labelled": labelled,
    }
    sizes = [f"{rows.sum()} of {len(rows)} {name}" for name, rows in strata.items() if rows.any()]

    if has_intervals(result):
        sentences = [f"The limits are {100 * result.conf_level:g}% confidence intervals."]
    else:
        sentences = ["The limits are plausible ranges, and have no stated coverage."]
    if result._held_out.study.design.groups is not None:
        sentences.append("They allow for correlation between the rows of a group.")
    if sizes:
        method = "multiple imputation"
        if result.estimator == "aipw":
            method = "augmented inverse probability weighting"
        sample = "a stratified random sample" if _is_stratified(result) else "a random sample"
        sentences.append(
            f"The metrics are based on the verified classes of {' and '.join(sizes)} rows, which "
            f"are taken to be {sample}, and are extended to the others by {method}."
        )
    if result.estimator == "aipw" and _has_few_verified_rows(result):
        sentences.append(
            "With so few verified rows of a class, the intervals of this estimator tend to be too "
            "short."
        )
        sentences.append(_Advice("Those of the default estimator are safer."))
    if result.n_unresolved:
        sentences.append(
            f"The audit left {counted_noun(result.n_unresolved, 'row')} unresolved. The estimates "
            "leave those out, and the limits allow for their being of any class."
        )
    if _measures_agreement(result):
        sentences.append("The labels are taken as given, and may be wrong.")

    if unlabelled.sum() < MIN_AUDIT and not unlabelled.all():
        source = "their held-out votes and features" if has_votes else "a model"
        n_unlabelled, n_labelled = advised_split(_ADVISED_SIZE, result._true_classes)
        advised_rows = f"{n_unlabelled} of them"
        if n_labelled:
            advised_rows += f" and {n_labelled} labelled rows"
        sentences.append(
            f"The classes of {(~unlabelled).sum()} rows are imputed from {source}, which can be "
            "far wrong."
        )
        advice = (
            f"For confidence intervals, verify about {advised_rows}. audit_size compares other "
            "sizes, and audit_sheet draws the rows."
        )
        sentences.append(_Advice(advice))
    elif not has_intervals(result):
        advice = f"For intervals, audit either {MIN_AUDIT} or more labelled rows or none."
        sentences.append(_Advice(advice))
    return sentences


def _other_rule_note(result: "Assessment", other_error: Interval) -> str:
    """Give the error under the rule that was not assessed, with the same threshold or costs."""
    error = "{} ({} to {})".format(*map(_percent, other_error))
    subject = "the error"
    if result._decision.threshold is not None:
        subject = "the error at the same threshold"
    elif result._decision.costs is not None:
        subject = "the error with the same costs"
    if result.rule == "training":
        return f"If the prediction uses the features alone, as for new rows, {subject} is {error}."

    has_votes = result._held_out.study.labels.has_votes
    extra = "each row's votes" if has_votes else "the fact that a row is unlabelled"
    note = (
        f"For the training rows, the prediction can also use {extra}, and then {subject} is "
        f"{error}. To assess such predictions, give rule='training'."
    )
    if result._settings.target.chooses_threshold:
        note += " That chooses the threshold again, so its error can differ."
    return note


def _rule_notes(result: "Assessment") -> list[str]:
    """Say what the other rule achieves, and how a chosen threshold was allowed for."""
    lines: list[str] = []
    if result._other_error:
        lines.append(_Advice(_other_rule_note(result, result._other_error)))
    if result._settings.target.chooses_threshold:
        line = (
            "The threshold was chosen on these rows, so the metrics are corrected for optimism by "
            "resampling."
        )
        if len(result._decisions) > 1:
            line += " The limits of the differences also allow for that choice."
        lines.append(line)
    return lines


def _classifier_notes(
    classifier: HeldOutScores, decision: Decision, is_external: bool
) -> list[list[str]]:
    """Return paragraphs on which metrics a classifier lacks, and on whether it was refitted."""
    name = repr(classifier.name)
    paragraphs = []
    if not classifier.has_ranking:
        paragraphs.append([f"{name} gives only classes, so it has no AUC and no Brier score."])
    elif not classifier.gives_classes(decision):
        statement = f"{name} is a score without a threshold, so it has only an AUC."
        advice = _Advice(
            "For the other metrics give a target such as sensitivity, or its threshold or "
            "against_threshold."
        )
        paragraphs.append([statement, advice])
    elif not classifier.has_probabilities:
        statement = (
            f"{name} gives scores that are not probabilities, so it has an AUC but no Brier score."
        )
        paragraphs.append([statement])
    if classifier.was_trained:
        statement = f"{name} was already trained, but was refitted in each fold."
        advice = _Advice("To assess it as it is, wrap it in sklearn.frozen.FrozenEstimator.")
        paragraphs.append([statement, advice])
    if classifier.is_fixed and not is_external:
        advice = _Advice(
            f"{name} was not refitted. If it was trained on these rows, its metrics are too good."
        )
        paragraphs.append([advice])
    return paragraphs


def _shift_sentences(shift: pd.DataFrame | None) -> list[str]:
    """Say how far the features of new rows have moved, or why that is not known."""
    if shift is None:
        advice = (
            "The shift in the features cannot be shown, because the model has no summary of its "
            "training features. If it comes from an older file, fit and save it again."
        )
        return [_Advice(advice)]
    features = counted_noun(shift.feature.nunique(), "feature")
    return [shift_note(shift), _Advice(f"The table result.shift describes {features}.")]


def _paragraphs(result: "Assessment") -> list[list[str]]:
    """Return the sentences of each paragraph below the table."""
    paragraphs = [_basis(result, result._held_out.study.labels.has_votes)]
    paragraphs += [[line] for line in _rule_notes(result)]
    for classifier, decision in zip(
        result._true_classes.classifiers, result._decisions, strict=True
    ):
        paragraphs += _classifier_notes(classifier, decision, result._held_out.is_external)
    if result._held_out.is_external:
        paragraphs.append(_shift_sentences(result.shift))
    new_classes = result.by_class.index[result.g :]
    if len(new_classes):
        statement = (
            f"Only the audit found the class {listing(new_classes)}. Its rows count as errors."
        )
        paragraphs.append([statement])
    if result.failed or result.unconverged:
        statement = (
            f"Of {result.fits} fits, {result.failed} failed and {result.unconverged} did not "
            "converge. The held-out rows of a failed fit count as errors."
        )
        paragraphs.append([statement])
    return paragraphs


def notes(result: "Assessment") -> list[str]:
    """Return the paragraphs below the printed table."""
    return [" ".join(sentences) for sentences in _paragraphs(result)]


def note_without_advice(result: "Assessment") -> str:
    """Return the same notes as one paragraph for a paper, which has no advice on the software."""
    sentences = chain.from_iterable(_paragraphs(result))
    return " ".join(sentence for sentence in sentences if not isinstance(sentence, _Advice))


def _cells(table: pd.DataFrame, columns: list[str], template: str, spec: str) -> list[str]:
    """Format these columns of each line as one cell, which is empty if the first is NaN."""
    cells = []
    for values in table[columns].to_numpy():
        texts = [number_text(value, spec) for value in values]
        cells.append("" if np.isnan(values[0]) else template.format(*texts))
    return cells


def _overall_table(result: "Assessment") -> pd.DataFrame:
    """Format the metrics that are about all classes, and those of any positive class."""
    keys = [(name, ALL_CLASSES) for name in OVERALL]
    positive = result._settings.positive
    if positive is not None:
        keys += [("calibration_slope", ALL_CLASSES)]
        keys += [(name, positive) for name in _OF_POSITIVE]
    metrics = result._table.reindex(keys).droplevel(1).dropna(subset="estimate")
    table = pd.DataFrame(index=metrics.index)
    table["estimate"] = _cells(metrics, _ESTIMATE_COLUMNS, "{} ({} to {})", ".3f")
    if "against" in metrics:
        table["against"] = _cells(metrics, ["against"], "{}", ".3f")
        table["difference"] = _cells(metrics, _DIFFERENCE_COLUMNS, "{} ({} to {})", "+.3f")
    return table


def _subgroup_table(result: "Assessment") -> pd.DataFrame:
    """Format the main metrics of each subgroup, and their differences from the first."""
    settings = result._settings
    keys = [("error", ALL_CLASSES), ("auc", ALL_CLASSES)]
    if settings.positive is not None:
        keys[:1] = [("sensitivity", settings.positive), ("specificity", settings.positive)]
    data = result._true_classes.totals.data
    lines = []
    for code, table in enumerate(result._tables.by_subgroup):
        is_member = data.subgroups == code
        size = f"{is_member.sum()} ({data.audited[is_member].sum()})"
        cells = _cells(table.loc[keys], _ESTIMATE_COLUMNS, "{} ({}–{})", ".2f")
        lines.append([size, *cells])
    for table in result._tables.contrasts:
        cells = _cells(table.loc[keys], _ESTIMATE_COLUMNS, "{} ({}, {})", "+.2f")
        lines.append(["", *cells])
    names = [*settings.subgroups, *contrast_names(settings.subgroups)]
    columns = ["n (audited)", *(name for name, _ in keys)]
    return pd.DataFrame(lines, [str(name) for name in names], columns)


def _class_table(result: "Assessment") -> pd.DataFrame:
    """Format the metrics of each class. With many classes there is room for three metrics."""
    classes = [str(name)[:_MAX_NAME_LENGTH] for name in result.by_class.index]
    has_few_classes = len(classes) <= _MAX_CLASSES_IN_FULL
    table = pd.DataFrame(index=classes)
    for name in BY_CLASS if has_few_classes else ("share", "sensitivity", "ppv"):
        cells = _cells(result._table.loc[name], _ESTIMATE_COLUMNS, "{} ({}–{})", ".2f")
        if any(cells):
            table[name] = cells
    return table.T if has_few_classes else table


def printed_tables(result: "Assessment") -> str:
    """Return the tables as text. With a positive class, no table of every class is needed."""
    tables = [_overall_table(result).to_string()]
    if result.positive is None:
        tables.append(_class_table(result).to_string())
    elif result.g <= _MAX_CLASSES_IN_FULL and not np.isnan(result.error):
        tables.append(result.confusion.to_string(float_format=partial(number_text, spec=".1f")))
    if len(result._settings.subgroups):
        tables.append(_subgroup_table(result).to_string())
    return "\n\n".join(tables)
