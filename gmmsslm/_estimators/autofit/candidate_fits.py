"""Cross-validating one candidate of `autofit`."""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.study import Study
from gmmsslm._labels.table import MECHANISMS
from gmmsslm._resampling.cross_fit import Method, cross_fit
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.recipe import Candidate, attempt_fit


class CandidateFit(NamedTuple):
    """A candidate's rough fit, and its held-out predictions. These are NaN where a fold failed."""

    model: Fitted  # fitted to all rows
    tau: Array  # P(class | features), (g, n)
    p_labelled: Array | None  # P(the row gets a label | features, class), (g, n), by its mechanism
    is_nonignorable: bool  # whether that mechanism lets missingness depend on the class
    is_supervised: bool
    is_discriminative: bool
    is_linear: bool  # whether its class boundaries are
    failed: int  # the number of folds that failed, or gave some row no probabilities
    unconverged: int


class NoFit(NamedTuple):
    """Why a candidate cannot join the average."""

    message: str


def is_nonignorable_mechanism(mechanism: str | None) -> bool:
    """Whether a mechanism lets the labels of one class be missing more often than another's."""
    return mechanism is not None and MECHANISMS[mechanism].is_nonignorable


def fit_candidate(candidate: Candidate, study: Study, folds: Array) -> CandidateFit | NoFit:
    """Fit a candidate to all rows and, starting from there, without each of the folds (1, n)."""
    try:
        candidate.final.check_parts(study)
    except ValueError as reason:
        return NoFit(str(reason))
    mechanism = candidate.settings.get("mechanism")
    if mechanism and not study.labels.missing.any():
        return NoFit("it models missing labels, and no label is missing.")

    attempt = attempt_fit(candidate.rough, study)
    if attempt.model is None:
        return NoFit(str(attempt.failure))
    # If a class has too few labels for the model, `attempt_fit` falls back on the other classes.
    codes = study.labels.codes
    labelled_classes = study.labels.classes[np.unique(codes[codes >= 0])]
    if dropped := [name for name in labelled_classes if name not in attempt.model.classes]:
        return NoFit(f"the class {listing(dropped)} has too few labels for it.")

    method = Method(candidate.rough.starting_at(attempt.model), study)
    (held_out,) = cross_fit([method], folds)
    failed = len(held_out.fit_log.failures)
    if np.isnan(held_out.predictions.scores).all() and failed < held_out.fit_log.fits:
        return NoFit("it gives no class probabilities, which an average needs.")
    tau = np.exp(held_out.log_tau[:, 0])
    return CandidateFit(
        model=attempt.model,
        tau=tau,
        p_labelled=1 - held_out.predictions.missing_probabilities[:, 0] if mechanism else None,
        is_nonignorable=is_nonignorable_mechanism(mechanism),
        is_supervised=candidate.is_supervised,
        is_discriminative=candidate.is_discriminative,
        is_linear=candidate.settings.get("covariance") == "EEE",
        failed=len(np.unique(folds[0, np.isnan(tau).any(axis=0)])),
        unconverged=held_out.fit_log.unconverged,
    )
