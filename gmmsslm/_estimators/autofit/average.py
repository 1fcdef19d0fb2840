"""The result of ``autofit``: a weighted average of fits, and its printout."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._estimators.autofit.candidate_fits import is_nonignorable_mechanism
from gmmsslm._estimators.autofit.recalibration import Recalibration
from gmmsslm._estimators.autofit.selection_bias import Guard
from gmmsslm._families.table import FAMILIES
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.study import Study
from gmmsslm._labels.table import MECHANISMS
from gmmsslm._results.fitted import Abilities, Fitted
from gmmsslm._results.report import Summary
from gmmsslm._warnings import FitError, warn

# A difference in held-out score is reported as clear from this many standard errors.
_CLEAR_Z = 2.0
# The printout remarks on nonignorable mechanisms from this total weight.
_NOTABLE_WEIGHT = 0.25
# The printout gives the range of a class's proportion among the unlabelled rows from this width.
_NOTABLE_RANGE = 0.05
_GUARD_NOTES = {
    "discriminative": (
        "The features largely determine which rows have a label. The weight therefore went to "
        "discriminative models of the labelled rows, which are unbiased if labels are missing at "
        "random."
    ),
    "half supervised": (
        "The features partly determine which rows have a label. The candidates' missingness "
        "mechanisms do not explain that clearly better than a logistic regression on the features "
        "does. Half of the weight was therefore set aside for models of the labelled rows alone."
    ),
}
_PRINTED_COLUMNS = ["weight", "score", "label_score", "failed", "unconverged"]
_LEGEND = (
    "Both scores are held-out Brier scores, so smaller is better. score measures how well a "
    "candidate predicts each row's label, or that the label is missing. label_score is for the "
    "labels alone. failed and unconverged are numbers of folds."
)
_NO_LABEL_SCORE = (
    "Some candidates assume that labels are missing more often in one class. The labelled rows "
    "alone cannot test those candidates fairly, so they have no label_score."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AutoFit(Fitted):
    """The result of `autofit`: a weighted average of several models' class probabilities.

    It predicts and plots like any fit, but has no coefficients or standard errors.

    Attributes
    ----------
    table : DataFrame
        One row for each candidate, with the largest weight first. Besides the candidate's options,
        it has these columns:

        - ``weight``: the candidate's weight in the average.
        - ``score``: the held-out Brier score for predicting each row's label, or that the label is
          missing. Smaller is better.
        - ``label_score``: the held-out Brier score for the labels alone. It is NaN for a candidate
          with class-dependent missingness, under whose model the labelled rows are not typical of
          the rows with the same features.
        - ``behind_z``: by how many standard errors its ``score`` is worse than the best.
        - ``gap_z``: by how many standard errors its mechanism predicts the missing labels better
          than a constant probability does.
        - ``failed``, ``unconverged``: the numbers of folds whose fit failed or did not converge.
        - ``message``: why the candidate could not be fitted, if it could not.
        - ``unlabelled[k]``: its estimate of the proportion of class k among the unlabelled rows.
    best : Fit
        The candidate with the largest weight. Alone, it can classify far worse than the average.
    pi : Series or array
        The weighted mean of the candidates' class proportions, (g,).
    classes : Index
        The class labels.
    features : Index or None
        The names of the features, if they had any.
    n, n_unlabelled : float
        The number of rows and of unlabelled rows, counting weights. A row that got its label from
        ``late`` is not counted as unlabelled.

    Notes
    -----
    Both scores are means of Σ_k (p_k − y_k)², and lie between 0 and 2. Here p_k is the predicted
    probability of outcome k, and y_k is 1 if that outcome was observed and otherwise 0. For
    ``label_score``, the outcomes are the classes, and the mean is over the labelled rows. For
    ``score``, a missing label is one further outcome, and the mean is over all rows. With two
    classes, the sum is twice the ``brier`` of `assess` for the same row. Neither score can be
    compared with the ``cv`` of `compare_mechanisms` and `select`, or with a ``density_path``.

    The printout says that using the unlabelled rows, or the pattern of missing labels, improved the
    score only if the evidence is clear. Every candidate that does not use them must be at least two
    standard errors behind the best.

    Candidates that fit about equally well can disagree about the classes of the unlabelled rows.
    The printout then gives the range of their estimates. Only verified classes can show which is
    right; see `assess`.
    """

    title: ClassVar[str] = "a result of autofit"
    why_no_parameters: ClassVar[str] = (
        "the result of autofit is an average of several models' probabilities, with no "
        "coefficients, density or likelihood of its own. For those, fit one model with gmmsslm. "
        "For a confidence interval of its error rate, use assess."
    )

    table: pd.DataFrame
    n: float
    n_unlabelled: float
    members: tuple[Fitted, ...]  # the candidates with weight, the heaviest first
    weights: Array
    recalibration: Recalibration | None = None
    guard: Guard = "none"  # which candidates got the weight, for fear of selection bias

    @property
    def best(self) -> Any:
        """The member with the largest weight."""
        return self.members[0]

    @property
    def p(self) -> int:
        return self.best.p

    @property
    def proportions(self) -> Array:
        proportions = np.array([member.proportions for member in self.members])  # (members, g)
        is_known = ~np.isnan(proportions[:, 0])  # an external classifier has none
        if not is_known.any():
            return proportions[0]
        return np.average(proportions[is_known], axis=0, weights=self.weights[is_known])

    @property
    def pi(self) -> pd.Series | Array:
        """The class proportions, as a Series if the features have names."""
        if self.features is None:
            return self.proportions
        return pd.Series(self.proportions, index=self.classes, name="pi")

    @property
    def abilities(self) -> Abilities:
        closest = max(self.members, key=self._closeness_to_data)
        return Abilities(raters=self.best.abilities.raters, distances=closest.abilities.distances)

    def _closeness_to_data(self, member: Fitted) -> tuple[bool, bool, bool]:
        """Rank a member for measuring distances: best is a density of the features as given."""
        parameters = member.abilities.parameters
        has_same_factors = len(member.levels) == len(self.levels)
        is_untransformed = parameters is not None and not parameters.spec.transform
        return has_same_factors, member.abilities.has_density, is_untransformed

    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        """Return log Σ_j w_j τ_j over the members, recalibrated if some classes were verified."""
        log_mean = self._log_mean(rows, observed)
        if self.recalibration is None:
            return log_mean
        was_left_unlabelled = np.zeros(rows.n, dtype=bool)
        if observed is not None:
            was_left_unlabelled = (observed.labels.codes < 0) & observed.labels.asked
        return self.recalibration.scores(log_mean, rows.rows, was_left_unlabelled)

    def _log_mean(self, rows: Features, observed: Study | None) -> Array:
        """Average the members' probabilities. In each row, only those that give any take part."""
        log_sum = np.full((self.g, rows.n), -np.inf)
        total_weight = np.zeros(rows.n)
        for name, member, weight in zip(self.table.index, self.members, self.weights, strict=False):
            has_same_factors = len(member.levels) == len(rows.levels)
            member_rows = rows if has_same_factors else rows.numeric()
            with np.errstate(invalid="ignore"):
                _, _, log_tau = posterior(member.scores(member_rows, observed))
            is_absent = np.isnan(log_tau).any(axis=0)
            if is_absent.any():
                warn(
                    f"The candidate {name!r} gives no probabilities for {is_absent.sum()} of the "
                    f"{rows.n} rows, so the other candidates predict those rows."
                )
                log_tau[:, is_absent] = -np.inf
            log_sum = np.logaddexp(log_sum, np.log(weight) + log_tau)
            total_weight += weight * ~is_absent
        if not total_weight.all():
            raise FitError(
                f"No candidate with weight gives probabilities for {(total_weight == 0).sum()} of "
                "the rows. Add a candidate that does, such as 'LDA'."
            )
        return log_sum - np.log(total_weight)

    def keys(self) -> list[str]:
        """Return the names of the parts."""
        return ["table", "best", "pi", "classes", "features", "n", "n_unlabelled"]

    def _glance(self) -> dict[str, Any]:
        sizes = {"members": len(self.members), "nobs": self.n, "n_unlabelled": self.n_unlabelled}
        return super()._glance() | sizes

    def _summary(self, level: float, sandwich: bool | None) -> Summary:
        unlabelled = f"{self.n_unlabelled:.0f} unlabelled"
        if self.recalibration is not None:
            unlabelled += ", not counting rows with a late label"
        heading = [
            f"autofit: the weighted average of {len(self.members)} of {len(self.table)} candidates",
            f"n = {self.n:.10g} ({unlabelled}), p = {self.p}, g = {self.g}",
        ]
        table = self.table[_PRINTED_COLUMNS].round(3)
        legend = _LEGEND
        if (table.label_score.isna() & table.score.notna()).any():
            legend += f" {_NO_LABEL_SCORE}"
        return Summary(table, None, [], heading, [legend, *_findings(self)])

    def _citation(self) -> list[str]:
        return ["breiman", *(key for member in self.members for key in member._citation())]

    def _tidy(self) -> pd.DataFrame:
        return self.table.reset_index()

    def __repr__(self) -> str:
        return repr(self._summary(0.95, None))

    def _repr_html_(self) -> str:
        return self._summary(0.95, None)._repr_html_()


