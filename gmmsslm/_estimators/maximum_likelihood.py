"""`gmmsslm` and its recipe, which fit a mixture classifier by maximum likelihood.

The three types of fit are the estimators that Lyu (2023) compares. The search for the maximum is
in ``_fitting/search.py``. This module checks the model against the data, and names the estimates.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.density_path import choose_density_weight
from gmmsslm._estimators.fit_checks import (
    check_features,
    check_labels,
    check_rank,
    check_status,
    final_status,
    require_complete_cases,
    warn_of_uninformed_parameters,
)
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._estimators.starting import align_start, starting_rule
from gmmsslm._families.table import FAMILIES, has_density, rule_from
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, Estimates, estimate
from gmmsslm._fitting.votes import estimate_with_votes
from gmmsslm._inference.model_checks import warn_of_misfit
from gmmsslm._inference.separation import refuse_collinear_columns
from gmmsslm._inference.verified_checks import check_late_classes
from gmmsslm._inputs.arguments import choice, listing, seed_of
from gmmsslm._inputs.options import SPEC_OPTIONS, TYPES, default_mechanism, read_control, read_spec
from gmmsslm._inputs.reading import Data, StudyOptions, read_study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import naming_degenerate_columns
from gmmsslm._labels.raters import Raters
from gmmsslm._labels.table import MECHANISMS, POSITIVE_UNLABELLED_MECHANISM
from gmmsslm._results.fitted import Fitted, names_of, require_parameters
from gmmsslm._results.paralist import Model, read_parameters, read_xi
from gmmsslm._results.parameters import Parameters, total_count
from gmmsslm._results.recipe import EVERY_PART, Candidate, Recipe, arguments_of, has_every_class
from gmmsslm._types import (
    CovarianceName,
    FamilyName,
    FitType,
    LabelColumn,
    MechanismName,
    Numbers,
    Seed,
    TransformName,
    Unpack,
)
from gmmsslm._warnings import FitError, warn

# The limits of a rough fit, which is only used for held-out scores. A run that is still rising
# after this many steps has an infinite ξ, and its predictions hardly change any more.
_ROUGH_ITER_MAX = 30
_ROUGH_REL_TOL = 1e-3
# A batch computes on every row for every resample. So resamples that on average hold less than
# this proportion of the rows are fitted one at a time.
_LEAST_PROPORTION_IN_BATCH = 1 / 8


def gmmsslm(
    dat: Data,
    zm: LabelColumn | None = None,
    pi: Numbers | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    paralist: Model | None = None,
    xi: Numbers | None = None,
    type: FitType = "full",
    iter_max: int = 500,
    *,
    rel_tol: float = 1e-9,
    ncov: Literal[1, 2] | None = None,
    covariance: CovarianceName | None = None,
    shrinkage: float = 0.0,
    transform: TransformName | None = None,
    family: FamilyName | None = None,
    mechanism: MechanismName | None = None,
    starts: int | None = None,
    prior: float | None = None,
    density_weight: float | Literal["cv"] = 1.0,
    rng: Seed = 0,
    **about_rows: Unpack[StudyOptions],
) -> Fit:
    """Fit a semi-supervised Gaussian mixture classifier by maximum likelihood.

    The fit uses both the labelled and the unlabelled rows. By default it also models which labels
    are missing. That part of the model is called the missingness mechanism. The probability that a
    row's label is missing is

        q = 1 / (1 + exp(−ξ₀ − ξ₁t)),

    where t measures how hard the row is to classify. A row is hard if it lies near the boundary
    between the classes. As in R, there are two default mechanisms, with opposite signs:

    - For two classes with a common covariance, t is the squared discriminant (log τ₁/τ₂)², where
      τ_k is the posterior probability of class k. It is small for a hard row, so **hard rows lose
      their labels when ξ₁ < 0**.
    - Otherwise, t is the log of the entropy −Σ τ_k log τ_k. It is large for a hard row, so **hard
      rows lose their labels when ξ₁ > 0**. Doubling the entropy multiplies the odds of a missing
      label by 2^ξ₁.

    Parameters
    ----------
    dat : DataFrame, (n, p) array or Study
        The features, as in `study`. A study takes the place of ``dat``, ``zm`` and ``about_rows``.
    zm : array-like or str, optional
        The labels, or the name of the column of ``dat`` that holds them. None, NaN, NA and empty
        text are missing labels.
    pi, mu, sigma : array-like, optional
        Starting values: the class proportions (g,), means (p, g) and covariances, for g classes and
        p features. If they are given, no other start is tried. A numeric column with only two
        values then stays numeric, as in R, and does not become a factor. The shape of ``sigma``
        sets ``ncov``: (p, p) is a common covariance, and (p, p, g) is one for each class. So for
        two classes and one feature, ``sigma=1`` and ``sigma=[1, 1]`` give different mechanisms.
    paralist : dict, Parameters or Fit, optional
        The same starting values as one object.
    xi : array-like, optional
        Starting values for ξ, with the signs described above. By default they come from a logistic
        regression of the missing labels on t. That regression is also used if your starting values
        fit worse than a constant probability of a missing label.
    type : {"full", "ign", "com"}, default "full"
        Which likelihood to maximise. "full" models the missingness mechanism. "ign" (ignorable)
        uses the unlabelled rows, but ignores why their labels are missing. "com" (complete) is for
        data in which every row is labelled.
    iter_max : int, default 500
        The largest number of Newton steps from one start.
    rel_tol : float, default 1e-9
        The search from one start ends when a Newton step would raise the log-likelihood by less
        than this amount per row.
    ncov : {1, 2}, optional
        1 for a covariance that is common to all classes, or 2 for one in each class. The default is
        2, unless ``covariance`` or the starting values imply a common covariance.
    covariance : str, optional
        One of the 14 covariance forms of mclust, from "EII" to "VVV", in place of ``ncov``. The
        three letters say whether the classes' volume, shape and orientation are equal (E), varying
        (V) or those of the identity matrix (I). "EEE" is the same as ``ncov=1``, and "VVV" as
        ``ncov=2``. The fits of "EII", "VII", "EVE", "VVE", "EEV" and "VEV" depend on the units of
        the features.
    shrinkage : float, default 0.0
        A number s from 0 to 1 that shrinks the covariances towards their diagonals. A fit then
        exists even if there are few labels for the number of features. If every row is labelled,
        each covariance Σ becomes (1 − s)Σ + s·diag(Σ). If some rows are unlabelled, the shrinkage
        is a penalty on the likelihood. The covariances are then shrunk towards those of a
        preliminary fit with diagonal covariances. AIC and BIC still count every parameter.
    transform : {"power"}, optional
        With "power", the classes are fitted after a Yeo–Johnson power transform of each numeric
        feature, which removes skewness. ``mu`` and ``sigma`` then describe the transformed
        features. By default the features are used as they are.
    family : {"gaussian", "t", "skew_t", "logistic"}, optional
        The distribution of the features in each class. The default is "gaussian", or the family of
        the starting values.

        - "t" is Student's t, for heavy tails or outliers. Each class has its own degrees of freedom
          ``df``, and ``sigma`` is its scale matrix.
        - "skew_t" adds a slant ``alpha`` for each feature in each class. It does not accept missing
          values in numeric features.
        - "logistic" is logistic regression, which models only P(class | features). Its log odds are
          linear if ``ncov=1``, and quadratic if ``ncov=2``.
    mechanism : str, optional
        The model of why labels are missing, for a full fit. As in R, the default is "margin" for
        two classes with a common covariance, and otherwise "entropy". If a class has no labelled
        row, the default is "class".

        - "entropy": t is the log entropy, so ξ₁ > 0 means that hard rows lose their labels.
        - "margin": t is the squared discriminant, so ξ₁ < 0 means that hard rows lose their labels.
        - "constant": there is no t, so labels are missing completely at random.
        - "class": each class has its own ξ₀, and there is no t.
        - "class+entropy": each class has its own ξ₀, and t is the log entropy. This mechanism needs
          a density of the features, so the family cannot be "logistic".
        - "mixed": a proportion ``epsilon`` of the labels is missing completely at random, and
          "entropy" applies to the others.
        - "agreement": P(label k | features) = s·τ_k^R, where s and R are estimated. It is as if a
          row got a label only when R raters agreed.
    starts : int, optional
        The number of starting values to try. The default is three, or two for ``type="ign"``.
        Unless there are many features, the default rises to eight if the first starts reach
        different maxima, or if a class has few labels. The starting values are the same in every
        call.
    prior : float, optional
        The number of pseudo-observations that are added to each class. They have the covariance of
        the whole data, and keep a class's covariance positive definite when it has few labels. By
        default there are none.

        For ``family="logistic"``, this is instead a ridge penalty on the standardised features,
        which is 1 by default. The penalty on quadratic terms is 20 times as large.
    density_weight : float or "cv", default 1.0
        The weight of the features' marginal density in the log-likelihood, above 0 and at most 1.
        The labels and the mechanism keep their full weight. A lower value relies less on the
        Gaussian assumption, which helps when the unlabelled rows mislead the fit. Below 1, ``mu``
        and ``sigma`` describe the classification rule and not the classes, and there is no AIC or
        BIC.

        "cv" tries several weights. Each is scored by how well its fit predicts the held-out labels,
        and which of those labels are missing. The weight stays 1 unless another weight scores
        better by more than one standard error. The result keeps the scores in ``density_path``.
    rng : int, Generator or None, default 0
        The seed of the folds for ``density_weight="cv"``. Nothing else in the fit is random.
    **about_rows
        The keywords of `study`: ``weights``, ``sampling_weights``, ``groups``, ``late``,
        ``covariates``, ``votes``, ``unseen``, ``classes``, ``na_values`` and ``positive``.

    Returns
    -------
    Fit
        The estimates, the log-likelihood, and whether the search converged.

    Warns
    -----
    ModelWarning
        If a check finds that the model does not suit the data. The result is still the estimate of
        the model that you asked for. The warning reports one failed check, and
        ``summary(fit).checks`` has the outcomes of all.
    ConvergenceWarning
        If the search did not end at a maximum.

    See Also
    --------
    autofit : Fit several models, and average them by their held-out performance.
    summary : Standard errors, confidence intervals and tests for a fit.
    missingness_test : Test whether labels are missing completely at random.
    select : Choose among covariance forms, families and mechanisms.

    Notes
    -----
    **Mechanisms.** Under "entropy", "margin" and "mixed", labels are missing at random given the
    features. An ignorable fit is then valid, but less efficient. Under "class", "class+entropy" and
    "agreement", labels are missing not at random, and an ignorable fit is biased. These last three
    mechanisms and "mixed" have a small penalty that keeps their probabilities away from 0 and 1.

    **Missing feature values.** A row contributes the marginal density of the features that it has.
    That is valid if values are missing at random, given the rest of the row. `impute` gives their
    conditional means.

    **Factors.** Within a class, the factors are independent of each other and of the numeric
    features. ``level_prob`` holds the probability of each level in each class, smoothed by adding
    half a row.

    **The power transform.** Each feature is centred and scaled before it is transformed, so its
    units, its origin and its sign do not affect the fit. A log-normal feature gets a power near 0.
    The powers are chosen first, to make each feature Gaussian within the classes, and are then held
    fixed. So the estimates are close to the joint maximum of the likelihood, but not exactly at it.
    Standard errors and the bootstrap treat the powers as known. In a cross-validation, the powers
    are estimated again in each fold. The log-likelihood includes the Jacobian and AIC counts the
    powers, so `compare` can compare fits with and without the transform.

    **Logistic fits.** A logistic fit has no density of the features. So it does not take
    ``shrinkage``, ``density_weight`` or covariance forms other than "EEE" and "VVV", and `rmix`
    cannot draw from it. Its unlabelled rows count only through the mechanism. Its likelihood is
    conditional on the features, so its AIC can be compared only with that of another logistic fit.

    As R's ``glm`` does, a logistic fit uses only the rows without missing feature values, and
    ``n_incomplete`` counts the others. The estimates are still consistent if the probability that a
    row is complete depends only on its features. Given the features, that probability must not
    depend on the row's class, or on whether the row has a label. The incomplete rows still get
    predictions.

    With ``prior=0``, a logistic fit refuses collinear columns, and names them. The fit also warns
    of columns that separate the classes. For example, a symptom separates the classes if it occurs
    in some cases but in no control. The likelihood then has no maximum, and `confint` gives each
    infinite coefficient a one-sided interval.

    **Votes.** The raters are assumed to make their errors independently, given the class. If they
    tend to make the same errors, the posterior probabilities are too close to 0 and 1. Each rater's
    confusion matrix is shrunk towards the pooled matrix of all raters. A rater who was given mostly
    rows of one class will vote mostly for that class, and the fit does not mistake this for a bias
    of the rater.

    For the posterior probabilities of a training row, the confusion matrices are estimated without
    that row's own votes. Which raters were asked about the row is not used as evidence of its
    class.

    References
    ----------
    Ahfock and McLachlan (2020), An apparent paradox, Statistics and Computing 30.

    Lyu (2023), Analysis of estimating the Bayes rule for Gaussian mixture models with a specified
    missing-data mechanism, arXiv:2210.13785.

    Examples
    --------
    Simulate two classes with different variances, and remove labels mostly from the hard rows.

    >>> truth = {"pi": [0.5, 0.5], "mu": [[0, 2]], "sigma": [1, 2]}
    >>> rows = gm.rmix(500, **truth, rng=1)
    >>> hidden = gm.rlabel(rows.Y, **truth, xi=[3, 4], rng=2)
    >>> fit = gm.gmmsslm(rows.Y, np.where(hidden, np.nan, rows.clust))
    >>> fit.convergence, fit.link, fit.mu.round().astype(int).tolist()
    (0, 'log entropy', [[0, 2]])
    >>> bool(fit.xi[1] > 0)
    True

    The fit converged, and its means are near the true ones. The classes have their own variances,
    so t is the log entropy. The positive slope ξ₁ says that the hard rows were the more likely to
    lose their labels.
    """
    choice("type", type, TYPES)
    study = read_study(dat, zm, about_rows)

    start = None
    if any(argument is not None for argument in (pi, mu, sigma, paralist)):
        if starts not in (None, 1):
            raise ValueError(
                "When starting parameters are given, no other start is tried. Leave out starts, "
                "or the parameters."
            )
        start = read_parameters(pi, mu, sigma, paralist, xi=None, mechanism=mechanism)
        if ncov not in (None, start.ncov):
            raise ValueError(f"ncov={ncov!r}, but the shape of sigma means ncov={start.ncov}.")
        study, start = align_start(study, start)

    recipe = Likelihood(
        type=type,
        ncov=ncov,
        covariance=covariance,
        shrinkage=shrinkage,
        transform=transform,
        family=family,
        mechanism=mechanism,
        prior=prior,
        density_weight=density_weight,
        starts=starts,
        iter_max=iter_max,
        rel_tol=rel_tol,
        rng=seed_of(rng),
        xi=xi,
    )
    if start is not None:
        recipe = _with_start(recipe, start)
    recipe.check_parts(study)
    fit = recipe.fit(study)
    refuse_collinear_columns(fit)
    warn_of_misfit(fit)
    check_late_classes(fit)
    return fit


def _with_start(recipe: Likelihood, start: Parameters) -> Likelihood:
    """Add the user's starting values, which also settle the options that the user left out."""
    mechanism = recipe.mechanism
    if recipe.type == "full" and start.spec.mechanism != default_mechanism(start.spec, start.g):
        mechanism = start.spec.mechanism
    return replace(
        recipe,
        start=start,
        covariance=recipe.covariance or start.covariance,
        family=recipe.family or start.family,
        transform=recipe.transform or start.spec.transform,
        mechanism=mechanism,
    )


