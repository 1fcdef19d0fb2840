"""One block of a learning curve: draw training sets, fit every method, score on the whole set."""

from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import bayes_codes
from gmmsslm._core.sample import Sample
from gmmsslm._estimators.methods import Method
from gmmsslm._fitting.discriminants import METHODS, Solved, fit_lda, fit_nmc
from gmmsslm._fitting.newton import Status
from gmmsslm._inputs.labels import Labels
from gmmsslm._inputs.study import Study
from gmmsslm._resampling.cross_fit import Shared, score_fold
from gmmsslm._warnings import FitError

BATCHED = {
    f"{name}_{method}": (fit, method)
    for name, fit in (("nmc", fit_nmc), ("lda", fit_lda))
    for method in METHODS
}
_MOST_TRIES = 10_000


class Design(NamedTuple):
    """What all blocks share. ``unlabelled`` is ascending."""

    data: Study
    labelled: int
    unlabelled: list[int]
    methods: dict[str, Method]


class Draw(NamedTuple):
    """Row numbers; each size takes the first so many of ``unlabelled``."""

    labelled: Array
    unlabelled: Array
    redrawn: int


class Outcome(NamedTuple):
    """One fit, judged on the whole set. A failed fit has NaN for both measures."""

    error: float = np.nan
    loglik: float = np.nan
    unconverged: bool = False
    failure: ValueError | None = None
    notices: tuple[tuple[str, Any], ...] = ()


# For each method and number of unlabelled rows, the outcome of every draw.
Outcomes = dict[tuple[str, int], list[Outcome]]


def score_block(design: Design, seeds: list[np.random.SeedSequence]) -> tuple[Outcomes, int]:
    """The outcomes of a draw per seed, and how many labelled sets were drawn again."""
    draws = [_draw(design, np.random.default_rng(seed)) for seed in seeds]
    outcomes: Outcomes = {}
    for size in design.unlabelled:
        sample = _as_counts(design.data, draws, size)
        for name, method in design.methods.items():
            if not (isinstance(method, str) and method in BATCHED):
                found = [_score_one(design.data, name, method, draw, size) for draw in draws]
            elif BATCHED[method][1] == "supervised" and size != design.unlabelled[0]:
                found = outcomes[name, design.unlabelled[0]]
            else:
                found = _score_batch(design.data, method, sample)
            outcomes[name, size] = found
    return outcomes, sum(draw.redrawn for draw in draws)


def _draw(design: Design, rng: np.random.Generator) -> Draw:
    codes, classes = design.data.labels
    for redrawn in range(_MOST_TRIES):
        labelled = rng.integers(len(codes), size=design.labelled)
        if np.bincount(codes[labelled], minlength=len(classes)).all():
            return Draw(labelled, rng.integers(len(codes), size=design.unlabelled[-1]), redrawn)
    raise ValueError(
        f"With labelled={design.labelled}, none of {_MOST_TRIES} draws held all {len(classes)} "
        "classes. Raise labelled, or drop the rarest classes."
    )


def _as_counts(data: Study, draws: list[Draw], size: int) -> Sample:
    """Drawing with replacement only changes how often each of the set's own rows is seen."""
    n, (codes, classes) = data.features.n, data.labels
    labelled = np.array([np.bincount(x.labelled, minlength=n) for x in draws], dtype=float)
    unlabelled = np.array([np.bincount(x.unlabelled[:size], minlength=n) for x in draws], float)
    known = Sample.from_codes(data.features.rows[None], codes[None], len(classes), labelled)
    return known._replace(unlabelled=unlabelled)


def _score_batch(data: Study, name: str, sample: Sample) -> list[Outcome]:
    fit, method = BATCHED[name]
    try:
        return _judged(data, fit(sample, method))
    except np.linalg.LinAlgError:
        if len(sample.labelled) == 1:
            return [_singular()]
    # One degenerate draw must not fail the others.
    singles = np.arange(len(sample.labelled))[:, None]
    return [_score_batch(data, name, sample.select(single))[0] for single in singles]


def _singular() -> Outcome:
    message = "The drawn rows give a singular covariance. Raise labelled, or use fewer features."
    return Outcome(failure=FitError(message))


def _judged(data: Study, fitted: Solved) -> list[Outcome]:
    codes, joint = data.labels.codes, fitted.mixture.scores(data.features.rows[None])
    errors = (bayes_codes(joint) != codes).mean(1)
    logliks = joint[codes, :, np.arange(len(codes))].mean(0)
    return [
        _singular() if status == Status.COLLAPSED else Outcome(error, loglik, bool(status))
        for error, loglik, status in zip(errors, logliks, fitted.status.tolist(), strict=True)
    ]


def _score_one(data: Study, name: str, method: Method, draw: Draw, size: int) -> Outcome:
    """A draw is a fold whose held-out rows are the whole set."""
    n, (codes, classes) = data.features.n, data.labels
    chosen = np.concatenate([draw.labelled, draw.unlabelled[:size], np.arange(n)])
    position, table = np.arange(len(chosen)), data.features.take(chosen).table()
    if data.features.columns is not None:
        table = table.reset_index(drop=True)
    zm = Labels(np.where(position < len(draw.labelled), codes[chosen], -1), classes)
    study = Shared(table, zm, Labels(codes[chosen], classes), {name: method}, None, {})
    score = score_fold(study, position >= len(chosen) - n)[name]
    if score.failure is not None:
        return Outcome(failure=score.failure, notices=score.notices)
    return Outcome(score.wrong.mean(), score.loglik.mean(), score.unconverged, None, score.notices)