def _findings(average: AutoFit) -> list[str]:
    """Say which candidates carry the weight, and whether the unlabelled rows helped."""
    table = average.table
    weight_before = table.weight.cumsum().shift(fill_value=0)
    heaviest = table.weight[weight_before < 0.5]
    names = [f'"{name}" ({weight:.0%})' for name, weight in heaviest.items()]
    findings = [f"Most weight went to {listing(names, 3, str)}."]

    if average.recalibration is not None:
        findings.append("The average is recalibrated with the classes that were verified late.")

    if average.guard != "none":
        findings.append(_GUARD_NOTES[average.guard])
    elif average.n_unlabelled:
        densities = [name for name, family in FAMILIES.items() if family.has_density]
        uses_features = (table.type != "labelled") & table.family.isin(densities)
        behind_z = table.behind_z.astype(float)
        findings += _comparison("the unlabelled rows' features", behind_z, uses_features)
        findings += _comparison("the pattern of missing labels", behind_z, table.mechanism.notna())
    findings += _disagreement(average)

    nonignorable = [name for name in MECHANISMS if is_nonignorable_mechanism(name)]
    nonignorable_weight = table.weight[table.mechanism.isin(nonignorable)].sum()
    if nonignorable_weight >= _NOTABLE_WEIGHT:
        findings.append(
            f"Models with class-dependent missingness have {nonignorable_weight:.0%} of the "
            "weight. The labels cannot confirm such missingness, but verifying the classes of some "
            "unlabelled rows can (see assess)."
        )

    for name, cause in table.message[table.message != ""].items():
        findings.append(f"{name} could not be fitted: {cause}")
    return findings


