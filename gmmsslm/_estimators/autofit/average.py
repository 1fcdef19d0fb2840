"""The result of ``autofit``: a weighted average of fits, and what it says in plain words."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._estimators.autofit.candidate_fits import is_nonignorable_mechanism
from gmmsslm._estimators.autofit.recalibration import Recalibration
from gmmsslm._families.table import FAMILIES
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.study import Study
from gmmsslm._labels.table import MECHANISMS
from gmmsslm._results.fitted import Abilities, Fitted
from gmmsslm._results.report import Summary

_CLEAR = 2.0  # standard errors
_COLUMNS = (
    "score is the held-out Brier score of each row's label or its absence, and label_score that of "
    "the labels alone, where they are a fair sample; smaller is better. The last two count folds."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AutoFit(Fitted):
    """The result of `autofit`. It predicts and plots like a fit, but has no standard errors.

    Attributes
    ----------
    table
        A row per candidate, heaviest first. ``score`` is the held-out Brier score of every row's
        label or its absence, and ``label_score`` that of the labels alone; smaller is
        better. ``gap_z`` is by how many standard errors its mechanism predicts the held-out missing
        labels better than a constant chance does, and ``behind_z`` by how many its ``score`` is
        worse than the best. ``failed`` and ``unconverged`` count folds, and ``message`` says why a
        candidate has no fit.
    best
        The member with most weight. It can classify far worse than the average does.
    pi, classes, features
        As in `Parameters`.
    n, n_unlabelled
        The numbers of rows and of unlabelled rows.
    """

    title: ClassVar[str] = "one of autofit"
    why_no_parameters: ClassVar[str] = (
        "the result of autofit is an average of several models' probabilities, with no "
        "coefficients, density or likelihood of its own. For those, fit one model with gmmsslm; "
        "for how sure its error is, use assess."
    )

    table: pd.DataFrame
    n: float
    n_unlabelled: float
    members: tuple[Fitted, ...]  # those with weight, heaviest first
    weights: Array
    recalibration: Recalibration | None = None

    @property
    def best(self) -> Any:
        return self.members[0]

    @property
    def p(self) -> int:
        return self.best.p

    @property
    def proportions(self) -> Array:
        shares = np.array([member.proportions for member in self.members])
        known = ~np.isnan(shares[:, 0])  # an outside classifier has none
        return np.average(shares[known], 0, self.weights[known]) if known.any() else shares[0]

    @property
    def pi(self) -> Any:
        return (
            self.proportions
            if self.features is None
            else pd.Series(self.proportions, self.classes, name="pi")
        )

    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        """log Σ w_m τ_m, mended if there were late classes."""
        mean = np.array(-np.inf)
        for member, weight in zip(self.members, self.weights, strict=True):
            own = rows if len(member.levels) == len(rows.levels) else rows.numeric()
            mean = np.logaddexp(mean, np.log(weight) + posterior(member.scores(own, observed))[2])
        if self.recalibration is None:
            return mean
        is_left = np.asarray(
            observed is not None and (observed.labels.codes < 0) & observed.labels.asked
        )
        return self.recalibration.scores(mean, rows.rows, is_left)

    @property
    def abilities(self) -> Abilities:
        def has_raw_classes(member: Fitted) -> tuple[bool, ...]:
            single = member.abilities.parameters
            is_raw = single is not None and not single.spec.transform
            return len(member.levels) == len(self.levels), member.abilities.has_density, is_raw

        nearest_to_data = max(self.members, key=has_raw_classes)
        return Abilities(
            raters=self.best.abilities.raters, distances=nearest_to_data.abilities.distances
        )

    def _glance(self) -> dict[str, Any]:
        sizes = {"members": len(self.members), "nobs": self.n, "n_unlabelled": self.n_unlabelled}
        return super()._glance() | sizes

    def _summary(self, level: float, sandwich: bool | None) -> Summary:
        return Summary(
            shown_table(self), None, [], average_heading(self), [_COLUMNS, *findings(self)]
        )

    def _citation(self) -> list[str]:
        return [key for member in self.members for key in member._citation()]

    def keys(self) -> list[str]:
        """The names of the parts."""
        return ["table", "best", "pi", "classes", "features", "n", "n_unlabelled"]

    def _tidy(self) -> pd.DataFrame:
        return self.table.reset_index()

    def __repr__(self) -> str:
        return repr(self._summary(0.95, None))

    def _repr_html_(self) -> str:
        return self._summary(0.95, None)._repr_html_()


def shown_table(average: AutoFit) -> pd.DataFrame:
    return average.table[["weight", "score", "label_score", "failed", "unconverged"]].round(3)


def average_heading(average: AutoFit) -> list[str]:
    return [
        f"autofit: the weighted average of {len(average.members)} of {len(average.table)} "
        "candidates",
        f"n = {average.n:.10g} ({average.n_unlabelled:.0f} unlabelled), p = {average.p}, g = "
        f"{average.g}",
    ]


def findings(average: AutoFit) -> list[str]:
    """What carried the weight, and whether the unlabelled rows and the gaps helped."""
    table = average.table
    heavy = table.weight[table.weight.cumsum().shift(fill_value=0) < 0.5]
    named = (f'"{name}" ({share:.0%})' for name, share in heavy.items())
    found = [f"Most weight went to {listing(named, 3, str)}."]
    if average.recalibration is not None:
        found.append("The average is mended for the bias that the late classes showed.")
    if average.n_unlabelled:
        uses_gaps = table.mechanism.notna()
        densities = [name for name, family in FAMILIES.items() if family.has_density]
        uses_shape = (table.type != "labelled") & table.family.isin(densities)
        behind = table.behind_z.astype(float)
        found += _verdict("the unlabelled rows' features", behind, uses_shape)
        found += _verdict("the pattern of missing labels", behind, uses_gaps)
    if (
        share := table.weight[
            table.mechanism.isin(list(filter(is_nonignorable_mechanism, MECHANISMS)))
        ].sum()
    ) >= 0.25:
        found.append(
            f"Models with class-dependent missingness have {share:.0%} of the weight. The "
            "labels cannot confirm that; an audit of some unlabelled rows can (see assess)."
        )
    left_out = table.message[table.message != ""]
    return found + [f"No fit for {name}: {cause}" for name, cause in left_out.items()]


def _verdict(subject: str, behind: pd.Series, users: pd.Series) -> list[str]:
    """One side wins if every candidate of the other is clearly behind the best, held out."""
    using, without = behind[users].min(), behind[~users].min()
    if np.isnan(using + without):
        return []
    if max(using, without) < _CLEAR:
        return [f"Using {subject} made no clear difference on held-out rows."]
    verdict = "helped" if without > using else "did worse"
    return [
        f"Using {subject} {verdict}, by {max(using, without):.1f} standard errors of the held-out "
        "score."
    ]
