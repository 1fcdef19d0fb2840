"""The result of ``autofit``: a weighted average of fits, and what it says in plain words."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.spec import Spec
from gmmsslm._families.average import Average
from gmmsslm._inputs.arguments import listing
from gmmsslm._record import as_html, as_text
from gmmsslm._results.fit import Fit
from gmmsslm._results.parameters import Parameters

_CLEAR = 1.5  # standard errors


@dataclass(frozen=True, eq=False, repr=False)
class AutoFit(Parameters):
    """The result of `autofit`. It predicts and plots like a fit, but has no standard errors.

    Attributes
    ----------
    table
        A row per candidate, heaviest first. ``score`` is the held-out Brier score of every row's
        record (its label, or a gap) and ``label_score`` that of the labels alone; smaller is
        better. ``gap_z`` is by how many standard errors its mechanism predicts the held-out gaps
        better than a constant chance does. ``failed`` and ``unconverged`` count folds, and
        ``message`` says why a candidate has no fit.
    best
        The `Fit` with most weight, for those who need standard errors. They take its choice as
        given.
    pi, classes, features
        As in `Parameters`.
    n, n_unlabelled
        The numbers of rows and of unlabelled rows.
    """

    table: pd.DataFrame
    n: float
    n_unlabelled: float
    members: tuple[Fit, ...]  # those with weight, heaviest first
    _own_label_chances: Array | None = None

    @property
    def best(self) -> Fit:
        return self.members[0]

    def keys(self) -> list[str]:
        """The names of the parts."""
        return ["table", "best", "pi", "classes", "features", "n", "n_unlabelled"]

    def _tidy(self) -> pd.DataFrame:
        return self.table.reset_index()

    def __repr__(self) -> str:
        table = shown_table(self).to_string(
            float_format="{:.3f}".format, index_names=False, na_rep=""
        )
        return as_text(average_heading(self), table, findings(self))

    def _repr_html_(self) -> str:
        return as_html(average_heading(self), shown_table(self), findings(self))


def average_of(members: list[Fit], weights: Array, **parts: Any) -> AutoFit:
    first, rule = members[0], Average(tuple(fit.rule for fit in members), weights)
    named = {name: getattr(first, name) for name in ("classes", "features", "levels", "ignored")}
    return AutoFit(Spec("average"), rule, None, members=tuple(members), **named, **parts)


def shown_table(average: AutoFit) -> pd.DataFrame:
    return average.table[["weight", "score", "label_score", "failed", "unconverged"]]


def average_heading(average: AutoFit) -> list[str]:
    return [
        f"autofit: the weighted average of {len(average.members)} of {len(average.table)} "
        "candidates",
        f"n = {average.n:.10g} ({average.n_unlabelled:.10g} unlabelled), p = {average.p}, g = "
        f"{average.g}",
    ]


def findings(average: AutoFit) -> list[str]:
    """What carried the weight, and whether the unlabelled rows and the gaps helped."""
    table = average.table
    heavy = table.weight[table.weight.cumsum().shift(fill_value=0) < 0.5]
    named = (f'"{name}" ({share:.0%})' for name, share in heavy.items())
    found = [f"Most weight went to {listing(named, 3, str)}."]
    if average.n_unlabelled:
        uses_gaps = table.mechanism.notna()
        uses_shape = (table.type != "labelled") & (table.family != "logistic")
        found += _verdict("The unlabelled rows' features", table.weight, uses_shape)
        if table.gap_z.astype(float).max() < _CLEAR:
            found.append(
                "The pattern of gaps did not help: no model predicts the held-out gaps clearly "
                "better than chance."
            )
        else:
            found += _verdict("The pattern of gaps", table.weight, uses_gaps)
    if (share := table.weight[table.mechanism.isin(["class", "class+entropy"])].sum()) >= 0.25:
        found.append(
            f"Models in which one class hides among the gaps have {share:.0%} of the weight. The "
            "labels cannot confirm that; an audit of some unlabelled rows can (see assess)."
        )
    left_out = table.message[table.message != ""]
    return found + [f"No fit for {name}: {cause}" for name, cause in left_out.items()]


def _verdict(subject: str, weights: pd.Series, users: pd.Series) -> list[str]:
    """By the heaviest candidate that uses something, beside the heaviest that does not."""
    if users.all() or not users.any():
        return []
    using, without = weights[users].max(), weights[~users].max()
    verdict = "did not help much"
    if using > without:
        verdict = "helped" if using > 1.5 * without else "helped a little"
    return [
        f"{subject} {verdict}: the best model that uses this has {using:.0%} of the weight, and "
        f"the best that does not has {without:.0%}."
    ]
