"""An assessment as a paper reports it: the table of accuracy, the STARD counts, and their notes."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gmmsslm._assessment.metric_table import Key
from gmmsslm._assessment.metrics import ALL_CLASSES
from gmmsslm._assessment.printing import (
    LABELS_ARE_TRUE,
    decision_lines,
    has_intervals,
    has_only_labels,
    note_without_advice,
)
from gmmsslm._assessment.tidying import contrast_names
from gmmsslm._core.arrays import Array
from gmmsslm._core.decision import threshold_text
from gmmsslm._inputs.arguments import listing
from gmmsslm._record import number_text

if TYPE_CHECKING:
    from gmmsslm._assessment.assessment import Assessment

DECIMALS = 2
# These metrics are usually small, and get one more decimal place.
_SMALL_METRICS = ("brier", "net_benefit")
# With more classes than this and no positive one, each class has only its sensitivity.
_MAX_CLASSES_IN_FULL = 3
# The columns of a table of metrics that make the classifier's, the comparator's and the
# difference's cell.
_CELL_COLUMNS = (
    ["estimate", "low", "high"],
    ["against", "against_low", "against_high"],
    ["difference", "difference_low", "difference_high"],
)
_WORDS = {
    "share": "Prevalence",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
    "lr_positive": "Positive likelihood ratio",
    "lr_negative": "Negative likelihood ratio",
    "youden": "Youden’s index",
    "error": "Error rate",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
}
_SMALLEST_LIMIT_SHOWN = 1e-4  # a confidence limit that is closer to 0 is written as 0


def _with_signs(text: str) -> str:
    """Replace Python's minus sign and infinity by those of print."""
    return text.replace("-", "−").replace("inf", "∞")


def _limit_text(limit: float, decimals: int) -> str:
    """Round a confidence limit, but keep enough digits to show on which side of 0 it lies."""
    if abs(limit) >= _SMALLEST_LIMIT_SHOWN and round(limit, decimals) == 0:
        return f"{limit:.1g}"
    return number_text(limit, f".{decimals}f")


def with_interval(estimate: float, low: float, high: float, decimals: int = DECIMALS) -> str:
    """Write "0.90 (0.84–0.94)" or "0.02 (−0.01 to 0.05)", and nothing for a missing estimate."""
    if np.isnan(estimate):
        return ""
    text = number_text(estimate, f".{decimals}f")
    lower = _limit_text(low, decimals)
    upper = _limit_text(high, decimals)
    if not np.isnan([low, high]).any():
        separator = " to " if lower.startswith("-") else "–"
        text += f" ({lower}{separator}{upper})"
    return _with_signs(text)


def classifier_names(result: "Assessment") -> list[str]:
    """Return distinct names for the classifier and any comparator."""
    assessed, *comparators = [classifier.name for classifier in result._true_classes.classifiers]
    return [assessed, *(f"other {name}" if name == assessed else name for name in comparators)]


def _lines_of_positive(result: "Assessment", k: int) -> dict[Key, str]:
    """Name the metrics of the positive class k, in the order of the table."""
    settings = result._settings
    lines = {("share", k): f"Prevalence of {result.positive}"}
    lines |= {(name, k): _WORDS[name] for name in ("sensitivity", "specificity", "ppv", "npv")}
    if settings.prevalence is not None:
        elsewhere = f"at {100 * settings.prevalence:g}% prevalence"
        for name in ("ppv", "npv"):
            lines[f"{name}_at_prevalence", k] = f"{_WORDS[name]} {elsewhere}"
    lines |= {(name, k): _WORDS[name] for name in ("lr_positive", "lr_negative")}
    if settings.target.name == "youden":
        lines["youden", k] = _WORDS["youden"]
    for name in ("error", "auc", "brier", "calibration_slope", "calibration_intercept"):
        lines[name, ALL_CLASSES] = _WORDS[name]
    threshold = result._decision.threshold_probabilities(len(result.by_class))[k]
    lines["net_benefit", k] = (
        f"Net benefit at a threshold probability of {threshold_text(threshold)}"
    )
    return lines


def _lines_of_all_classes(result: "Assessment") -> dict[Key, str]:
    """Name the overall metrics and the main ones of each class, in the order of the table."""
    classes = result.by_class.index
    overall = ("error", "balanced_accuracy", "auc", "brier")
    lines = {(name, ALL_CLASSES): _WORDS[name] for name in overall}
    has_few_classes = len(classes) <= _MAX_CLASSES_IN_FULL
    for name in ("share", "sensitivity", "ppv") if has_few_classes else ("sensitivity",):
        preposition = "of" if name == "share" else "for"
        for k, its_class in enumerate(classes):
            lines[name, k] = f"{_WORDS[name]} {preposition} {its_class}"
    return lines


def _cells(metrics: pd.DataFrame, key: Key, decimals: int) -> list[str]:
    """Write a metric of the classifier and, if the table has them, of the comparator."""
    line = metrics.loc[key]
    decimals += key[0] in _SMALL_METRICS
    cells = []
    for columns in _CELL_COLUMNS:
        estimate, low, high = line.reindex(columns)
        cells.append(with_interval(estimate, low, high, decimals))
    return cells


