"""``autofit``: cross-validate a few models, and return their weighted average."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Rule
from gmmsslm._estimators.autofit.average import AutoFit, unlabelled_column
from gmmsslm._estimators.autofit.candidate_fits import CandidateFit, NoFit, fit_candidate
from gmmsslm._estimators.autofit.candidates import (
    default_candidates,
    read_candidates,
    refuse_contradiction,
)
from gmmsslm._estimators.autofit.recalibration import Recalibration, fit_recalibration
from gmmsslm._estimators.autofit.selection_bias import LabelSelection, measure_selection
from gmmsslm._estimators.autofit.stacking import Weighting, stack
from gmmsslm._estimators.autofit.tuning_set import TuningSet, tuning_set
from gmmsslm._estimators.fit_checks import require_two_classes
from gmmsslm._estimators.named import Methods
from gmmsslm._families.table import shared_transform
from gmmsslm._inputs.arguments import choice, seed_of, whole_number
from gmmsslm._inputs.input_warnings import warn_of_exclusive_columns
from gmmsslm._inputs.options import SPEC_OPTIONS
from gmmsslm._inputs.reading import Data, StudyOptions, read_study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import naming_degenerate_columns
from gmmsslm._labels.raters import Raters
from gmmsslm._resampling.folds import FOLDS, make_folds, read_folds
from gmmsslm._resampling.runner import run
from gmmsslm._results.derived import Derived, Lazy
from gmmsslm._results.fitted import Fitted, names_of, require_likelihood_fit, training_data
from gmmsslm._results.parameters import total_count
from gmmsslm._results.recipe import EVERY_PART, Candidate, Recipe, arguments_of, attempt_fit
from gmmsslm._types import Assumption, Folds, LabelColumn, Seed, Unpack
from gmmsslm._warnings import FitError, warn


def autofit(
    dat: Data,
    zm: LabelColumn | None = None,
    *,
    candidates: Methods | None = None,
    assume: Assumption | None = None,
    folds: Folds = FOLDS,
    rng: Seed = None,
    n_jobs: int = 1,
    progress: bool = False,
    **about_rows: Unpack[StudyOptions],
) -> AutoFit:
    """Fit several classifiers, and average them with weights from cross-validation.

    Use this function when you want good predictions, and do not know whether the unlabelled rows
    will help. It tries about ten models, which are called candidates. Some candidates use only the
    labelled rows. Others also use the unlabelled rows, or model why labels are missing.

    The prediction is a weighted mean of the candidates' class probabilities. The weights come from
    stacking (Breiman 1996). They are chosen so that the mean predicts held-out rows well: both the
    rows' labels, and which of those labels are missing.

    Parameters
    ----------
    dat : DataFrame, array or Study
        The features, as in `study`, or a study. A column that is constant among the labelled rows
        is left out, with a warning.
    zm : labels or str, optional
        The labels, or the name of their column, as in `study`. Leave it out if ``dat`` is a study.
    candidates : list or dict, optional
        The models to try, as a list or as a dict that names them. The Notes list the default
        candidates. Each candidate is one of these:

        - the name of a method, such as "LDA" or "full, power";
        - a dict of options of `gmmsslm`, in which ``type="labelled"`` fits the labelled rows alone;
        - a fitted model, which is refitted with its own options;
        - a scikit-learn classifier, or a function ``f(dat, zm)``, as in `cross_validate`.

        If you give a model of `gmmsslm` by a name or a dict, its ``prior`` is 1 by default. A
        classifier that gives no probabilities is left out of the average.
    assume : {"MAR", "MCAR"}, optional
        What you know about why labels are missing. By default nothing is assumed.

        - "MAR" (missing at random): whether a label is missing may depend on the features. Given
          the features, it does not depend on the class. No candidate may have a class-dependent
          mechanism. If the features noticeably predict which rows are labelled, the weight goes to
          logistic regression.
        - "MCAR" (missing completely at random): every label has the same probability of being
          missing. No mechanism is fitted, and the weights come from the labels alone.
    folds : int, splitter or array, default 5
        The number of folds, a scikit-learn splitter, or each row's fold. The rows of a group stay
        in one fold.
    rng : int or Generator, optional
        A seed for drawing other folds than the default ones. The folds never depend on the order of
        the rows or columns.
    n_jobs : int, default 1
        The number of processes that share the candidates.
    progress : bool, default False
        Whether to show a progress bar.
    **about_rows
        The keywords of `study`, except ``covariates``. If ``late`` gives verified classes, the
        average is also recalibrated, to correct any bias in the labels. There is a warning if the
        verified class contradicts the original label in every labelled row of ``late``. Those rows
        are then taken as a list of corrections, and not as a random sample.

    Returns
    -------
    AutoFit
        The average. Its ``table`` lists the candidates and their weights. A candidate that could
        not be fitted stays in the table, with the cause.

    See Also
    --------
    assess : Estimate the error rate of the result.
    predict : Classify rows with the result.
    gmmsslm : Fit one model, with standard errors.

    Notes
    -----
    **The default candidates.** In a name, "power" means the Yeo–Johnson transform of the features.
    All logistic candidates also have that transform.

    - "LDA", "QDA", "shrunk QDA, power" and "quadratic logistic" are fitted to the labelled rows
      alone.
    - "full", "full, common" and "full, power" are the full model of `gmmsslm`. "full, common" has a
      covariance that is common to all classes.
    - "agreement, quadratic", "by class, linear" and "by class, quadratic" are logistic regressions
      with the mechanism "agreement" or "class".

    The list is adapted to the data:

    - If no label is missing, or if there are votes, "linear logistic" and "QDA, power" replace the
      candidates that have a mechanism.
    - With 11 features or more, or with very few labels, "shrunk LDA", "diagonal, power" and "linear
      logistic" are added.
    - If the features predict which rows are labelled, "linear logistic" is added.
    - A classifier is too flexible for a mechanism if it has more than 150 coefficients and the data
      have fewer than 10 rows per coefficient. It could then fit any pattern of missing labels. If a
      quadratic classifier would be too flexible, "agreement, linear" replaces "agreement,
      quadratic" and "by class, quadratic". If even a linear classifier would be too flexible, the
      only candidate with a mechanism is "by class, linear".
    - A candidate that would be too slow for the number of features is left out.
    - If a class has no labelled row, only the three full models are tried.

    Unlike a logistic fit of `gmmsslm`, a logistic candidate also uses the rows that have missing
    feature values. Each missing value is predicted by a linear regression on the row's other
    numeric features.

    **When the features decide which rows are labelled.** For example, a lender learns the outcome
    only of the applicants above a cut-off. Logistic regression on the labelled rows is then
    unbiased, but LDA, QDA and the models of the missing labels are not. So `autofit` measures how
    well a logistic regression on the features predicts which rows are labelled. If that regression
    predicts well, and the candidates' mechanisms do not predict clearly better, the weight goes to
    the logistic candidates. If that regression predicts moderately well, half of the weight goes to
    the candidates that use only the labelled rows. The printout says when this happens.

    The observed data cannot always distinguish such selection from missingness that depends on the
    class. If you know which of the two applies, use ``assume`` or ``candidates``.

    **The scores.** The held-out scores in ``table`` are slightly optimistic, so use `assess` for an
    error rate. `AutoFit` gives the formula of the scores. They cannot be compared with the Brier
    scores of `compare_mechanisms`, which have another scale. With more than 20,000 rows, the
    weights come from a subsample.

    References
    ----------
    Breiman (1996), Stacked regressions, Machine Learning 24.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> auto = gm.autofit(nodules.dat, nodules.zm, groups=nodules.groups)
    >>> len(auto.table), len(gm.predict(auto))
    (10, 639)

    Ten candidates were tried, and their average classifies the 639 unlabelled nodules.
    """
    study = read_study(dat, zm, about_rows)
    if assume is not None:
        choice("assume", assume, ("MAR", "MCAR"))
    if isinstance(folds, Real):
        n_folds = whole_number("folds", folds, 2)
        study = study.with_folds(None)
    else:
        n_folds = FOLDS
        assigned = read_folds(folds, study)
        if len(assigned) > 1:
            raise ValueError("autofit holds each row out once, but folds has several repeats.")
        study = study.with_folds(assigned)
    recipe = Stack(
        candidates=None if candidates is None else read_candidates(candidates, study),
        assume=assume,
        folds=n_folds,
        rng=0 if rng is None else seed_of(rng),
        n_jobs=n_jobs,
        progress=progress,
    )
    recipe.check_parts(study)
    return recipe.fit(study)


@dataclass(frozen=True)
class Stack(Recipe):
    """The options of `autofit`."""

    candidates: dict[str, Recipe] | None = None  # None stands for the defaults
    folds: int = FOLDS  # used unless the study's design has the user's own folds
    rng: int = 0
    assume: Assumption | None = None
    n_jobs: int = field(default=1, repr=False)
    progress: bool = field(default=False, repr=False)

    @property
    def name(self) -> str:
        return "autofit"

    @property
    def uses(self) -> frozenset[str]:
        return EVERY_PART - {"covariates"}

    @property
    def is_imputation_model(self) -> bool:
        return self.candidates is None

    def check_parts(self, study: Study) -> None:
        super().check_parts(study)
        if self.assume is not None and study.labels.hidden_class is not None:
            raise ValueError(
                f"No label in zm is {study.labels.hidden_class!r}, so whether a label is missing "
                f"depends on the class, which contradicts assume={self.assume!r}. Leave out assume."
            )

    def call(self, study: Study, **changes: Any) -> AutoFit:
        arguments = arguments_of(self)
        if study.design.folds is not None:
            arguments["folds"] = study.design.folds[0]
        return autofit(study, **(arguments | changes))

    def fit(self, study: Study) -> AutoFit:
        """Cross-validate the candidates, weight them, and fit those with weight to all rows."""
        require_two_classes(study)
        study = _without_constant_columns(study)
        training = _as_candidates_see_it(study)
        folds = study.design.folds
        if folds is None:
            folds = make_folds(training, self.folds, rng=self.rng)

        with naming_degenerate_columns(training):
            tuning = tuning_set(training, study.labels.verified)
            tuning_folds = folds[:, tuning.positions]
            powers = cache(partial(_shared_powers, tuning.study))
            selection = self._measure_selection(tuning.study, tuning_folds, powers)
            candidates = self._prepare_candidates(training, selection, powers)
        jobs = [(candidate, tuning.study, tuning_folds) for candidate in candidates.values()]
        results = run(fit_candidate, jobs, self.n_jobs, self.progress)
        fits = dict(zip(candidates, results, strict=True))

        weigh = partial(
            stack,
            targets=tuning.targets,
            study=tuning.study,
            selection=selection,
            assume=self.assume,
        )
        ensemble = _fit_ensemble(candidates, fits, weigh, training, tuning.raters)
        if any(member.levels and member.abilities.has_density for member in ensemble.members):
            warn_of_exclusive_columns(study.features)
        label_probabilities = _label_probabilities(study, tuning, ensemble.weighting)
        return AutoFit(
            **names_of(study),
            recipe=replace(self, n_jobs=1, progress=False),
            study=study,
            derived=Derived(label_probabilities=Lazy(label_probabilities)),
            table=_candidate_table(candidates, ensemble, study.labels.classes),
            n=total_count(study.counts),
            n_unlabelled=total_count(study.counts[study.labels.unlabelled]),
            members=tuple(ensemble.members),
            weights=ensemble.weights.to_numpy(),
            guard=ensemble.weighting.guard,
            recalibration=_recalibration(study, tuning, ensemble.weighting),
        )

    def _measure_selection(
        self, study: Study, folds: Array, powers: Callable[[], Rule]
    ) -> LabelSelection:
        """Find how well the features predict which rows are labelled, unless the user denies it."""
        if self.assume == "MCAR":
            return LabelSelection(p_labelled=np.ones(study.n))
        return measure_selection(study, folds, powers)

    def _prepare_candidates(
        self, study: Study, selection: LabelSelection, powers: Callable[[], Rule]
    ) -> dict[str, Candidate]:
        """Adapt the candidates to the study. Those that transform the features share the powers."""
        recipes = self.candidates or default_candidates(study, self.assume, selection.may_bias)
        candidates = {name: recipe.as_candidate(study, powers) for name, recipe in recipes.items()}
        refuse_contradiction(candidates, self.assume)
        return candidates


@dataclass(frozen=True)
class _Ensemble:
    """The outcome of weighting the candidates."""

    fits: dict[str, CandidateFit | NoFit]  # of every candidate
    weighting: Weighting  # of those that have a CandidateFit, in the same order
    weights: pd.Series  # those above zero, by name, the largest first
    members: list[Fitted]  # the final fits, in the order of the weights


def _without_constant_columns(study: Study) -> Study:
    """Leave out the columns that are constant among the labelled rows, unless all of them are."""
    labelled_rows = study.features.rows[:, ~study.labels.unlabelled]
    varies = np.fmax.reduce(labelled_rows, axis=1) > np.fmin.reduce(labelled_rows, axis=1)
    if varies.all() or not varies.any():
        return study
    constant = np.flatnonzero(~varies)
    warn(
        "These columns do not vary among the labelled training rows, and are left out: "
        f"{study.features.names(constant)}."
    )
    return study.without_columns(constant.tolist())


def _as_candidates_see_it(study: Study) -> Study:
    """With votes there is no mechanism, so a late class is a label like any other."""
    study = study.with_folds(None)
    if not study.labels.has_votes:
        return study
    return replace(study, labels=replace(study.labels, late=None))


def _shared_powers(study: Study) -> Rule:
    """Estimate the Yeo–Johnson powers that all candidates use."""
    return shared_transform(study.sample(), study.features.level_counts)


def _usable(fits: dict[str, CandidateFit | NoFit]) -> dict[str, CandidateFit]:
    """Return the candidates that were fitted."""
    return {name: fit for name, fit in fits.items() if isinstance(fit, CandidateFit)}


def _fit_ensemble(
    candidates: dict[str, Candidate],
    fits: dict[str, CandidateFit | NoFit],
    weigh: Callable[[list[CandidateFit]], Weighting],
    study: Study,
    raters: Raters | None,
) -> _Ensemble:
    """Weight the candidates and make the final fits. If one fails, weight the others again."""
    while usable := _usable(fits):
        weighting = weigh(list(usable.values()))
        weights = pd.Series(weighting.weights, index=list(usable))
        weights = weights.sort_values(ascending=False, kind="stable")
        weights = weights[weights > 0] / weights.sum()

        members = []
        for name in weights.index:
            member = _final_fit(candidates[name], usable[name].model, study, raters)
            if isinstance(member, NoFit):
                fits = fits | {name: member}
                break
            members.append(member)
        if len(members) == len(weights):
            return _Ensemble(fits, weighting, weights, members)

    causes = [f"{name}: {fit.message}" for name, fit in fits.items() if isinstance(fit, NoFit)]
    raise FitError(f"No candidate could be fitted. The first was {causes[0]}")


def _final_fit(
    candidate: Candidate, rough_fit: Fitted, study: Study, raters: Raters | None
) -> Fitted | NoFit:
    """Fit a candidate to all rows, starting from its rough fit.

    A fit that does not converge is kept, since it earned its weight in the same state. With votes,
    the members share the confusion matrices under which they were cross-validated.
    """
    if not candidate.takes_fixed_raters:
        raters = None
    if raters is not None:
        evidence = raters.evidence(study.labels.require_votes().matrix)
        study = replace(study, labels=study.labels.with_evidence(evidence))
    attempt = attempt_fit(candidate.final.starting_at(rough_fit), study)
    if attempt.model is None:
        return NoFit(str(attempt.failure))
    if raters is None:
        return attempt.model

    # Hand the matrices to the member, which from now on computes the evidence for itself.
    fit = require_likelihood_fit(attempt.model, "autofit")
    rows = training_data(fit, "autofit")
    rows = replace(rows, labels=rows.labels.with_evidence(None))
    return replace(fit, study=rows, raters=raters, panel=study.labels.require_votes().panel)


def _label_probabilities(study: Study, tuning: TuningSet, weighting: Weighting) -> Array:
    """Return the average's held-out probability of each row's own label, or NaN, (n,)."""
    of_own_label = (weighting.tau * tuning.targets).sum(axis=0)
    probabilities = np.full(study.n, np.nan)
    probabilities[tuning.positions] = np.where(tuning.study.labels.codes >= 0, of_own_label, np.nan)
    return probabilities


def _recalibration(study: Study, tuning: TuningSet, weighting: Weighting) -> Recalibration | None:
    """Recalibrate the average, if some classes were verified."""
    if not study.labels.verified.any():
        return None
    rows = study.take(tuning.positions).with_weights(tuning.study.design.weights)
    return fit_recalibration(rows, weighting.tau, weighting.tau_given_status)


def _candidate_table(
    candidates: dict[str, Candidate], ensemble: _Ensemble, classes: pd.Index
) -> pd.DataFrame:
    """Return the table that `AutoFit` documents, with the heaviest candidate first."""
    settings = [candidate.settings for candidate in candidates.values()]
    table = pd.DataFrame(settings, index=list(candidates))
    table = table.reindex(columns=["type", *SPEC_OPTIONS[1:]]).rename_axis("candidate")

    usable = _usable(ensemble.fits)
    names = list(usable)
    table["score"] = pd.Series(ensemble.weighting.outcome_scores, index=names)
    table["label_score"] = pd.Series(ensemble.weighting.label_scores, index=names)
    table["gap_z"] = pd.Series(ensemble.weighting.missingness_z, index=names)
    table["behind_z"] = pd.Series(ensemble.weighting.behind_z, index=names)
    table["weight"] = ensemble.weights.reindex(table.index, fill_value=0.0)
    table["failed"] = [usable[name].failed if name in usable else 0 for name in candidates]
    table["unconverged"] = [
        usable[name].unconverged if name in usable else 0 for name in candidates
    ]
    table["message"] = [
        fit.message if isinstance(fit, NoFit) else "" for fit in ensemble.fits.values()
    ]
    for k, name in enumerate(classes):
        proportions = ensemble.weighting.unlabelled_proportions[:, k]
        table[unlabelled_column(name)] = pd.Series(proportions, index=names)

    without_weight = table.index.difference(ensemble.weights.index, sort=False)
    return table.loc[[*ensemble.weights.index, *without_weight]]
