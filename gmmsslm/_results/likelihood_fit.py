"""A maximum of the likelihood, with the record of how it was found."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.sample import Sample
from gmmsslm._families.table import has_density
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control
from gmmsslm._fitting.votes import training_evidence
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.covariates import is_one_sided
from gmmsslm._inputs.features import TWO_NUMBERS, Features
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.vote_matrix import Panel
from gmmsslm._labels.raters import Raters
from gmmsslm._labels.table import mechanism_of
from gmmsslm._results.fitted import (
    Abilities,
    can_derive,
    feature_names,
    require_likelihood_fit,
    training_data,
)
from gmmsslm._results.paralist import as_fitted, require_xi
from gmmsslm._results.parameters import (
    Parameters,
    axis_labels,
    describe,
    xi_text,
)

_CERTAIN = 1000.0  # log odds that leave no doubt

ENDINGS = {
    Status.CONVERGED: "converged",
    Status.SEPARATED: (
        "xi may be infinite: the mechanism separates the labelled from the unlabelled rows "
        "perfectly or nearly so, and the likelihood then has no maximum. Use a simpler model or "
        "fewer features or covariates, or type='ign'"
    ),
    Status.ITERATION_LIMIT: (
        "stopped at iter_max before reaching a maximum. Raise iter_max; if xi is very large, "
        "the data do not determine it, and a simpler model or type='ign' may help"
    ),
    Status.STALLED: (
        "stopped where the likelihood is flat or has a saddle, which is no maximum. "
        "Try other starts, a simpler covariance or a larger prior"
    ),
}
_TYPES = {
    "full": "full (models which labels are missing)",
    "ign": "ign (ignores why labels are missing)",
    "com": "com (every row labelled)",
}


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodFit(Parameters):
    """What inference needs of a `Fit`, which documents the attributes."""

    type: str
    loglik: float
    iteration: int
    starts: int
    collapsed: int
    n: float
    n_unlabelled: float
    n_late: float
    n_unseen: float
    n_blank: float
    n_units: int | None
    density_path: pd.DataFrame | None
    status: Status
    objective_value: float
    control: Control
    raters: Raters | None
    panel: Panel | None

    @property
    def estimated_xi(self) -> Array | None:
        """Other types than "full" only echo the argument."""
        return self._xi if self.type == "full" else None

    @property
    def has_converged(self) -> bool:
        return self.status == Status.CONVERGED

    @property
    def abilities(self) -> Abilities:
        return Abilities(
            has_density=self.has_density,
            parameters=self,
            likelihood=self,
            raters=None if self.raters is None else self,
            distances=self,
        )

    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        scores = super().scores(rows, observed)
        if self.raters is None or observed is None or observed.labels.votes is None:
            return scores
        codes = observed.labels.codes
        ruled_out = (codes >= 0) & (codes != np.arange(self.g)[:, None])
        votes, own = observed.labels.votes.matrix, self.study and self.study.labels.votes
        if own and np.array_equal(own.matrix.indices, votes.indices):  # the training rows
            scores = scores + training_evidence(observed.sample(), votes, self.raters, scores)
        else:
            scores = scores + self.raters.evidence(votes)
        return np.where(ruled_out, scores.min(0) - _CERTAIN, scores)

    @property
    def n_missing(self) -> float:
        """The missing labels that a mechanism explains, out of ``n − n_unseen`` rows."""
        return self.n_unlabelled + self.n_late - self.n_unseen

    @property
    def objective(self) -> float:
        return -self.loglik

    @property
    def convergence(self) -> int:
        return int(self.status != Status.CONVERGED)

    @property
    def message(self) -> str:
        return ENDINGS[self.status]

    @property
    def link(self) -> str | None:
        return mechanism_of(self.spec, self.g).link if self.type == "full" else None

    @property
    def prior(self) -> float:
        return self.spec.prior

    @property
    def density_weight(self) -> float:
        return self.spec.density_weight

    @property
    def shrinkage(self) -> float:
        return self.spec.shrinkage

    @property
    def transform(self) -> str | None:
        return self.spec.transform

    @property
    def obs(self) -> Any:
        return training_data(self, "obs").features.table()

    @property
    def m(self) -> Any:
        data = training_data(self, "m")
        return data.features.by_row(data.labels.missing, "missing")

    def keys(self) -> list[str]:
        """R's slots, then the attributes that R lacks."""
        slots = ["objective", "ncov", "convergence", "iteration", "obs", "m", "n", "p", "g", "type"]
        more = ["loglik", "classes", "features", "link", "message", "starts", "collapsed"]
        options = ["n_unlabelled", "prior", "density_weight", "density_path"]
        blocks = [block.name for block in self.rule.blocks()]
        model = [
            "family",
            "covariance",
            "mechanism",
            "shrinkage",
            "transform",
            "n_blank",
            "n_late",
            "n_unseen",
            "n_units",
        ]
        return [*slots, *blocks, "xi", *more, *options, *model]


