"""A maximum likelihood fit: its parameters, how they were found, and the text that says so."""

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
from gmmsslm._record import number_text
from gmmsslm._results.fitted import (
    Abilities,
    can_derive,
    feature_names,
    model_columns,
    require_likelihood_fit,
    training_data,
)
from gmmsslm._results.log_odds import reports_log_odds
from gmmsslm._results.paralist import Model, as_fitted, require_xi
from gmmsslm._results.parameters import Parameters, axis_labels, describe, mechanism_lines

# A class that a row's label rules out scores this much less than the row's lowest score. Its
# probability, at most exp(−1000), is then exactly zero in floating point.
_RULED_OUT_LOG_ODDS = 1000.0

# The ``message`` of a fit, for each way in which its search can end.
ENDINGS = {
    Status.CONVERGED: "converged",
    Status.SEPARATED: (
        "xi may be infinite: the mechanism separates the labelled from the unlabelled rows "
        "perfectly or nearly so, and the likelihood then has no maximum. Use a simpler model or "
        "fewer features or covariates, or type='ign'"
    ),
    Status.ITERATION_LIMIT: (
        "the search stopped at iter_max before reaching a maximum. Raise iter_max. If xi is very "
        "large, the data do not determine it, and a simpler model or type='ign' may help"
    ),
    Status.STALLED: (
        "the search stopped where the likelihood is flat or has a saddle point, which is not a "
        "maximum. Try other starts, a simpler covariance or a larger prior"
    ),
}
_TYPE_DESCRIPTIONS = {
    "full": "full (models which labels are missing)",
    "ign": "ign (ignores why labels are missing)",
    "com": "com (every row labelled)",
}

# The keys of a fit that come before its parameters. They are slots of the result in R.
_R_SLOTS = ("objective", "ncov", "convergence", "iteration", "obs", "m", "n", "p", "g", "type")
# The keys that come after its parameters. R's result lacks them.
_FURTHER_KEYS = (
    "loglik",
    "classes",
    "features",
    "link",
    "message",
    "starts",
    "collapsed",
    "n_unlabelled",
    "prior",
    "density_weight",
    "density_path",
    "family",
    "covariance",
    "mechanism",
    "shrinkage",
    "transform",
    "n_blank",
    "n_incomplete",
    "n_late",
    "n_unseen",
    "n_units",
)


@dataclass(frozen=True, eq=False, repr=False)
class LikelihoodFit(Parameters):
    """The part of a `Fit` that the code for inference needs.

    `Fit` documents the public attributes, and adds the printouts, which themselves use inference.
    """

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
    status: Status  # how the search ended
    # The maximised objective: on the standardised features, with the prior and the density weight.
    objective_value: float
    control: Control  # the options of the search, for refits
    raters: Raters | None  # the raters' confusion matrices, in a fit to votes
    panel: Panel | None  # the names of those raters
    n_incomplete: float = 0  # the rows that were left out because they have missing values

    def keys(self) -> list[str]:
        """Return the names of R's slots, and then those of the attributes that R lacks."""
        blocks = [block.name for block in self.rule.blocks()]
        return [*_R_SLOTS, *blocks, "xi", *_FURTHER_KEYS]

    @property
    def estimated_xi(self) -> Array | None:
        """ξ for a full fit. In a fit of another type, ``xi`` only repeats the argument."""
        return self._xi if self.type == "full" else None

    @property
    def has_converged(self) -> bool:
        """Whether the search reached a local maximum."""
        return self.status == Status.CONVERGED

    @property
    def abilities(self) -> Abilities:
        """What it can do besides giving class scores."""
        return Abilities(
            has_density=self.has_density,
            parameters=self,
            likelihood=self,
            raters=None if self.raters is None else self,
            distances=self,
        )

    def scores(self, rows: Features, observed: Study | None = None) -> Array:
        """Return the class scores, (g, n), with the evidence of any votes in ``observed``.

        The evidence, log P(the row's votes | class), is added to each score. In a study with votes,
        a row that also has a label belongs to that class with certainty.
        """
        scores = super().scores(rows, observed)
        if self.raters is None or observed is None or not observed.labels.has_votes:
            return scores

        votes = observed.labels.require_votes().matrix
        if self._was_fitted_to(rows, observed):
            sample = fitted_rows(self, "predict").sample()
            scores = scores + training_evidence(sample, votes, self.raters, scores)
        else:
            scores = scores + self.raters.evidence(votes)

        codes = observed.labels.codes
        is_other_class = codes != np.arange(self.g)[:, None]  # (g, n)
        is_ruled_out = (codes >= 0) & is_other_class
        return np.where(is_ruled_out, scores.min(axis=0) - _RULED_OUT_LOG_ODDS, scores)

    def _was_fitted_to(self, rows: Features, observed: Study) -> bool:
        """Return whether these are the training rows, with the same features and votes."""
        if self.study is None or not self.study.labels.has_votes:
            return False
        if not self.study.labels.require_votes().equals(observed.labels.require_votes()):
            return False
        return np.array_equal(model_columns(self, self.study).rows, rows.rows, equal_nan=True)

    @property
    def n_missing(self) -> float:
        """The number of missing labels that a mechanism explains, out of ``n − n_unseen`` rows."""
        return self.n_unlabelled + self.n_late - self.n_unseen

    @property
    def objective(self) -> float:
        """Minus the log-likelihood, as in R."""
        return -self.loglik

    @property
    def convergence(self) -> int:
        """0 at a local maximum, and otherwise 1."""
        return int(self.status != Status.CONVERGED)

    @property
    def message(self) -> str:
        """How the search ended and, if it did not converge, what may help."""
        return ENDINGS[self.status]

    @property
    def link(self) -> str | None:
        """The mechanism of a full fit in words, such as "log entropy", and otherwise None."""
        if self.type != "full":
            return None
        return mechanism_of(self.spec, self.g).link

    @property
    def prior(self) -> float:
        """The number of pseudo-observations per class, or the ridge penalty of a logistic fit."""
        return self.spec.prior

    @property
    def density_weight(self) -> float:
        """The weight of the features' marginal log density in the objective."""
        return self.spec.density_weight

    @property
    def shrinkage(self) -> float:
        """The strength with which the covariances are shrunk towards their diagonals."""
        return self.spec.shrinkage

    @property
    def transform(self) -> str | None:
        """The name of the transformation of the features, or None."""
        return self.spec.transform

    @property
    def obs(self) -> Any:
        """The training features, as a DataFrame or an array (n, p)."""
        return training_data(self, "obs").features.table()

    @property
    def m(self) -> Any:
        """Whether the label of each training row is missing, as a Series or an array (n,)."""
        study = training_data(self, "m")
        return study.features.by_row(study.labels.missing, "missing")


