"""``autofit``: try a few models on held-out rows, and average them."""

from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.autofit.average import AutoFit
from gmmsslm._estimators.autofit.candidate_fits import (
    CandidateFit,
    fit_candidate,
    is_nonignorable_mechanism,
)
from gmmsslm._estimators.autofit.candidates import default_candidates, read_candidates
from gmmsslm._estimators.autofit.recalibration import fit_recalibration
from gmmsslm._estimators.autofit.stacking import Weighting, stack
from gmmsslm._estimators.fit_checks import require_two_classes
from gmmsslm._families.table import shared_transform
from gmmsslm._fitting.search import Control
from gmmsslm._fitting.votes import estimate_with_votes, training_evidence
from gmmsslm._inputs.arguments import seed_of, whole
from gmmsslm._inputs.options import SPEC_OPTIONS
from gmmsslm._inputs.reading import read_study
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import naming_degenerate_columns
from gmmsslm._labels.raters import Raters
from gmmsslm._resampling.folds import FOLDS, make_folds, read_folds
from gmmsslm._resampling.row_keys import row_keys
from gmmsslm._resampling.runner import run
from gmmsslm._results.derived import Derived, Lazy
from gmmsslm._results.fitted import Fitted, names_of
from gmmsslm._results.parameters import total_count
from gmmsslm._results.recipe import (
    EVERY_PART,
    Attempt,
    Candidate,
    Recipe,
    arguments_of,
    attempt_fit,
)
from gmmsslm._types import Seed
from gmmsslm._warnings import FitError, warn

# The weights are well settled by this many rows; only the final fits use more.
_MOST_TRIAL_ROWS = 20_000


def autofit(
    dat: Any,
    zm: Any = None,
    *,
    candidates: Any = None,
    folds: Any = FOLDS,
    rng: Seed = None,
    n_jobs: int = 1,
    progress: bool = False,
    **about_rows: Any,
) -> AutoFit:
    """Fit a few models, score them on held-out rows, and return their weighted average.

    This is the call to use when you do not know whether the unlabelled rows will help. It uses only
    what you have: the features, the labels, and which labels are missing.

    Parameters
    ----------
    dat, zm
        The features and their labels, as in `study`; or a study alone. A column that is constant in
        the labelled rows is left out, with a warning.
    candidates : list or dict, optional
        In a list or by name: dicts of `gmmsslm`'s options, names of `cross_validate`'s methods,
        results, scikit-learn classifiers, or functions ``f(dat, zm)``. In a dict ``prior`` is 1
        unless given, and ``type="labelled"`` fits the labelled rows alone. By default up to 13,
        less those that cannot apply to these data.
    folds : int, a scikit-learn splitter, or each row's fold
        A group stays in one fold.
    rng : seed or Generator, optional
        Draws other folds. They never depend on the order of the rows or columns.
    n_jobs : int
        How many processes share the candidates.
    progress : bool
        Show a progress bar.
    **about_rows
        The keywords of `study`, but for ``covariates``. ``late`` classes, as from an audit, also
        mend the average for any bias that they show in the labels.

    Returns
    -------
    AutoFit
        ``table`` has the candidates and their weights. `assess` estimates its error.

    See Also
    --------
    assess, predict, gmmsslm

    References
    ----------
    Breiman (1996), Stacked regressions, Machine Learning 24.

    Examples
    --------
    >>> nodules = gm.datasets.load_lung_nodules()
    >>> auto = gm.autofit(nodules.dat, nodules.zm, groups=nodules.groups)
    >>> len(auto.table), len(gm.predict(auto))
    (10, 639)
    """
    study = read_study(dat, zm, about_rows)
    seed = 0 if rng is None else seed_of(rng)
    if isinstance(folds, Real):
        study, count = study.with_folds(None), whole("folds", folds, 2)
    else:
        study, count = study.with_folds(read_folds(folds, study)), FOLDS
        if len(study.design.folds) > 1:  # type: ignore[arg-type]
            raise ValueError("autofit holds each row out once, and folds has several repeats.")
    listed = None if candidates is None else read_candidates(candidates, study)
    recipe = Stack(listed, count, seed, n_jobs, progress)
    recipe.check_parts(study)
    return recipe.fit(study)