def _subgroup_lines(
    result: "Assessment", words: dict[Key, str], decimals: int
) -> list[tuple[str, list[str]]]:
    """Write the main metrics in each subgroup, and their differences from the first subgroup."""
    settings = result._settings
    keys = [("error", ALL_CLASSES), ("auc", ALL_CLASSES)]
    if settings.positive is not None:
        keys[:1] = [("sensitivity", settings.positive), ("specificity", settings.positive)]
    sizes = np.bincount(settings.subgroup_codes)
    endings = [f" in {name} (n = {sizes[code]})" for code, name in enumerate(settings.subgroups)]
    endings += [f", {name}" for name in contrast_names(settings.subgroups)]
    tables = [*result._tables.by_subgroup, *result._tables.contrasts]
    return [
        (words[key] + ending, _cells(metrics, key, decimals))
        for key in keys
        for ending, metrics in zip(endings, tables, strict=True)
    ]


def accuracy_table(result: "Assessment", decimals: int = DECIMALS) -> pd.DataFrame:
    """Return the main metrics as text. A metric that neither classifier has is left out."""
    settings = result._settings
    if settings.positive is None:
        words = _lines_of_all_classes(result)
    else:
        words = _lines_of_positive(result, settings.positive)
    if len(settings.ranked_classes(result.g)) > 1:
        words["auc", ALL_CLASSES] = "Mean AUC of the classes"

    thresholds = [
        "" if threshold is None else _with_signs(threshold_text(threshold))
        for threshold in (result.threshold, result.against_threshold)
    ]
    lines = [("Threshold", [*thresholds, ""])]
    lines += [(name, _cells(result._table, key, decimals)) for key, name in words.items()]
    lines += _subgroup_lines(result, words, decimals)
    lines = [(name, cells) for name, cells in lines if any(cells)]

    names = classifier_names(result)
    if len(names) > 1:
        names.append("Difference")
    limits = f"{100 * result.conf_level:g}% CI" if has_intervals(result) else "plausible range"
    return pd.DataFrame(
        [cells[: len(names)] for _, cells in lines],
        index=pd.Index([name for name, _ in lines], name="Metric"),
        columns=[f"{name} ({limits})" for name in names],
    )


def _index_test_results(result: "Assessment") -> dict[str, Array]:
    """Return which rows (n,) had each result of the classifier, in most of the repeats."""
    classifier = result._true_classes.classifiers[0]
    if not classifier.gives_classes(result._decision):
        return {}
    predicted = classifier.predicted(result._decision, result.g)
    has_result = predicted.any(axis=0)  # which a row lacks if every fit for it failed
    codes = np.where(has_result, predicted.argmax(axis=0), -1)

    positive = result._settings.positive
    if positive is None:
        results = {f"Predicted {name}": codes == k for k, name in enumerate(result.classes)}
    else:
        results = {
            "Test positive": codes == positive,
            "Test negative": has_result & (codes != positive),
        }
    if not has_result.all():
        results["No result"] = ~has_result
    return results


def flow_counts(result: "Assessment") -> pd.DataFrame:
    """Count the rows at each stage of a STARD flow diagram, by the result of the index test."""
    data = result._true_classes.totals.data
    is_drawn = result._true_classes.design.is_drawn
    classes = result.by_class.index
    everyone = np.ones(result.n, dtype=bool)

    stages = {"All rows": everyone, "Labelled": data.labels >= 0}
    stages |= {f"Labelled as {name}": data.labels == k for k, name in enumerate(result.classes)}
    stages["Unlabelled"] = data.labels < 0
    stages["Drawn for verification"] = is_drawn
    stages["Unresolved"] = is_drawn & ~data.audited
    for k, name in enumerate(classes):
        stages[f"Verified as {name}"] = data.audited & (data.known == k)
    stages["Not drawn for verification"] = ~is_drawn
    is_known_otherwise = ~is_drawn & (data.known >= 0)
    if is_known_otherwise.any():
        for k, name in enumerate(classes):
            stages[f"Otherwise known to be {name}"] = is_known_otherwise & (data.known == k)

    results = _index_test_results(result) | {"Total": everyone}
    counts = [[(stage & rows).sum() for rows in results.values()] for stage in stages.values()]
    return pd.DataFrame(counts, pd.Index(list(stages), name="Stage"), list(results))


def paper_notes(result: "Assessment") -> list[str]:
    """Return the paragraphs below the tables: what was assessed, and what the numbers rest on."""
    held_out = result._held_out
    rows = f"{result.n} new rows" if held_out.is_external else f"{result.n} rows"
    sentences = [f"The estimates are for all {rows}, with their limits in parentheses"]
    if has_only_labels(result):
        sentences.append(LABELS_ARE_TRUE)
    is_refitted = [not classifier.is_fixed for classifier in held_out.classifiers]
    if all(is_refitted):
        sentences.append("The predictions are cross-validated")
    elif any(is_refitted):
        name = classifier_names(result)[is_refitted.index(True)]
        sentences.append(f"The predictions of {name!r} are cross-validated")
    if result.rule == "training" and held_out.classifiers[0].rules_differ:
        extra = "each row's votes" if held_out.study.labels.has_votes else "that a label is missing"
        sentences.append(f"They also use {extra}, so the metrics do not apply to new rows")
    if result.positive is not None:
        sentences.append(f"The positive class is {listing([result.positive])}")
    sentences += decision_lines(result)
    if len(held_out.classifiers) > 1:
        sentences.append("The difference is {!r} minus {!r}".format(*classifier_names(result)))
    if result.n_audited and result.n_audited + result.n_unresolved < result.n:
        sentences.append(
            "The metrics also count the rows that were not drawn for verification, so they need "
            "not equal the proportions among the verified rows"
        )
    if (held_out.study.counts != 1).any():
        sentences.append("The estimates are weighted, and the counts of rows are not")
    return [". ".join(sentences) + ".", note_without_advice(result)]
