"""An assessment in words and on one screen. It says no more than the audit supports."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gmmsslm._assessment.figures import BY_CLASS, OVERALL
from gmmsslm._assessment.sampling import MARGIN
from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing

if TYPE_CHECKING:
    from gmmsslm._assessment.assessment import Assessment

_LEAST_AUDIT = 10  # rows; coverage was measured down to this


def _audited(result: "Assessment") -> tuple[Array, Array]:
    """Whether each unlabelled row was audited, and each labelled one."""
    rows = result._tally.rows
    return rows.audited[rows.labels < 0], rows.audited[rows.labels >= 0]


def has_intervals(result: "Assessment") -> bool:
    unlabelled, labelled = _audited(result)
    in_doubt = [unlabelled, labelled] if labelled.any() else [unlabelled]
    return all(x.all() or x.sum() >= _LEAST_AUDIT for x in in_doubt)


def ends_name(result: "Assessment") -> str:
    return "95% interval" if has_intervals(result) else "plausible range"


def title(result: "Assessment") -> str:
    return f"{result.n} rows, {result.n_audited} audited: {ends_name(result)}"


def heading(result: "Assessment") -> list[str]:
    table, names, scored = result._table, result.by_class.index, result._scored
    commonest = table.loc["share"].estimate.idxmax()
    share, low, high = table.loc["share", commonest].iloc[:3]
    lines = [
        f"Held-out error of {scored[0].name!r} on {result.n} rows: {result.error:.1%} "
        f"({ends_name(result)} {result.low:.1%} to {result.high:.1%})",
        f"Always answering {listing([names[commonest]])}: {1 - share:.1%} "
        f"({1 - high:.1%} to {1 - low:.1%})",
    ]
    if len(scored) > 1:
        lines.append(f"Against {scored[1].name!r}: a difference is this figure less that one's")
    if result.threshold is not None:
        aim = result._aim
        lines.append(
            f"The answer is {listing([names[aim.positive]])} from a probability of "
            f"{result.threshold:.3g}"
            + (f", for {aim.name} {aim.value:g}" if aim.name != "threshold" else "")
        )
    return lines + ["The answer is the class of least expected cost"] * (
        result._aim.name == "costs"
    )


def _widths(result: "Assessment", size: int) -> float:
    """Of the error's interval, about, after a random audit of so many unlabelled rows."""
    rows, table = result._tally.rows, result._table
    unlabelled = rows.labels < 0
    rate, share = table.estimate["unlabelled_error", -1], np.average(unlabelled, None, rows.weights)
    variance = (MARGIN * share) ** 2 * rate * (1 - rate) * max(1 / size - 1 / unlabelled.sum(), 0)
    return 2 * result._tally.quantile * np.sqrt(variance + table.sampling_error["error", -1] ** 2)


def notes(result: "Assessment") -> list[str]:
    unlabelled, labelled = _audited(result)
    has_votes = result._case.method.study.votes is not None
    kinds = {"unlabelled" if not has_votes else "voted or unlabelled": unlabelled}
    parts = [
        f"{x.sum()} of {len(x)} {kind}"
        for kind, x in (kinds | {"labelled": labelled}).items()
        if x.any()
    ]
    found = [f"The ends are {ends_name(result)}s."]
    if labelled.any() or (unlabelled.any() and not len(labelled)):
        found.append("They rest on the truth,")
    elif len(labelled):
        found.append("They rest on the labels as given, which may be wrong" + ",."[not parts])
    if parts:
        found.append(f"by an audit of {' and '.join(parts)} rows, taken to be a random sample.")
    if len(unlabelled) and unlabelled.sum() < _LEAST_AUDIT and not unlabelled.all():
        source = "their held-out votes and features" if has_votes else "a model"
        found.append(
            f"The classes of {(~unlabelled).sum()} rows are imputed from {source}, which can be "
            "far wrong. An audit of 40 of them would give the error an interval about "
            f"{100 * _widths(result, 40):.0f} points wide, and one of 100 about "
            f"{100 * _widths(result, 100):.0f}."
        )
    elif not has_intervals(result):
        found.append(f"For intervals, audit {_LEAST_AUDIT} or more labelled rows, or none.")
    lines = [" ".join(found)]
    if result._other_error:
        rule = (
            "With its votes, as by predict" if has_votes else "By features alone, as a new row is"
        )
        error, low, high = result._other_error
        lines.append(f"{rule}: error {error:.1%} ({low:.1%} to {high:.1%}).")
    if len(new := result.by_class.index[result.g :]):
        lines.append(f"Only the audit found the class {listing(new)}. Its rows count as errors.")
    if result.failed or result.unconverged:
        lines.append(
            f"Of {result.fits} fits, {result.unconverged} did not converge, and {result.failed} "
            "failed" + ", whose rows count as errors" * bool(result.failed) + "."
        )
    return lines


def _cells(
    table: pd.DataFrame, columns: list[str], form: str = "{:.3f} ({:.3f} to {:.3f})"
) -> list[str]:
    return ["" if np.isnan(x[0]) else form.format(*x) for x in table[columns].to_numpy()]


def printed(result: "Assessment") -> str:
    """With more than three classes there is room for three of their figures."""
    table, ends = result._table, ["estimate", "low", "high"]
    own = table.loc[list(OVERALL)].droplevel(1).dropna(subset="estimate")
    overall = pd.DataFrame({"estimate": _cells(own, ends)}, own.index)
    if len(result._scored) > 1:
        overall["against"] = _cells(own, ["against"], "{:.3f}")
        parts = ["difference", "difference_low", "difference_high"]
        overall["difference"] = _cells(own, parts, "{:+.3f} ({:+.3f} to {:+.3f})")
    names = [str(name)[:18] for name in result.by_class.index]
    shown = BY_CLASS if len(names) <= 3 else ("share", "sensitivity", "ppv")
    cells = {x: _cells(table.loc[x], ends, "{:.2f} ({:.2f}–{:.2f})") for x in shown}
    by_class = pd.DataFrame({x: own for x, own in cells.items() if any(own)}, names)
    by_class = by_class.T if len(names) <= 3 else by_class
    return f"{overall.to_string()}\n\n{by_class.to_string()}"