@dataclass(frozen=True)
class Stack(Recipe):
    candidates: dict[str, Recipe] | None = None
    folds: int = FOLDS  # unless the study has its own
    rng: int = 0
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
        return self == Stack()

    def call(self, study: Study, **changes: Any) -> AutoFit:
        own = {} if study.design.folds is None else {"folds": study.design.folds[0]}
        return autofit(study, **(arguments_of(self) | own | changes))

    def fit(self, study: Study) -> AutoFit:
        require_two_classes(study)
        whole = _without_constant_columns(study)
        # Beside votes there is no mechanism, and a late class is a label like any other.
        study = (
            whole
            if study.labels.votes is None
            else replace(whole, labels=replace(whole.labels, late=None))
        )
        folds = (
            make_folds(study, self.folds, 1, self.rng)
            if study.design.folds is None
            else study.design.folds
        )
        tried, chosen = _trial_rows(study.with_folds(None), whole.labels.verified)
        with naming_degenerate_columns(study):
            powers = cache(lambda: shared_transform(tried.sample(), tried.features.level_counts))
            recipes = self.candidates or default_candidates(study)
            listed = {name: x.as_candidate(study, powers) for name, x in recipes.items()}
            tried, targets, raters = _with_verdicts(tried)
        table = pd.DataFrame([x.settings for x in listed.values()], list(listed))
        table = table.reindex(columns=["type", *SPEC_OPTIONS[1:]]).rename_axis("candidate")
        jobs = [(x, tried, folds[:, chosen]) for x in listed.values()]
        trials = dict(
            zip(listed, run(fit_candidate, jobs, self.n_jobs, self.progress), strict=True)
        )

        members, weights, found = _weigh_and_fit(listed, trials, study, tried, targets, raters)
        chances = np.full(study.n, np.nan)
        chances[chosen] = np.where(tried.labels.codes >= 0, (found.tau * targets).sum(0), np.nan)
        recalibration = None
        if whole.labels.verified.any():
            rows = whole.take(chosen).with_weights(tried.design.weights)
            recalibration = fit_recalibration(rows, found.tau, found.tau_left)
        return AutoFit(
            **names_of(study),
            recipe=replace(self, n_jobs=1, progress=False),
            study=whole,
            recalibration=recalibration,
            derived=Derived(label_probabilities=Lazy(chances)),
            table=_with_results(table, trials, found, weights),
            n=total_count(study.counts),
            n_unlabelled=total_count(study.counts[study.labels.unlabelled]),
            members=tuple(members[name] for name in weights.index),
            weights=weights.to_numpy(),
        )


def _without_constant_columns(study: Study) -> Study:
    """No label can be learnt from those. All stay if that would leave none."""
    rows = study.features.rows[:, ~study.labels.unlabelled]
    constant = np.flatnonzero(~(np.fmax.reduce(rows, 1) > np.fmin.reduce(rows, 1)))
    if len(constant) in (0, len(rows)):
        return study
    warn(
        "These columns do not vary among the labelled training rows, and are left out: "
        f"{study.features.names(constant)}."
    )
    return study.without_columns(constant.tolist())


