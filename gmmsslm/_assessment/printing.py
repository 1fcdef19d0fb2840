"""The printout of an assessment, which says no more than the audit supports."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gmmsslm._assessment.allocation import MIN_AUDIT, advised_split
from gmmsslm._assessment.metrics import BY_CLASS, OVERALL
from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import counted_noun, listing

if TYPE_CHECKING:
    from gmmsslm._assessment.assessment import Assessment

# The size of the audit that the printout suggests.
_ADVISED_SIZE = 80
# Up to this many classes, every metric by class fits in 80 columns.
_MAX_CLASSES_IN_FULL = 3
_MAX_NAME_LENGTH = 18
_ESTIMATE_COLUMNS = ["estimate", "low", "high"]


def _audited_by_stratum(result: "Assessment") -> tuple[Array, Array]:
    """Return whether each unlabelled row was audited, and whether each labelled row was."""
    data = result._true_classes.totals.data
    return data.audited[data.labels < 0], data.audited[data.labels >= 0]


def has_intervals(result: "Assessment") -> bool:
    """Whether the audit is large enough for the limits to be confidence limits."""
    unlabelled, labelled = _audited_by_stratum(result)
    imputed_strata = [unlabelled, labelled] if labelled.any() else [unlabelled]
    return all(audited.all() or audited.sum() >= MIN_AUDIT for audited in imputed_strata)


def _interval_name(result: "Assessment") -> str:
    """Return what the limits may be called."""
    return "95% interval" if has_intervals(result) else "plausible range"


def title(result: "Assessment") -> str:
    """Return the title of its plots."""
    return f"{result.n} rows, {result.n_audited} audited: {_interval_name(result)}"


def heading(result: "Assessment") -> list[str]:
    """Return the lines above the table."""
    classes = result.by_class.index
    assessed, *comparators = result._true_classes.classifiers
    commonest = result._table.loc["share"].estimate.idxmax()
    prevalence, low, high = result._table.loc["share", commonest][_ESTIMATE_COLUMNS]
    lines = [
        f"Held-out error of {assessed.name!r} on {result.n} rows: {result.error:.1%} "
        f"({_interval_name(result)} {result.low:.1%} to {result.high:.1%})",
        f"Error of always predicting {listing([classes[commonest]])}: {1 - prevalence:.1%} "
        f"({1 - high:.1%} to {1 - low:.1%})",
    ]
    _, labelled = _audited_by_stratum(result)
    if len(labelled) and not labelled.any():
        lines.insert(0, "No labelled row was verified: this is agreement with the labels.")
    for comparator in comparators:
        other = "another " if comparator.name == assessed.name else ""
        lines.append(
            f"Compared against {other}{comparator.name!r}, whose metrics are subtracted to give "
            "the differences"
        )

    target = result._target
    if target.name == "costs":
        lines.append("The prediction is the class of least expected cost")
    elif target.name:
        purpose = "" if target.name == "threshold" else f", for {target.name} {target.value:g}"
        lines.append(
            f"{listing([classes[target.positive]])} is predicted if its probability is at least "
            f"{result.threshold:.3g}{purpose}"
        )
    return lines


def _basis(result: "Assessment", has_votes: bool) -> str:
    """Say what the limits are, and what the metrics are based on."""
    unlabelled, labelled = _audited_by_stratum(result)
    strata = {
        "voted or unlabelled" if has_votes else "unlabelled": unlabelled,
        "labelled": labelled,
    }
    sizes = [f"{rows.sum()} of {len(rows)} {name}" for name, rows in strata.items() if rows.any()]

    if has_intervals(result):
        sentences = ["The limits are 95% confidence intervals."]
    else:
        sentences = ["The limits are plausible ranges, and have no stated coverage."]
    if sizes:
        method = "multiple imputation"
        if result.estimator == "aipw":
            method = "augmented inverse probability weighting"
        sentences.append(
            f"The metrics are based on the verified classes of {' and '.join(sizes)} rows, which "
            f"are taken to be a random sample, and are extended to the others by {method}."
        )
    if result.n_unresolved:
        sentences.append(
            f"The audit left {counted_noun(result.n_unresolved, 'row')} unresolved. The estimates "
            "leave those out, and the limits allow for their being of any class."
        )
    if len(labelled) and not labelled.any():
        sentences.append("The labels are taken as given, and may be wrong.")

    if unlabelled.sum() < MIN_AUDIT and not unlabelled.all():
        source = "their held-out votes and features" if has_votes else "a model"
        n_unlabelled, n_labelled = advised_split(_ADVISED_SIZE, result._true_classes)
        advice = f"{n_unlabelled} of them"
        if n_labelled:
            advice += f" and {n_labelled} labelled rows"
        sentences.append(
            f"The classes of {(~unlabelled).sum()} rows are imputed from {source}, which can be "
            f"far wrong. For confidence intervals, verify about {advice}. audit_size compares "
            "other sizes, and audit_sheet draws the rows."
        )
    elif not has_intervals(result):
        sentences.append(f"For intervals, audit either {MIN_AUDIT} or more labelled rows or none.")
    return " ".join(sentences)


def notes(result: "Assessment") -> list[str]:
    """Return the paragraphs below the table."""
    has_votes = result._held_out.method.study.labels.has_votes
    lines = [_basis(result, has_votes)]
    if result._other_error:
        error, low, high = result._other_error
        rule = "Using the features alone, as for new rows,"
        if has_votes:
            rule = "Using each row's votes too, as predict does,"
        lines.append(f"{rule} the error is {error:.1%} ({low:.1%} to {high:.1%}).")
    for classifier in result._true_classes.classifiers:
        if not classifier.has_ranking:
            lines.append(
                f"{classifier.name!r} gives only classes, so it has no AUC and no Brier score."
            )
        elif not classifier.has_probabilities:
            lines.append(
                f"{classifier.name!r} gives scores that are not probabilities, so it has an AUC "
                "but no Brier score."
            )
    new_classes = result.by_class.index[result.g :]
    if len(new_classes):
        lines.append(
            f"Only the audit found the class {listing(new_classes)}. Its rows count as errors."
        )
    if result.failed or result.unconverged:
        lines.append(
            f"Of {result.fits} fits, {result.failed} failed and {result.unconverged} did not "
            "converge. The held-out rows of a failed fit count as errors."
        )
    return lines


def _cells(table: pd.DataFrame, columns: list[str], template: str) -> list[str]:
    """Format these columns of each line as one cell, which is empty if the first is NaN."""
    lines = table[columns].to_numpy()
    return ["" if np.isnan(values[0]) else template.format(*values) for values in lines]


def _overall_table(result: "Assessment") -> pd.DataFrame:
    """Format the metrics that are about all classes."""
    metrics = result._table.loc[list(OVERALL)].droplevel(1).dropna(subset="estimate")
    table = pd.DataFrame(index=metrics.index)
    table["estimate"] = _cells(metrics, _ESTIMATE_COLUMNS, "{:.3f} ({:.3f} to {:.3f})")
    if "against" in metrics:
        difference = ["difference", "difference_low", "difference_high"]
        table["against"] = _cells(metrics, ["against"], "{:.3f}")
        table["difference"] = _cells(metrics, difference, "{:+.3f} ({:+.3f} to {:+.3f})")
    return table


def _class_table(result: "Assessment") -> pd.DataFrame:
    """Format the metrics of each class. With many classes there is room for three metrics."""
    classes = [str(name)[:_MAX_NAME_LENGTH] for name in result.by_class.index]
    has_few_classes = len(classes) <= _MAX_CLASSES_IN_FULL
    table = pd.DataFrame(index=classes)
    for name in BY_CLASS if has_few_classes else ("share", "sensitivity", "ppv"):
        cells = _cells(result._table.loc[name], _ESTIMATE_COLUMNS, "{:.2f} ({:.2f}–{:.2f})")
        if any(cells):
            table[name] = cells
    return table.T if has_few_classes else table


def printed_tables(result: "Assessment") -> str:
    """Return both tables as text."""
    return f"{_overall_table(result).to_string()}\n\n{_class_table(result).to_string()}"