def require_fit(fit: Model, purpose: str = "This function") -> LikelihoodFit:
    """Return the maximum likelihood fit that an argument is, or say why ``purpose`` needs one."""
    return require_likelihood_fit(as_fitted(fit), purpose)


def fitted_rows(fit: LikelihoodFit, purpose: str) -> Study:
    """Return the training data, with the weight zero for any row that the likelihood leaves out."""
    study = training_data(fit, purpose)
    return study.complete_cases() if fit.n_incomplete else study


def sample_of(fit: LikelihoodFit, purpose: str) -> Sample:
    """Return the training rows as the fitting code saw them, with the evidence of their votes."""
    study = fitted_rows(fit, purpose)
    sample = study.sample()
    if fit.raters is None or not study.labels.has_votes:
        return sample
    evidence = fit.raters.evidence(study.labels.require_votes().matrix)  # (g, n)
    return sample._replace(evidence=evidence[None])


def heading(fit: LikelihoodFit) -> list[str]:
    """Return the lines that begin the printout of a fit and of its summary."""
    if fit.raters is None:
        title = f"gmmsslm fit, type {_TYPE_DESCRIPTIONS[fit.type]}"
    else:
        title = "gmmsslm fit to raters' votes, with the true class as a latent variable"
    sizes = f"n = {fit.n:.10g} ({fit.n_unlabelled:.0f} unlabelled), p = {fit.p}, g = {fit.g}"
    ending = "converged" if fit.convergence == 0 else f"NOT CONVERGED: {fit.message}."
    return [
        title,
        f"{sizes}, {describe(fit.spec)}",
        f"log-likelihood {number_text(fit.loglik, '.3f')} ({_describe_search(fit)})",
        *_describe_data(fit),
        *_describe_options(fit),
        ending,
    ]


def _describe_search(fit: LikelihoodFit) -> str:
    """Say how many iterations and starts the search took."""
    if fit.has_converged and not fit.iteration:
        return "in closed form"
    text = f"iterations {fit.iteration}, starts {fit.starts}"
    if fit.collapsed:
        text += f", of which {fit.collapsed} became singular"
    return text