@dataclass(frozen=True)
class Likelihood(Recipe):
    """The recipe of `gmmsslm`, with that function's options as they were given.

    It has a fourth type, "labelled", which drops the unlabelled rows and then fits as "com" does.
    """

    batches: ClassVar[bool] = True

    type: str = "full"
    ncov: int | None = None
    covariance: str | None = None
    shrinkage: float = 0.0
    transform: str | None = None
    family: str | None = None
    mechanism: str | None = None
    prior: float | None = None
    density_weight: float | str = 1.0
    starts: int | None = None
    iter_max: int = 500
    rel_tol: float = 1e-9
    rng: int = 0
    # The remaining fields steer one fit. They are not saved, and `update` does not pass them on.
    df: float | None = field(default=None, repr=False)  # fixed degrees of freedom, for `t_mixture`
    start: Parameters | None = field(default=None, repr=False)
    xi: Numbers | None = field(default=None, repr=False)
    like: Rule | None = field(default=None, repr=False)  # a rule whose transform is kept
    # Whether a logistic fit imputes missing values, so that it can use every row. That biases its
    # coefficients, so it is only for fits whose sole purpose is to predict.
    imputes: bool = field(default=False, repr=False)
    needs_true_classes: bool = field(default=False, repr=False)  # as the method "com" does

    @property
    def name(self) -> str:
        """The type of fit."""
        return self.type

    @property
    def uses(self) -> frozenset[str]:
        """Every part, except that only a full fit has a use for covariates."""
        return EVERY_PART if self.type == "full" else EVERY_PART - {"covariates"}

    # The model for a study

    def spec(self, study: Study) -> Spec:
        """Check the options, and return the model that they describe for this study."""
        options = {name: getattr(self, name) for name in SPEC_OPTIONS}
        options["mechanism"] = self._mechanism_for(study)
        spec = read_spec(self._type_for(study), study.g, **options)
        return study.for_spec(spec._replace(df=self.df))

    def _type_for(self, study: Study) -> str:
        """Return the type that the result reports: "full", "ign" or "com"."""
        if study.labels.has_votes:
            return "ign"  # the raters' model takes the place of a mechanism
        return "com" if self.type == "labelled" else self.type

    def _mechanism_for(self, study: Study) -> str | None:
        """Return the mechanism that the user or the study asks for, or None for R's default."""
        if self.mechanism:
            return self.mechanism
        if study.labels.hidden_class is not None and self.type == "full":
            return POSITIVE_UNLABELLED_MECHANISM
        return None

    @property
    def _control(self) -> Control:
        """The checked options of the search."""
        return read_control(self.starts, self.iter_max, self.rel_tol)

    def check_parts(self, study: Study) -> None:
        """Refuse votes, a class without labels, or covariates, if the model cannot use them."""
        labels = study.labels
        if labels.has_votes and (self.mechanism or study.covariates or labels.late is not None):
            raise ValueError(
                "With votes, the raters' model takes the place of a mechanism. Leave out mechanism "
                "and covariates, and put late labels in zm."
            )
        if labels.hidden_class is not None and not self._is_nonignorable(study):
            raise ValueError(
                f"No label in zm is {labels.hidden_class!r}, so labels are missing by class. Only "
                f"type='full' with mechanism={POSITIVE_UNLABELLED_MECHANISM!r}, the default here, "
                "can be fitted."
            )
        if study.covariates and self.type != "full":
            raise ValueError(
                "covariates enter the probability of a missing label, which "
                f"type={self.type!r} does not model."
            )

    def _is_nonignorable(self, study: Study) -> bool:
        """Whether the fit has a mechanism under which a class can have no labels at all."""
        mechanism = self._mechanism_for(study)
        if self._type_for(study) != "full" or mechanism not in MECHANISMS:
            return False
        return MECHANISMS[mechanism].is_nonignorable

    def check(self, study: Study) -> None:
        """Also refuse features to which no resample could be fitted."""
        super().check(study)
        spec = self.spec(study)
        check_features(study, spec)
        check_rank(study, spec)

    # Fitting

    def fit(self, study: Study) -> Fit:
        """Maximise the likelihood, and warn if the search did not end at a maximum."""
        if self.type == "labelled" and study.labels.unlabelled.any():
            study = study.take(~study.labels.unlabelled)
        spec = self.spec(study)
        check_features(study, spec)
        if self._drops_incomplete_rows:
            require_complete_cases(study)
        used = self._rows_used(study)
        check_labels(used, self._type_for(study), has_start=self.start is not None)
        warn_of_uninformed_parameters(used, spec)

        density_path = None
        if self.density_weight == "cv":
            density_weight, density_path = choose_density_weight(self, study)
            spec = spec._replace(density_weight=density_weight)

        raters = None
        control = self._control
        with naming_degenerate_columns(used):
            if _needs_raters(study):
                start, _ = self._starting_values(study, spec)
                votes = study.labels.require_votes().matrix
                estimates, raters = estimate_with_votes(used.sample(), votes, spec, control, start)
            else:
                estimates = self._estimate(study, used.sample(), spec, control)
        check_status(final_status(estimates, 0, used, spec), used, spec)
        return self._result(study, spec, estimates, 0, raters=raters, density_path=density_path)

    @property
    def _drops_incomplete_rows(self) -> bool:
        """Whether the likelihood leaves out the rows that have missing values."""
        return _is_logistic(self.family) and not self.imputes

    def _rows_used(self, study: Study) -> Study:
        """Return the study, with the weight zero for any row that the likelihood leaves out."""
        return study.complete_cases() if self._drops_incomplete_rows else study

    def refit(self, resample: Study) -> Fitted:
        """Fit a resample, with a simpler model if the resample cannot support this one.

        If no label is missing, the mechanism is dropped. If the fit fails and some classes have at
        most p labels, which is too few for a covariance, those classes are dropped with a warning.
        """
        labels = resample.labels
        if self.type == "full" and not labels.missing.any():
            ignorable = replace(self, type="ign", mechanism=None, xi=None)
            return ignorable.refit(resample.without_covariates())
        if self.start is not None:
            return self.fit(resample)

        try:
            return super().refit(resample)
        except FitError:
            n_labelled = np.bincount(labels.codes + 1, minlength=resample.g + 1)[1:]  # (g,)
            has_enough = n_labelled > resample.features.p
            is_scarce = (n_labelled > 0) & ~has_enough
            if labels.has_votes or not is_scarce.any() or has_enough.sum() < 2:
                raise
        warn(
            f"Some resamples have too few labels of the class {listing(labels.classes[is_scarce])} "
            f"for the method {self.name!r}, and are fitted without it. prior=1 would keep it."
        )
        is_dropped = np.append(is_scarce, False)[labels.codes]  # the code −1 reads the last entry
        return self.refit(resample.take(~is_dropped))

    def fit_batch(self, study: Study, counts: Array) -> Sequence[Fit | None]:
        """Fit side by side those resamples that need none of the special cases of `refit`."""
        fits: list[Fit | None] = [None] * len(counts)
        is_sparse = np.count_nonzero(counts) < counts.size * _LEAST_PROPORTION_IN_BATCH
        if is_sparse or _needs_raters(study) or self.density_weight == "cv":
            return fits
        if self.type == "labelled":
            is_labelled = ~study.labels.unlabelled
            study = study.take(is_labelled)
            counts = counts[:, is_labelled]
        used_counts = counts
        if self._drops_incomplete_rows:
            used_counts = counts * study.with_weights(None).complete_cases().counts
        batched = np.flatnonzero(self._is_regular(study, used_counts))
        if len(batched) == 0:
            return fits

        spec = self.spec(study)
        # After an error each resample is fitted alone, which names the cause for that resample.
        with suppress(np.linalg.LinAlgError, FitError):
            check_features(study, spec)
            samples = study.sample(used_counts[batched])
            estimates = self._estimate(study, samples, spec, self._control, with_loglik=False)
            for index in np.flatnonzero(estimates.status != Status.COLLAPSED):
                resample = study.with_weights(counts[batched[index]])
                fits[batched[index]] = self._result(resample, spec, estimates, index)
        return fits

    def _is_regular(self, study: Study, counts: Array) -> Array:
        """Whether each resample, with these counts (S, n), has the labels that the model needs."""
        has_start = self.start is not None  # then a class needs no labels
        is_regular = counts.any(axis=1) if has_start else has_every_class(study, counts)
        if self._type_for(study) == "full":
            is_missing = study.labels.missing
            is_observed = study.labels.asked & ~is_missing
            is_regular &= counts[:, is_missing].any(axis=1) & counts[:, is_observed].any(axis=1)
        return np.asarray(is_regular)

    def _starting_values(self, study: Study, spec: Spec) -> tuple[Rule | None, Array | None]:
        """Return the starting rule, as a batch of one, and the starting ξ. Either can be None."""
        xi = read_xi(self.xi, spec, study.labels.classes)
        if self.start is None:
            return None, xi
        if xi is None and self.start.spec.covariates == spec.covariates:
            xi = self.start.xi
        return starting_rule(self.start, spec).select(None), xi

    def _estimate(
        self, study: Study, sample: Sample, spec: Spec, control: Control, with_loglik: bool = True
    ) -> Estimates:
        """Search for the maximum in each sample of a batch, from the recipe's starting values."""
        start, xi = self._starting_values(study, spec)
        like = self.like if start is None and spec.transform else None
        return estimate(
            sample, spec, control, start=start, xi=xi, like=like, with_loglik=with_loglik
        )

    def _result(
        self,
        study: Study,
        spec: Spec,
        estimates: Estimates,
        index: Any,
        raters: Raters | None = None,
        density_path: pd.DataFrame | None = None,
    ) -> Fit:
        """Make the result for the sample at this index of the batch."""
        rule = estimates.rule.select(index)
        if not self.like:  # only the folds of `autofit` set it, and they need no proportions
            rule = _with_proportions(rule, spec, study)
        if estimates.xi is None:
            xi = read_xi(self.xi, spec, study.labels.classes)  # as in R, the argument is returned
        else:
            xi = estimates.xi[index]

        fit_type = self._type_for(study)
        labels = study.labels
        used = self._rows_used(study)
        counts = used.counts
        _, row_of_missing_value = np.nonzero(np.isnan(study.features.rows))
        units = study.units
        n_units = None
        if units is not None:
            n_units = int(np.count_nonzero(np.bincount(units, weights=counts)))

        return Fit(
            spec,
            rule,
            xi,
            **names_of(study),
            recipe=replace(self, type=fit_type, start=None, xi=None, like=None),
            study=study,
            covariates=study.covariates.described,
            type=fit_type,
            loglik=float(estimates.loglik[index]),
            iteration=int(estimates.iterations[index]),
            starts=int(estimates.starts[index]),
            collapsed=int(estimates.collapsed[index]),
            n=total_count(counts),
            n_unlabelled=total_count(counts[labels.unlabelled]),
            n_late=0 if labels.late is None else total_count(counts[labels.late]),
            n_unseen=total_count(counts[~labels.asked]),
            n_blank=total_count(counts[row_of_missing_value]),
            n_incomplete=total_count(study.counts - counts),
            n_units=n_units,
            density_path=density_path,
            raters=raters,
            panel=None if raters is None else labels.require_votes().panel,
            status=final_status(estimates, index, used, spec),
            objective_value=float(estimates.objective_value[index]),
            control=self._control,
        )

    # Variants of the recipe

    def call(self, study: Study, **changes: Any) -> Fit:
        """Call `gmmsslm` with some changes, and without the old options that they contradict."""
        options = arguments_of(self)
        if changes.keys() & {"ncov", "covariance", "sigma", "paralist"}:
            options["ncov"] = None
            options["covariance"] = None
        if changes.get("type", self.type) != "full":
            options["mechanism"] = None
            if "type" in changes:
                study = study.without_covariates()
        if _is_logistic(changes.get("family", self.family)) != _is_logistic(self.family):
            options["prior"] = None  # a ridge penalty for one, and pseudo-rows for the other
        return gmmsslm(study, **(options | changes))

    def starting_at(self, model: Fitted, rough: bool = False) -> Likelihood:
        """Return the recipe that starts from this model's estimates, and has its density weight."""
        parameters = require_parameters(model, "A start")
        start = parameters._changed(_xi=parameters.estimated_xi)
        recipe = replace(self, start=start, density_weight=parameters.spec.density_weight)
        if rough:
            return replace(recipe._rough(), like=None)
        return recipe

    def _rough(self) -> Likelihood:
        """Return the recipe that stops at the few digits that held-out scores need."""
        return replace(self, iter_max=min(self.iter_max, _ROUGH_ITER_MAX), rel_tol=_ROUGH_REL_TOL)

    def as_candidate(self, study: Study, shared_transform: Callable[[], Rule]) -> Candidate:
        """Prepare it for `autofit`, whose folds use rough fits from few starts."""
        final = replace(self, type=self._simplest_type(study), imputes=True)
        spec = final.spec(study)
        settings: dict[str, Any] = {"type": final.type}
        for name in SPEC_OPTIONS:
            if name != "ncov":  # the covariance form implies it
                settings[name] = getattr(spec, name)

        like = shared_transform() if spec.transform else None
        rough = replace(final._rough(), starts=self._starts_in_folds(spec), like=like)
        is_supervised = final.type == "labelled"
        return Candidate(
            final=final,
            rough=rough,
            settings=settings,
            takes_fixed_raters=True,
            is_supervised=is_supervised,
            is_discriminative=is_supervised and not has_density(spec),
        )

    def _starts_in_folds(self, spec: Spec) -> int | None:
        """Return the number of starts in each fold of `autofit`, or None for the usual number.

        A poor local maximum only costs a candidate its weight, so one start is usually enough.
        """
        if self.starts:
            return self.starts
        if spec.mechanism and MECHANISMS[spec.mechanism].is_nonignorable:
            return None if has_density(spec) else 2
        return 1

    def _simplest_type(self, study: Study) -> str:
        """Return a simpler type if there are no missing labels to model, or no unlabelled rows."""
        labels = study.labels
        can_have_mechanism = not labels.has_votes and labels.missing.any()
        fit_type = self.type
        if fit_type == "full" and not self.mechanism and not can_have_mechanism:
            fit_type = "ign"
        if fit_type == "com" or (fit_type == "ign" and not labels.unlabelled.any()):
            fit_type = "labelled"
        return fit_type


def _needs_raters(study: Study) -> bool:
    """Whether the study has votes from raters whose accuracies have yet to be estimated."""
    return study.labels.has_votes and study.labels.evidence is None


def _is_logistic(family_name: str | None) -> bool:
    """Whether this names a family without a density. An invalid name is refused later."""
    family = FAMILIES.get(family_name or "gaussian")
    return family is not None and not family.has_density


def _with_proportions(rule: Rule, spec: Spec, study: Study) -> Rule:
    """Add class proportions to a rule without a density, which has none of its own.

    They are the mean posterior probabilities of the rows: π_k = Σ_j w_j τ_k(y_j) / Σ_j w_j.
    """
    if rule.has_density:
        return rule
    _, tau, _ = posterior(rule.scores(study.features.rows))  # (g, n)
    blocks = {block.name: block.values for block in rule.blocks()}
    blocks["pi"] = tau @ study.counts / study.counts.sum()
    return rule_from(spec, blocks)
