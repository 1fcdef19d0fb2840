"""One candidate of `autofit` on trial: fitted to all rows, and from there without each fold."""

from typing import Any, NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.study import Study
from gmmsslm._labels.table import MECHANISMS
from gmmsslm._resampling.cross_fit import Method, cross_fit
from gmmsslm._results.recipe import Candidate, attempt_fit


class CandidateFit(NamedTuple):
    """NaN marks the rows of a fold whose fit failed."""

    model: Any = None  # fitted to all rows
    tau: Any = None  # held-out posteriors (g, n)
    kept: Array | None = None  # held-out P(label kept | row, class), if it has a mechanism
    failed: int = 0  # folds
    unconverged: int = 0
    message: str = ""  # why there is no model


def is_nonignorable_mechanism(mechanism: str | None) -> bool:
    return mechanism is not None and MECHANISMS[mechanism].is_nonignorable


def fit_candidate(candidate: Candidate, study: Study, folds: Array) -> CandidateFit:
    """``folds`` is (1, n)."""
    try:
        candidate.final.check_parts(study)
    except ValueError as reason:
        return CandidateFit(message=str(reason))
    mechanism, rough = candidate.settings.get("mechanism"), candidate.rough
    if mechanism and not study.labels.missing.any():
        return CandidateFit(message="it models missing labels, and there are none.")
    whole = attempt_fit(rough, study)
    if whole.model is None:
        return CandidateFit(message=str(whole.failure))

    (held,) = cross_fit([Method(rough.starting_at(whole.model), study)], folds)
    failed, unconverged = len(held.fit_log.failures), held.fit_log.unconverged
    if np.isnan(held.predictions.scores).all() and failed < held.fit_log.fits:
        return CandidateFit(message="it gives no probabilities, which an average needs.")
    tau, kept = np.exp(held.log_tau[:, 0]), 1 - held.predictions.missing[:, 0]
    return CandidateFit(whole.model, tau, kept if mechanism else None, failed, unconverged)