def _weigh_and_fit(
    listed: dict[str, Candidate],
    trials: dict[str, CandidateFit],
    study: Study,
    tried: Study,
    targets: Array,
    raters: Raters | None,
) -> tuple[dict[str, Fitted], pd.Series, Weighting]:
    """The members and their weights. If a final fit fails, the others are weighed again."""
    usable = {name: trial for name, trial in trials.items() if trial.model is not None}
    if not usable:
        first = next(iter(trials))
        raise FitError(f"No candidate could be fitted. The first, {first}: {trials[first].message}")
    is_nonignorable = np.array(
        [is_nonignorable_mechanism(listed[name].settings.get("mechanism")) for name in usable]
    )
    found = stack(list(usable.values()), is_nonignorable, targets, tried)
    weights = pd.Series(found.weights, list(usable)).sort_values(ascending=False, kind="stable")
    weights = weights[weights > 0] / weights.sum()

    members = {}
    for name in weights.index:
        final = _final_fit(
            listed[name].final.starting_at(usable[name].model),
            study,
            raters if listed[name].takes_fixed_raters else None,
        )
        if final.model is None:
            trials[name] = CandidateFit(message=str(final.failure))
            return _weigh_and_fit(listed, trials, study, tried, targets, raters)
        members[name] = final.model  # if unconverged, it has earned its weight as it is
    return members, weights, found


def _final_fit(recipe: Recipe, study: Study, raters: Raters | None) -> Attempt:
    """With votes, the members share the raters under which they were tried."""
    study = study.with_folds(None)
    if raters is None or study.labels.votes is None:
        return attempt_fit(recipe, study)
    labels = study.labels.with_evidence(raters.evidence(study.labels.votes.matrix))
    final: Any = attempt_fit(recipe, replace(study, labels=labels))
    if final.model is None:
        return final
    own = replace(final.model.study, labels=final.model.study.labels.with_evidence(None))
    panel = study.labels.votes.panel
    return final._replace(model=replace(final.model, study=own, raters=raters, panel=panel))


def _with_results(
    table: pd.DataFrame, trials: dict[str, CandidateFit], found: Weighting, weights: pd.Series
) -> pd.DataFrame:
    usable = [name for name, trial in trials.items() if trial.model is not None]
    table = table.assign(
        score=pd.Series(found.observed_data_scores, usable),
        label_score=pd.Series(found.label_scores, usable),
        gap_z=pd.Series(found.gap_z, usable),
        behind_z=pd.Series(found.behind_z, usable),
        weight=weights.reindex(table.index, fill_value=0.0),
    )
    for name in ("failed", "unconverged", "message"):
        table[name] = [getattr(trial, name) for trial in trials.values()]
    return table.loc[[*weights.index, *table.index.difference(weights.index, sort=False)]]


def _trial_rows(data: Study, verified: Array) -> tuple[Study, Array]:
    """All rows, or an even thinning of each class and of the gaps, weighted back up."""
    if data.features.n <= _MOST_TRIAL_ROWS:
        return data, np.arange(data.features.n)
    order = row_keys(data, data.labels.codes).argsort()
    codes = np.where(verified, -2, data.labels.codes)[order]  # late classes are too few to thin
    counts, chosen = data.counts.copy(), []
    for code in np.unique(codes):
        members = order[codes == code]
        step = int(np.clip(len(members) // 1000, 1, -(-len(order) // _MOST_TRIAL_ROWS)))
        chosen.append(members[::step])
        counts[members[::step]] *= counts[members].sum() / (counts[members[::step]].sum() or 1)
    rows = np.concatenate(chosen)
    return data.with_weights(counts).take(rows), rows


def _with_verdicts(study: Study) -> tuple[Study, Array, Raters | None]:
    """The study with any votes' evidence, what is known of each row's class (g, n), and raters."""
    if study.labels.votes is None:
        return study, study.labels.targets, None
    # One plain fit weighs the raters. The verdict then leaves out the features, which are on trial.
    spec = study.for_spec(Spec(covariance="EEE", prior=1.0, shrinkage=0.1, transform="power"))
    sample, votes = study.sample(), study.labels.votes.matrix
    found, raters = estimate_with_votes(sample, votes, spec, Control(iter_max=60, rel_tol=1e-4))
    evidence = training_evidence(sample, votes, raters, found.rule.scores(sample.rows)[:, 0])
    verdict = posterior(np.log(found.rule.pi.T) + evidence)[1] * ~study.labels.unlabelled
    targets = np.where(study.labels.codes >= 0, study.labels.targets, verdict)
    return replace(study, labels=study.labels.with_evidence(evidence)), targets, raters
