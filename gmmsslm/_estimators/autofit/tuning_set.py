"""The rows on which `autofit` cross-validates its candidates."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.spec import Spec
from gmmsslm._fitting.search import Control
from gmmsslm._fitting.votes import estimate_with_votes, training_evidence
from gmmsslm._inputs.study import Study
from gmmsslm._labels.raters import Raters
from gmmsslm._resampling.row_keys import row_keys

# The weights are well determined by this many rows. Only the final fits use more.
_MAX_ROWS = 20_000
# Thinning leaves at least this many rows of a class.
_MIN_ROWS_PER_CLASS = 1000

# The one simple model that estimates the raters' confusion matrices for all candidates.
_RATERS_SPEC = Spec(covariance="EEE", prior=1.0, shrinkage=0.1, transform="power")
_RATERS_CONTROL = Control(iter_max=60, rel_tol=1e-4)


class TuningSet(NamedTuple):
    """All rows of a study, or a thinned subset of a large one, and what is to be predicted."""

    study: Study  # with the evidence of any votes fixed
    positions: Array  # of its m rows in the whole study
    targets: Array  # each row's label as indicators, or the class probabilities of its votes (g, m)
    raters: Raters | None  # the confusion matrices behind that evidence


def tuning_set(study: Study, verified: Array) -> TuningSet:
    """Prepare a study for cross-validation. ``verified`` (n,) marks the rows with a late class."""
    study, positions = _thinned(study.with_folds(None), verified)
    if not study.labels.has_votes:
        return TuningSet(study, positions, study.labels.targets, raters=None)

    sample = study.sample()
    votes = study.labels.require_votes().matrix
    spec = study.for_spec(_RATERS_SPEC)
    estimates, raters = estimate_with_votes(sample, votes, spec, _RATERS_CONTROL)
    scores = estimates.rule.scores(sample.rows)[:, 0]
    evidence = training_evidence(sample, votes, raters, scores)  # log P(votes | class), (g, m)

    # The targets leave out the features, because it is their use that is being judged.
    _, by_votes, _ = posterior(np.log(estimates.rule.pi.T) + evidence)
    by_votes = by_votes * ~study.labels.unlabelled
    targets = np.where(study.labels.codes >= 0, study.labels.targets, by_votes)
    study = replace(study, labels=study.labels.with_evidence(evidence))
    return TuningSet(study, positions, targets, raters)


def _thinned(study: Study, verified: Array) -> tuple[Study, Array]:
    """Keep every k-th row of a large study within each stratum, and weight those rows up.

    The strata are the classes, the unlabelled rows and the verified rows. Return the thinned study
    and the positions of its rows.
    """
    if study.n <= _MAX_ROWS:
        return study, np.arange(study.n)
    # The order depends on the rows' contents, so that shuffling the table changes nothing.
    order = row_keys(study, study.labels.codes).argsort()
    strata = np.where(verified, -2, study.labels.codes)[order]
    largest_step = math.ceil(study.n / _MAX_ROWS)

    counts = study.counts.copy()
    kept_by_stratum = []
    for stratum in np.unique(strata):
        members = order[strata == stratum]
        step = int(np.clip(len(members) // _MIN_ROWS_PER_CLASS, 1, largest_step))
        kept = members[::step]
        counts[kept] *= counts[members].sum() / (counts[kept].sum() or 1)
        kept_by_stratum.append(kept)
    positions = np.concatenate(kept_by_stratum)
    return study.with_weights(counts).take(positions), positions