def unlabelled_column(class_name: object) -> str:
    """Return the table's column for the proportion of a class among the unlabelled rows."""
    return f"unlabelled[{class_name}]"


def _disagreement(average: AutoFit) -> list[str]:
    """Say how far the best-fitting candidates disagree about the unlabelled rows, if it is far."""
    columns = [unlabelled_column(name) for name in average.classes]
    table = average.table
    fits_well = (table.behind_z.astype(float) < _CLEAR_Z) | (table.weight >= _NOTABLE_WEIGHT)
    proportions = table[fits_well].reindex(columns=columns).astype(float)
    ranges = (proportions.max() - proportions.min()).round(9).to_numpy()
    if not (ranges >= _NOTABLE_RANGE).any():
        return []
    k = len(ranges) - 1 - int(ranges[::-1].argmax())  # of two classes, the second
    widest = proportions.iloc[:, k]
    advice = "Only an audit can tell which is right (see assess)."
    if average.recalibration is not None:
        advice = (
            "That is before the recalibration. To estimate the proportion from the verified "
            "classes, give them to assess as its audit."
        )
    return [
        "Candidates that fit about equally well disagree about the unlabelled rows. They put the "
        f"proportion of {listing([average.classes[k]])} there between {widest.min():.0%} and "
        f"{widest.max():.0%}. {advice}"
    ]


def _comparison(subject: str, behind_z: pd.Series, uses_subject: pd.Series) -> list[str]:
    """Compare the best candidate that uses something with the best candidate that does not."""
    z_using = behind_z[uses_subject].min()
    z_without = behind_z[~uses_subject].min()
    if np.isnan(z_using) or np.isnan(z_without):
        return []
    z = max(z_using, z_without)  # one of the two is the best of all, with z = 0
    if z < _CLEAR_Z:
        return [f"Using {subject} made no clear difference on held-out rows."]
    effect = "improved" if z_without > z_using else "worsened"
    return [
        f"Using {subject} {effect} the held-out score by {z:.1f} standard errors. That score does "
        "not measure how well the unlabelled rows are classified."
    ]
