"""Fitting the first paper's three estimators."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Rule
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.density_path import choose_density_weight
from gmmsslm._estimators.fit_checks import (
    check_ending,
    check_features,
    check_labels,
    ending_of,
    needs_full_rank,
    warn_of_unseen_cells,
)
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._estimators.starting import align_start, starting_rule
from gmmsslm._families.shared.whitening import has_missing_values
from gmmsslm._families.table import FAMILIES, has_density, rule_from
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control, Estimates, estimate
from gmmsslm._fitting.votes import estimate_with_votes
from gmmsslm._inference.model_checks import warn_of_misfit
from gmmsslm._inputs.arguments import choice, listing, seed_of
from gmmsslm._inputs.options import SPEC_OPTIONS, TYPES, default_mechanism, read_control, read_spec
from gmmsslm._inputs.reading import read_study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import naming_degenerate_columns, require_full_rank
from gmmsslm._labels.table import MECHANISMS, POSITIVE_UNLABELLED_MECHANISM
from gmmsslm._results.fitted import Fitted, names_of
from gmmsslm._results.paralist import read_parameters, read_xi
from gmmsslm._results.parameters import (
    Parameters,
    total_count,
)
from gmmsslm._results.recipe import EVERY_PART, Candidate, Recipe, arguments_of, has_every_class
from gmmsslm._types import Seed
from gmmsslm._warnings import FitError, warn


def gmmsslm(
    dat: Any,
    zm: Any = None,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    paralist: Any = None,
    xi: Any = None,
    type: str = "full",
    iter_max: int = 500,
    *,
    rel_tol: float = 1e-9,
    ncov: int | None = None,
    covariance: str | None = None,
    shrinkage: float = 0.0,
    transform: str | None = None,
    family: str | None = None,
    mechanism: str | None = None,
    starts: int | None = None,
    prior: float | None = None,
    density_weight: float | str = 1.0,
    rng: Seed = 0,
    **about_rows: Any,
) -> Fit:
    """Fit a Gaussian mixture classifier to partly labelled rows by maximum likelihood.

    The full likelihood says that a label is missing with probability
    q = 1 / (1 + exp(−ξ₀ − ξ₁t)), where t is the row's log entropy or, for two classes with a
    common covariance, its squared discriminant.

    Parameters
    ----------
    dat, zm
        The features and their labels, as in `study`; or a study alone.
    pi, mu, sigma, paralist : optional
        A start, which means one run from there. The shape of ``sigma`` selects ``ncov``, and a
        column with two values is then numeric, as in R.
    xi : array, optional
        A start for ξ. Without one, or if it is worse than no mechanism, a logistic regression
        gives one.
    type : {"full", "ign", "com"}
        Model the mechanism, ignore it, or fit completely labelled rows.
    iter_max : int
        The most Newton steps of one run.
    rel_tol : float
        A run ends when a Newton step would gain less than this per row.
    ncov : {1, 2}, optional
        1 for a common covariance; 2, the default, for one per class.
    covariance : str, optional
        In place of ``ncov``, one of mclust's 14 forms, from "EII" to "VVV". The letters say whether
        the classes' volume, shape and orientation are equal, varying or those of the identity.
    shrinkage : float in [0, 1]
        Pulls covariances towards their diagonals, so that a fit exists with few labels for its
        features.
    transform : {"power"}, optional
        Fit the classes after a Yeo–Johnson power of each feature, which removes skew.
    family : {"gaussian", "t", "skew_t", "logistic"}, optional
        The shape of the classes; Gaussian unless a start says otherwise. Each t class has its
        own degrees of freedom ``df``, and ``sigma`` is then its scale matrix. "skew_t" adds
        slants ``alpha``. "logistic" has no density, only a rule: linear at ``ncov=1`` and
        quadratic at 2.
    mechanism : str, optional
        Why labels are missing, for a full fit. The default is R's rule, as above. "entropy",
        "margin" and "constant" make t log entropy, the squared discriminant or nothing. "class"
        gives each class its own ξ₀, and "class+entropy" has t too. "mixed" loses a share of labels
        at random and the rest by entropy. "agreement" says P(label k) = s·τ_k^R.
    starts : int, optional
        How many starts to run from. By default three (two for "ign"), and eight if those
        disagree or a class has few labels, unless the data are wide. They never vary by run.
    prior : float, optional
        Pseudo-observations per class, each spread like the whole data. They keep covariances
        proper when a class has few labels. For "logistic" it is the ridge, by default 1.
    density_weight : float in (0, 1], or "cv"
        The weight on the claim that the features are a Gaussian mixture. Lower it when the
        unlabelled rows mislead. "cv" chooses it by how well held-out labels, and which are missing,
        are predicted, and keeps the scores in ``density_path``.
    rng : seed or Generator
        Draws the folds of ``density_weight="cv"``; nothing else is random.
    **about_rows
        The keywords of `study`: ``weights``, ``sampling_weights``, ``groups``, ``late``,
        ``covariates``, ``votes``, ``unseen``, ``classes`` and ``na_values``. If a class has no
        labelled row, the default mechanism is "class".

    Returns
    -------
    Fit

    Warns
    -----
    ModelWarning
        If the model does not suit the data. The estimate is still the one that was asked for.

    See Also
    --------
    autofit, summary, missingness_test, select

    References
    ----------
    Ahfock and McLachlan (2020), An apparent paradox, Statistics and Computing 30.

    Lyu (2023), Analysis of estimating the Bayes rule for Gaussian mixture models with a specified
    missing-data mechanism, arXiv:2210.13785.

    Examples
    --------
    >>> truth = {"pi": [0.5, 0.5], "mu": [[0, 2]], "sigma": [1, 2]}
    >>> rows = gm.rmix(500, **truth, rng=1)
    >>> hidden = gm.rlabel(rows.Y, **truth, xi=[3, 4], rng=2)
    >>> fit = gm.gmmsslm(rows.Y, np.where(hidden, np.nan, rows.clust))
    >>> fit.convergence, fit.link, fit.mu.round().astype(int).tolist()
    (0, 'log entropy', [[0, 2]])
    """
    choice("type", type, TYPES)
    study, start = read_study(dat, zm, about_rows), None
    if any(given is not None for given in (pi, mu, sigma, paralist)):
        if starts not in (None, 1):
            raise ValueError("Given parameters mean one run. Leave out starts, or the parameters.")
        start = read_parameters(pi, mu, sigma, paralist, None, mechanism)
        if ncov not in (None, start.ncov):
            raise ValueError(f"ncov={ncov!r}, but the shape of sigma means ncov={start.ncov}.")
        study, start = align_start(study, start)
        covariance, family = covariance or start.covariance, family or start.family
        transform = transform or start.spec.transform
        if type == "full" and start.spec.mechanism != default_mechanism(start.spec, start.g):
            mechanism = start.spec.mechanism

    model = (type, ncov, covariance, shrinkage, transform, family, mechanism, prior, density_weight)
    recipe = Likelihood(*model, starts, iter_max, rel_tol, seed_of(rng), start=start, xi=xi)
    recipe.check_parts(study)
    fit = recipe.fit(study)
    warn_of_misfit(fit)
    return fit


@dataclass(frozen=True)
class Likelihood(Recipe):
    """`gmmsslm`'s options as they were given. The type "labelled" fits the labelled rows alone."""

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
    # These steer one fit, and its result does not keep them.
    df: float | None = field(default=None, repr=False)
    start: Parameters | None = field(default=None, repr=False)
    xi: Any = field(default=None, repr=False)
    like: Any = field(default=None, repr=False)  # a rule whose transform is kept
    needs_true_classes: bool = field(default=False, repr=False)  # as the method "com" does

    @property
    def name(self) -> str:
        return self.type

    def check_parts(self, study: Study) -> None:
        if study.labels.votes is not None and (
            self.mechanism or study.covariates or study.labels.late is not None
        ):
            raise ValueError(
                "With votes, the raters' model takes the place of a mechanism. Leave out mechanism "
                "and covariates, and put late labels in zm."
            )
        hides = self._type_for(study) == "full" and MECHANISMS.get(self._mechanism_for(study))
        if study.labels.hidden_class is not None and not (hides and hides.is_nonignorable):
            raise ValueError(
                f"No label in zm is {study.labels.hidden_class!r}, so labels are missing "
                f"by class. Only type='full' with mechanism={POSITIVE_UNLABELLED_MECHANISM!r}, "
                "the default here, "
                "can be fitted."
            )
        if study.covariates and self.type != "full":
            raise ValueError(
                "covariates enter the chance of a missing label, which "
                f"type={self.type!r} does not model."
            )

    @property
    def uses(self) -> frozenset[str]:
        return EVERY_PART if self.type == "full" else EVERY_PART - {"covariates"}

    def check(self, study: Study) -> None:
        super().check(study)
        spec = self.spec(study)
        check_features(study, spec)
        if needs_full_rank(spec) and not (
            spec.levels or has_missing_values(study.features.rows[None])
        ):
            require_full_rank(study)

    def spec(self, study: Study) -> Spec:
        options = {name: getattr(self, name) for name in SPEC_OPTIONS}
        options["mechanism"] = self._mechanism_for(study)
        spec = read_spec(self._type_for(study), study.g, **options)
        return study.for_spec(spec._replace(df=self.df))

    def _mechanism_for(self, study: Study) -> Any:
        is_by_class = study.labels.hidden_class is not None and self.type == "full"
        return self.mechanism or (POSITIVE_UNLABELLED_MECHANISM if is_by_class else None)

    def _type_for(self, study: Study) -> str:
        return "ign" if study.labels.votes is not None else self.type.replace("labelled", "com")

    def call(self, study: Study, **changes: Any) -> Fit:
        options = arguments_of(self)
        if {"ncov", "covariance", "sigma", "paralist"} & set(changes):
            options |= {"ncov": None, "covariance": None}
        if changes.get("type", self.type) != "full":
            options["mechanism"] = None
            study = study.without_covariates() if "type" in changes else study
        families = (
            FAMILIES.get(x or "gaussian") for x in (self.family, changes.get("family", self.family))
        )
        if len({family is None or family.has_density for family in families}) > 1:
            options["prior"] = None  # it is a ridge for the one, and pseudo-rows for the other
        return gmmsslm(study, **(options | changes))

    def starting_at(self, model: Any, rough: bool = False) -> "Likelihood":
        start = model._changed(_xi=model.estimated_xi)
        recipe = replace(self, start=start, density_weight=model.spec.density_weight)
        return replace(recipe._rough(), like=None) if rough else recipe

    def _rough(self) -> "Likelihood":
        # A run that is still rising by then has an infinite ξ, and predicts much the same.
        return replace(self, iter_max=min(self.iter_max, 30), rel_tol=1e-3)

    def as_candidate(self, study: Study, shared_transform: Callable[[], Rule]) -> Candidate:
        final = replace(self, type=self._simplest_type(study))
        spec = final.spec(study)
        settings = {"type": final.type} | {name: getattr(spec, name) for name in SPEC_OPTIONS[1:]}

        # A poor maximum only costs a candidate its weight, so few starts will do.
        starts: int | None = self.starts or 1
        if not self.starts and spec.mechanism and MECHANISMS[spec.mechanism].is_nonignorable:
            starts = None if has_density(spec) else 2
        like = shared_transform() if spec.transform else None
        rough = replace(final._rough(), starts=starts, like=like)
        return Candidate(final, rough, settings, takes_fixed_raters=True)

    def _simplest_type(self, study: Study) -> str:
        """Without missing labels to model, or unlabelled rows to use, the type is simpler."""
        labels, type = study.labels, self.type
        if type == "full" and not self.mechanism and (labels.has_votes or not labels.missing.any()):
            type = "ign"
        if type == "com" or (type == "ign" and not labels.unlabelled.any()):
            type = "labelled"
        return type

    def fit(self, study: Study) -> Fit:
        if self.type == "labelled" and study.labels.unlabelled.any():
            study = study.take(~study.labels.unlabelled)
        spec, path = self.spec(study), None
        check_features(study, spec)
        check_labels(study, self._type_for(study), has_start=self.start is not None)
        warn_of_unseen_cells(study, spec)
        if self.density_weight == "cv":
            weight, path = choose_density_weight(self, study)
            spec = spec._replace(density_weight=weight)

        raters, control = None, self._control
        with naming_degenerate_columns(study):
            if study.labels.votes is None or study.labels.evidence is not None:
                found = estimate(study.sample(), spec, control, *self._start_for(study, spec))
            else:
                rule = self._start_for(study, spec)[0]
                votes = study.labels.votes.matrix
                found, raters = estimate_with_votes(study.sample(), votes, spec, control, rule)
        check_ending(ending_of(found, 0, study, spec), study, spec)
        return self._result(study, spec, found, 0, raters, path)

    def refit(self, part: Study) -> Fitted:
        if self.type == "full" and not part.labels.missing.any():  # then no mechanism adds anything
            ignoring = replace(self, type="ign", mechanism=None, xi=None)
            return ignoring.refit(part.without_covariates())
        if self.start is not None:
            return self.fit(part)
        try:
            return super().refit(part)
        except FitError:
            sizes = np.bincount(part.labels.codes + 1, minlength=part.g + 1)[1:]
            is_scarce = (sizes > 0) & (sizes <= part.features.p)
            if part.labels.votes or not is_scarce.any() or (sizes > part.features.p).sum() < 2:
                raise
        names = listing(part.labels.classes[is_scarce])
        warn(
            f"Some resamples have too few labels of the class {names} for the method "
            f"{self.name!r}, and are fitted without it. prior=1 would keep it."
        )
        return self.refit(part.take(~np.append(is_scarce, False)[part.labels.codes]))

    def fit_batch(self, study: Study, counts: Array) -> Sequence[Fit | None]:
        fits: list[Fit | None] = [None] * len(counts)
        needs_raters = study.labels.votes is not None and study.labels.evidence is None
        if (
            needs_raters
            or self.density_weight == "cv"
            or np.count_nonzero(counts) < counts.size / 8
        ):
            return fits
        if self.type == "labelled":
            study, counts = (
                study.take(~study.labels.unlabelled),
                counts[:, ~study.labels.unlabelled],
            )
        is_regular = has_every_class(study, counts) if self.start is None else counts.any(1)
        if self._type_for(study) == "full":
            is_regular &= counts[:, study.labels.missing].any(1) & counts[
                :, study.labels.asked & ~study.labels.missing
            ].any(1)
        if not len(chosen := np.flatnonzero(is_regular)):
            return fits

        spec = self.spec(study)
        with suppress(np.linalg.LinAlgError, FitError):  # each alone then names its own cause
            check_features(study, spec)
            samples = study.sample(counts[chosen])
            start = self._start_for(study, spec)
            found = estimate(samples, spec, self._control, *start, with_loglik=False)
            for i in np.flatnonzero(found.status != Status.COLLAPSED):
                own = study.with_weights(counts[chosen[i]])
                fits[chosen[i]] = self._result(own, spec, found, i)
        return fits

    @property
    def _control(self) -> Control:
        return read_control(self.starts, self.iter_max, self.rel_tol)

    def _start_for(self, study: Study, spec: Spec) -> tuple[Rule | None, Array | None, Any]:
        """`estimate`'s last three arguments."""
        start, xi = self.start, read_xi(self.xi, spec, study.labels.classes)
        if start is None:
            return None, xi, self.like if spec.transform else None
        if xi is None and start.spec.covariates == spec.covariates:
            xi = start.xi
        return starting_rule(start, spec).select(None), xi, None

    def _result(
        self,
        study: Study,
        spec: Spec,
        found: Estimates,
        i: Any,
        raters: Any = None,
        path: Any = None,
    ) -> Fit:
        """Sample i of the estimates. Types other than "full" only echo ``xi``, as R does."""
        type, counts, units = self._type_for(study), study.counts, study.units
        rule = found.rule.select(i)
        return Fit(
            spec,
            rule if self.like else _with_proportions(rule, spec, study),  # a trial needs none
            read_xi(self.xi, spec, study.labels.classes) if found.xi is None else found.xi[i],
            **names_of(study),
            recipe=replace(self, type=type, start=None, xi=None, like=None),
            study=study,
            covariates=study.covariates.described,
            type=type,
            loglik=float(found.loglik[i]),
            iteration=int(found.iterations[i]),
            starts=int(found.starts[i]),
            collapsed=int(found.collapsed[i]),
            n=total_count(counts),
            n_unlabelled=total_count(counts[study.labels.unlabelled]),
            n_late=0 if study.labels.late is None else total_count(counts[study.labels.late]),
            n_unseen=total_count(counts[~study.labels.asked]),
            n_blank=total_count(counts[np.nonzero(np.isnan(study.features.rows))[1]]),
            n_units=None if units is None else int(np.count_nonzero(np.bincount(units, counts))),
            density_path=path,
            raters=raters,
            panel=None if raters is None else study.labels.require_votes().panel,
            status=ending_of(found, i, study, spec),
            objective_value=float(found.objective_value[i]),
            control=self._control,
        )


def _with_proportions(rule: Rule, spec: Spec, data: Study) -> Rule:
    """A rule without a density implies proportions only through the rows: their mean posterior."""
    if rule.has_density:
        return rule
    pi = posterior(rule.scores(data.features.rows))[1] @ data.counts / data.counts.sum()
    return rule_from(spec, {block.name: block.values for block in rule.blocks()} | {"pi": pi})