def _describe_data(fit: LikelihoodFit) -> list[str]:
    """Return a line for each special part of the training data, such as votes or late labels."""
    lines = []
    if fit.raters is not None:
        lines.append(
            f"The confusion matrices of the {len(fit.raters.confusion)} raters are shrunk towards "
            f"their pooled matrix by {fit.raters.strength:g} votes per class; see rater_table."
        )
    binary_columns = [j for j, levels in fit.levels.items() if levels.name == TWO_NUMBERS]
    if binary_columns:
        names = feature_names(fit)
        listed = listing([names[j] for j in binary_columns], 10, str)
        lines.append(f"Numeric columns with only two values are treated as factors: {listed}.")
    if fit.n_units:
        lines.append(f"There are {fit.n_units} independent {_name_of_units(fit)}.")
    if fit.n_late:
        lines.append(f"The {fit.n_late:.10g} late labels count as missing for the mechanism.")
    if fit.n_unseen:
        lines.append(
            f"Nobody was asked to label {fit.n_unseen:.10g} rows, so they do not inform xi."
        )
    if fit.n_incomplete:
        lines.append(
            f"{fit.n_incomplete:.10g} rows with missing feature values are left out of the fit, "
            "and of n. They still get predictions."
        )
    if fit.n_blank and not fit.has_density:
        lines.append(
            f"{fit.n_blank:.10g} missing feature values were imputed. That suits prediction, but "
            "biases the coefficients and their intervals. update(fit) fits the complete rows."
        )
    elif fit.n_blank:
        lines.append(f"{fit.n_blank:.10g} feature values are assumed to be missing at random.")
    return lines


def _name_of_units(fit: LikelihoodFit) -> str:
    """Say what the sampling units are. A fit that was saved without its rows does not know."""
    if fit.study is None:
        return "units (groups, or rows with sampling weights)"
    return "rows with sampling weights" if fit.study.design.groups is None else "groups"


def _describe_options(fit: LikelihoodFit) -> list[str]:
    """Return the lines on the options that change what the estimates mean."""
    lines = []
    if not has_density(fit.spec):
        lines.append(
            f"The ridge penalty (prior) is {fit.prior:g}. The log-likelihood is conditional on the "
            "features."
        )
        if reports_log_odds(fit):
            lines.append(f"Coefficients are log odds against the class {listing(fit.classes[:1])}.")
    elif fit.prior:
        lines.append(f"prior = {fit.prior:g} pseudo-observations per class")
    if fit.shrinkage:
        lines.append(f"shrinkage = {fit.shrinkage:g} towards the diagonal")
    if fit.transform:
        named_powers = zip(axis_labels(fit, "feature"), np.asarray(fit["power"]), strict=True)
        powers = [f"{name} {power:.3g}" for name, power in named_powers]
        lines.append(f"powers: {listing(powers, 30, str)}")
        lines.append(
            "Means and other estimates are on the transformed scale: the Yeo–Johnson power of "
            "(feature − power_centre) / power_scale. Standard errors treat the powers as known."
        )
    if fit.density_path is not None:
        lines.append(f"density_weight = {fit.density_weight:g}, chosen by cross-validation")
    elif fit.density_weight < 1:
        lines.append(f"density_weight = {fit.density_weight:g}")
    return lines


def infinite_terms(fit: LikelihoodFit) -> list[str]:
    """Return the names of the terms of ξ that have no finite estimate.

    As in any logistic regression, the coefficient of a covariate's level is infinite if all rows
    with that level have the same outcome: either all of their labels are missing, or none is.
    """
    if fit.type != "full" or not fit.covariates:
        return []
    if not can_derive(fit, fit.derived.infinite_terms):
        return []
    return fit.derived.infinite_terms.get(lambda: _find_infinite_terms(fit))


def _find_infinite_terms(fit: LikelihoodFit) -> list[str]:
    """Compute `infinite_terms` from the training rows."""
    study = fitted_rows(fit, "summary")
    assert study.covariates.terms is not None
    informs_xi = (study.counts > 0) & study.labels.asked  # (n,)

    term_is_level = []
    for covariate in fit.covariates:
        term_is_level += [covariate.levels is not None for _ in covariate.terms]

    names = []
    terms = zip(fit.spec.covariates, term_is_level, study.covariates.terms, strict=True)
    for name, is_level, values in terms:
        if is_level and is_one_sided((values == 1) & informs_xi, study.labels.missing):
            names.append(f"xi[{name}]")
    return names


def mechanism_note(fit: LikelihoodFit) -> list[str]:
    """Return the lines that give the mechanism of a full fit, its ξ, and remarks on that ξ.

    The sign of ξ₁ is interpreted by ``slope_note``, which can test whether that sign is clear.
    """
    if fit.type != "full":
        return []
    mechanism = mechanism_of(fit.spec, fit.g)
    lines = mechanism_lines(fit)
    lines += mechanism.remark(require_xi(fit), fit.classes.tolist())
    return lines + infinite_terms_note(fit)


def infinite_terms_note(fit: LikelihoodFit) -> list[str]:
    """Return a line that names the `infinite_terms`, if there are any."""
    infinite = infinite_terms(fit)
    if not infinite:
        return []
    return [
        f"No finite estimate or standard error exists for {listing(infinite, 20, str)}: a "
        "level of the covariate has only labelled or only unlabelled rows."
    ]
