"""Why a fit cannot be had, or did not end at a maximum, in words that name the remedy."""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.sample import Records
from gmmsslm._core.spec import Spec
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Estimates
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.data import Data, require_complete
from gmmsslm._labels.table import mechanism_of
from gmmsslm._model.fit import ENDINGS
from gmmsslm._warnings import ConvergenceWarning, FitError, warn


def label_counts(data: Data) -> Array:
    """The weight of the unlabelled rows, then of each class's labelled rows."""
    return np.bincount(data.labels.codes + 1, data.weights, len(data.labels.classes) + 1)


def require_every_class(data: Data, remedy: str) -> None:
    counts, classes = label_counts(data)[1:], data.labels.classes
    if len(classes) < 2:
        found = f"only the class {listing(classes)}" if len(classes) else "no labels"
        raise FitError(f"zm has {found}, and two classes or more are needed. {remedy}")
    if not counts.all():
        raise FitError(f"No row is labelled {listing(classes[counts == 0])}. {remedy}")


def require_more_rows_than_features(data: Data) -> None:
    n = data.features.n if data.weights is None else np.count_nonzero(data.weights)
    if n <= data.features.p:
        raise FitError(
            f"dat has {data.features.p} features but only {n} rows, too few for a covariance. "
            "Choose fewer features, or reduce them with datasets.pca."
        )


def check_determined(data: Data, type: str, has_start: bool) -> None:
    """Refuse data from which this type of fit cannot be had, with the remedy."""
    require_more_rows_than_features(data)
    unlabelled, *labelled = label_counts(data)
    if type == "com" and unlabelled:
        require_complete(data.labels, "With type='com', zm", "Use type='full' or 'ign'.")
    if not (has_start and unlabelled):
        require_every_class(data, "Label rows of every class, or give pi, mu and sigma as a start.")
    if type == "full" and not unlabelled:
        raise FitError(
            "type='full' models why labels are missing, but no label in zm is missing. Use "
            f"type='com', or if one of {listing(data.labels.classes)} is a code for a missing "
            "label, replace it by NaN."
        )
    if type == "full" and not any(labelled):
        raise FitError("Every label in zm is missing, so xi cannot be estimated. Use type='ign'.")


def check_ending(found: Estimates, data: Data, spec: Spec) -> Status:
    status = Status(found.status[0])
    if status == Status.COLLAPSED:
        counts = zip(data.labels.classes.tolist(), label_counts(data)[1:], strict=True)
        cause = _constant_within_a_class(data) or (
            f" A class may have too few labelled rows for {data.features.p} features, or tied or "
            f"far outlying rows. Labelled rows: {', '.join(f'{k!r} {x:g}' for k, x in counts)}."
        )
        raise FitError(
            f"Every start collapsed to a singular covariance.{cause} "
            f"Try {'a larger prior' if spec.prior else 'prior=1'}, ncov=1 or fewer features."
        )
    if found.xi is not None and status != Status.SEPARATED and _nearly_separated(found, data, spec):
        status = Status.SEPARATED
    if status != Status.CONVERGED:
        cause = _constant_within_a_class(data)
        warn(f"The fit did not converge: {ENDINGS[status]}.{cause}", ConvergenceWarning)
    return status


def _constant_within_a_class(data: Data) -> str:
    """A sentence to append that names such a column, or nothing."""
    features = data.features
    for k, name in enumerate(data.labels.classes.tolist()):
        rows = features.rows[:, (data.labels.codes == k) & (data.counts > 0)]
        if rows.shape[1] > features.p and len(flat := np.flatnonzero(np.ptp(rows, axis=1) == 0)):
            return f" Column {features.names(flat)} is constant in the rows labelled {name!r}."
    return ""


def _nearly_separated(found: Estimates, data: Data, spec: Spec) -> bool:
    """Separation but for ties, which lets a run flatten out on its way to an infinite ξ."""
    assert found.xi is not None
    if found.status[0] == Status.CONVERGED and abs(found.xi[0]).max() < 10:
        return False
    sample, labels = data.sample(), mechanism_of(spec, len(data.labels.classes))
    log_tau = posterior(found.rule.scores(sample.rows))[2]
    return labels.separates(log_tau, Records.of(sample), labels.free(found.xi))
