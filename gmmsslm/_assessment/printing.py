"""An assessment in words and on one screen. It says no more than the audit supports."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gmmsslm._assessment.metrics import BY_CLASS, OVERALL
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
    aim = result._aim
    if aim.name == "costs":
        lines.append("The answer is the class of least expected cost")
    elif aim.name:
        target = "" if aim.name == "threshold" else f", for {aim.name} {aim.value:g}"
        positive = listing([names[aim.positive]])
        lines.append(
            f"The answer is {positive} from a probability of {result.threshold:.3g}{target}"
        )
    return lines


def _width(result: "Assessment", size: int) -> float:
    """Of the error's interval, about, after a random audit of so many unlabelled rows."""
    rows, table = result._tally.rows, result._table
    unlabelled = rows.labels < 0
    rate, share = table.estimate["unlabelled_error", -1], np.average(unlabelled, None, rows.weights)
    variance = share**2 * rate * (1 - rate) * max(1 / size - 1 / unlabelled.sum(), 0)
    return 2 * result._tally.quantile * np.sqrt(variance + table.sampling_error["error", -1] ** 2)


def _basis(result: "Assessment", has_votes: bool) -> str:
    """What the figures rest on."""
    unlabelled, labelled = _audited(result)
    kinds = {"voted or unlabelled" if has_votes else "unlabelled": unlabelled, "labelled": labelled}
    sizes = " and ".join(f"{x.sum()} of {len(x)} {kind}" for kind, x in kinds.items() if x.any())
    audit = f", by an audit of {sizes} rows, taken to be a random sample" if sizes else ""
    text = f"The ends are {ends_name(result)}s."
    if len(labelled) and not labelled.any():
        text += f" They rest on the labels as given, which may be wrong{audit}."
    elif has_intervals(result):
        text += f" They rest on the truth{audit}."
    if unlabelled.sum() < _LEAST_AUDIT and not unlabelled.all():
        source = "their held-out votes and features" if has_votes else "a model"
        text += (
            f" The classes of {(~unlabelled).sum()} rows are imputed from {source}, which can be "
            "far wrong. An audit of 40 of them would give the error an interval about "
            f"{100 * _width(result, 40):.0f} points wide, and one of 100 about "
            f"{100 * _width(result, 100):.0f}."
        )
    elif not has_intervals(result):
        text += f" For intervals, audit {_LEAST_AUDIT} or more labelled rows, or none."
    return text


def notes(result: "Assessment") -> list[str]:
    has_votes = result._case.method.study.labels.votes is not None
    lines = [_basis(result, has_votes)]
    if result._other_error:
        rule = (
            "With its votes, as by predict" if has_votes else "By features alone, as for new rows"
        )
        error, low, high = result._other_error
        lines.append(f"{rule}: error {error:.1%} ({low:.1%} to {high:.1%}).")
    if len(new := result.by_class.index[result.g :]):
        lines.append(f"Only the audit found the class {listing(new)}. Its rows count as errors.")
    if result.failed or result.unconverged:
        lines.append(
            f"Of {result.fits} fits, {result.failed} failed and {result.unconverged} did not "
            "converge. A failed fit's rows count as errors."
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