def require_fit(fit: Any, purpose: str = "This function") -> LikelihoodFit:
    return require_likelihood_fit(as_fitted(fit), purpose)


def sample_of(fit: LikelihoodFit, purpose: str) -> Sample:
    """The training rows as the fit saw them, with the evidence of their votes."""
    data = training_data(fit, purpose)
    if fit.raters is None or data.labels.votes is None:
        return data.sample()
    return data.sample()._replace(evidence=fit.raters.evidence(data.labels.votes.matrix)[None])


def heading(fit: LikelihoodFit) -> list[str]:
    effort = "in closed form"
    if fit.iteration or fit.convergence:
        effort = f"iterations {fit.iteration}, starts {fit.starts}"
        effort += f", of which {fit.collapsed} became singular" * bool(fit.collapsed)
    lines = [
        f"gmmsslm fit, type {_TYPES[fit.type]}",
        f"n = {fit.n:.10g} ({fit.n_unlabelled:.0f} unlabelled), p = {fit.p}, g = {fit.g}, "
        f"{describe(fit.spec)}",
        f"log-likelihood {fit.loglik:.3f} ({effort})",
    ]
    if fit.raters is not None:
        lines[0] = "gmmsslm fit to votes, with a hidden class behind them and the features"
        lines.append(
            f"{len(fit.raters.confusion)} raters, shrunk towards their pooled confusion matrix by "
            f"{fit.raters.strength:g} votes per class; see rater_table"
        )
    if binary := [j for j, levels in fit.levels.items() if levels.name == TWO_NUMBERS]:
        names = listing((feature_names(fit)[j] for j in binary), 10, str)
        lines.append(f"taken as factors, for having two values: {names}")
    if fit.n_units:
        lines.append(
            f"{fit.n_units} independently sampled units (groups, or rows with sampling weights)"
        )
    if fit.n_late:
        lines.append(f"{fit.n_late:.10g} late labels, which count as missing for the mechanism")
    if fit.n_unseen:
        lines.append(
            f"{fit.n_unseen:.10g} rows that nobody was asked to label, which do not inform xi"
        )
    if fit.n_blank:
        lines.append(f"{fit.n_blank:.10g} values taken as missing at random")
    if not has_density(fit.spec):
        lines.append(f"ridge (prior) = {fit.prior:g}; the log-likelihood is given the features")
        lines.append(
            "Coefficients sum to zero over the classes, and apply to features less `centre`."
        )
    elif fit.prior:
        lines.append(f"prior = {fit.prior:g} pseudo-observations per class")
    if fit.shrinkage:
        lines.append(f"shrinkage = {fit.shrinkage:g} towards the diagonal")
    if fit.transform:
        powers = zip(axis_labels(fit, "feature"), np.asarray(fit["power"]), strict=True)
        lines.append(f"powers: {listing((f'{name} {x:.3g}' for name, x in powers), 30, str)}")
        lines.append(
            "Means and other estimates are on the transformed scale: the Yeo–Johnson power of "
            "(feature − power_centre) / power_scale. Standard errors take the powers as known."
        )
    if fit.density_weight < 1 or fit.density_path is not None:
        source = "" if fit.density_path is None else ", chosen by cross-validation"
        lines.append(f"density_weight = {fit.density_weight:g}{source}")
    return [*lines, f"NOT CONVERGED: {fit.message}." if fit.convergence else "converged"]


def infinite_terms(fit: LikelihoodFit) -> list[str]:
    """The terms of ξ that a covariate's level with no missing label, or no label, sends away."""
    if fit.type != "full" or not fit.covariates:
        return []

    def find() -> list[str]:
        study = training_data(fit, "summary")
        assert study.covariates.terms is not None
        used = (study.counts > 0) & study.labels.asked
        is_level = [x.levels is not None for x in fit.covariates for _ in x.terms]
        terms = zip(fit.spec.covariates, is_level, study.covariates.terms == 1, strict=True)
        return [
            f"xi[{name}]"
            for name, level, members in terms
            if level and is_one_sided(members & used, study.labels.missing)
        ]

    return (
        fit.derived.infinite_terms.get(find) if can_derive(fit, fit.derived.infinite_terms) else []
    )


def mechanism_note(fit: LikelihoodFit) -> list[str]:
    if fit.type != "full":
        return []
    labels = mechanism_of(fit.spec, fit.g)
    formula = labels.formula + ", with covariates" * bool(fit.covariates)
    remarks = labels.remark(require_xi(fit), fit.classes.tolist(), fit.n * fit.proportions)
    if infinite := infinite_terms(fit):
        remarks.append(
            f"No finite estimate or standard error exists for {listing(infinite, 20, str)}: a "
            "level of the covariate has only labelled or only unlabelled rows."
        )
    return [f"{formula}: {xi_text(fit)}", *remarks]
