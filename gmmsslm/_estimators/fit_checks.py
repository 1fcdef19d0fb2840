"""Why a fit cannot be had, or did not end at a maximum, in words that name the remedy."""

import numpy as np
import pandas as pd

from gmmsslm._core.posterior import posterior
from gmmsslm._core.sample import LabelData
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.whitening import has_missing_values
from gmmsslm._families.table import (
    count_coordinates,
    count_rule_parameters,
    has_density,
    has_fast_path,
)
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Estimates
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.factors import refuse_empty
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.study import Study, label_counts
from gmmsslm._inputs.tables import require_complete, require_full_rank
from gmmsslm._labels.table import MECHANISMS, mechanism_of
from gmmsslm._results.likelihood_fit import ENDINGS
from gmmsslm._warnings import ConvergenceWarning, FitError, warn

_MOST_PARAMETERS, _MOST_COORDINATES = 100_000, 3000


def require_every_class(data: Study, remedy: str) -> None:
    counts, classes = label_counts(data)[1:], data.labels.classes
    if len(classes) < 2:
        found = "no labels"
        if len(classes):
            found = (
                f"only the class {listing(classes)} ({counts[0]:g} of {data.counts.sum():g} rows)"
            )
            remedy += (
                " If the unlabelled rows hold a further class, as when only positives are "
                f"labelled, name it for gmmsslm or autofit: classes=[{listing(classes)}, 'other']."
            )
        raise FitError(f"zm has {found}, and two classes or more are needed. {remedy}")
    if not counts.all():
        raise FitError(f"No row is labelled {listing(classes[counts == 0])}. {remedy}")


def require_two_classes(data: Study) -> None:
    """Each has labels, unless the caller named it."""
    if data.labels.hidden_class is None:
        require_every_class(data, "Label rows of every class.")


def require_more_rows_than_features(data: Study) -> None:
    n = data.features.n if data.design.weights is None else np.count_nonzero(data.design.weights)
    if n <= data.features.p - len(data.features.levels):
        raise FitError(
            f"dat has {data.features.p} features but only {n} rows, too few for a class's "
            "covariance. Choose fewer features, or fit gmmsslm with shrinkage."
        )


def needs_full_rank(spec: Spec) -> bool:
    return has_density(spec) and not (spec.diagonal or spec.shrinkage)


def check_size(data: Study, spec: Spec) -> None:
    p, g = data.features.p, max(len(data.labels.classes), 2)
    if has_fast_path(spec, has_missing_values(data.features.rows[None])):
        size, most, what = count_rule_parameters(spec, p, g), _MOST_PARAMETERS, "parameters"
    else:
        size, most = count_coordinates(spec, p, g), _MOST_COORDINATES
        what = "coefficients over its classes, off the Gaussian fast path"
    if size > most:
        raise FitError(
            f"This model has {size:,} {what}, and a fit is limited to {most:,}. Use fewer "
            "features, or a simpler covariance such as 'VVI'."
        )


def check_features(data: Study, spec: Spec) -> None:
    """Refuse features from which this model cannot be had, with the remedy."""
    features = data.features
    refuse_empty(features, "column")
    if constant := [j for j, levels in features.levels.items() if len(levels) < 2]:
        raise FitError(f"Column {features.names(constant)} of dat is constant. Drop it.")
    if needs_full_rank(spec):
        require_more_rows_than_features(data)
    check_size(data, spec)
    if not has_density(spec) and spec.mechanism and MECHANISMS[spec.mechanism].needs_density:
        raise FitError(
            f"mechanism={spec.mechanism!r} is not identified without a density of the features, "
            "which family='logistic' lacks."
        )


def check_labels(data: Study, type: str, has_start: bool) -> None:
    unlabelled = label_counts(data)[0]
    if type == "com" and unlabelled:
        require_complete(data.labels, "With type='com', zm", "Use type='full' or 'ign'.")
    if not ((has_start or data.labels.hidden_class is not None) and unlabelled):
        require_every_class(data, "Label rows of every class, or give pi, mu and sigma as a start.")
    gaps = data.counts @ data.labels.missing
    if type == "full" and not gaps and data.labels.unseen is not None and unlabelled:
        raise FitError("Every unlabelled row is unseen, so no row informs xi. Use type='ign'.")
    if type == "full" and not gaps:
        raise FitError(
            "type='full' models why labels are missing, but no label in zm is missing. Use "
            f"type='com', or if one of {listing(data.labels.classes)} is a code for a missing "
            "label, replace it by NaN."
        )
    if type == "full" and not data.counts[data.labels.asked & ~data.labels.missing].any():
        raise FitError("Every label in zm is missing, so xi cannot be estimated. Use type='ign'.")


def warn_of_unseen_cells(data: Study, spec: Spec) -> None:
    """Blanks that leave a class's mean, or a covariance, with no row to inform it."""
    if not has_missing_values(data.features.rows[None]):
        return
    features = _numeric(data)
    seen = ~np.isnan(features.rows) & (data.counts > 0)  # (p, n)
    for k, name in enumerate(data.labels.classes.tolist()):
        mine = data.labels.codes == k
        if mine.any() and data.labels.votes is None and (unseen := ~seen[:, mine].any(1)).any():
            warn(
                f"Column {features.names(np.flatnonzero(unseen))} is missing in every row labelled "
                f"{name!r}, so no label informs its estimates in that class. Drop it."
            )
    apart = np.argwhere(seen.astype(np.float32) @ seen.T == 0)
    if len(apart) and not spec.diagonal:
        warn(
            f"No row has both of the columns {features.names(apart[0])}, so nothing informs their "
            "covariance. Drop one, or use a diagonal form such as covariance='VVI'."
        )


def steadier(spec: Spec) -> str:
    """The remedies for an unstable fit that are not yet in use."""
    remedies = ["a larger prior" if spec.prior else "prior=1"]
    remedies += [] if spec.common else ["ncov=1"]
    remedies += ["shrinkage"] if has_density(spec) and not (spec.shrinkage or spec.diagonal) else []
    return f"{', '.join(remedies)} or fewer features"


def check_ending(status: Status, data: Study, spec: Spec) -> None:
    if status == Status.COLLAPSED:
        counts = zip(data.labels.classes.tolist(), label_counts(data)[1:], strict=True)
        if needs_full_rank(spec) and not (
            spec.levels or has_missing_values(data.features.rows[None])
        ):
            require_full_rank(data)
        if far := _far_apart(data):
            raise FitError(f"Every start collapsed to a singular covariance.{far}")
        cause = _constant_within_a_class(data) or _too_few_labels(data, spec)
        cause = cause or " A class may have tied or far outlying rows."
        cause += f" Labelled rows: {', '.join(f'{k!r} {x:g}' for k, x in counts)}."
        raise FitError(
            f"Every start collapsed to a singular covariance.{cause} Try {steadier(spec)}."
        )
    if status != Status.CONVERGED:
        cause = _constant_within_a_class(data) or _too_few_labels(data, spec)
        warn(f"The fit did not converge: {ENDINGS[status]}.{cause}", ConvergenceWarning)


def _numeric(data: Study) -> Features:
    features = data.features
    return features.keep([j for j in range(features.p) if j not in features.levels])


def _too_few_labels(data: Study, spec: Spec) -> str:
    """A sentence to append that names such classes, or nothing."""
    codes, p = data.labels.codes[data.counts > 0], data.features.p
    rows = np.bincount(codes + 1, minlength=len(data.labels.classes) + 1)[1:]
    if (
        spec.prior
        or data.labels.votes is not None
        or not needs_full_rank(spec)
        or not (rows <= p).any()
    ):
        return ""
    scarce = [
        f"{k!r} has {n}" for k, n in zip(data.labels.classes.tolist(), rows, strict=True) if n <= p
    ]
    return (
        f" A class needs {p + 1} labelled rows for a covariance of {p} features, and class "
        f"{listing(scarce, show=str)}: prior=1 or ncov=1 makes up for too few labelled rows."
    )


def _far_apart(data: Study) -> str:
    """A sentence to append if a class is tiny beside a column's whole spread, or nothing."""
    features = _numeric(data)
    whole_spread = pd.DataFrame(features.rows[:, data.counts > 0]).std(axis=1).to_numpy()
    for k, name in enumerate(data.labels.classes.tolist()):
        rows = features.rows[:, (data.labels.codes == k) & (data.counts > 0)]
        share = np.nan_to_num(pd.DataFrame(rows).std(axis=1).to_numpy() / whole_spread, nan=1)
        if rows.shape[1] > features.p > 0 and 0 < share.min() < 1e-3:
            return (
                f" Column {features.names([share.argmin()])} varies {1 / share.min():,.0f} times "
                f"more over all rows than in class {name!r}: the classes, or some outliers, lie "
                "too far apart for the arithmetic. Transform the column, remove outliers, use "
                "prior=1, or fit type='com' to the labelled rows."
            )
    return ""


def _constant_within_a_class(data: Study) -> str:
    """A sentence to append that names such a column, or nothing."""
    features = _numeric(data)
    for k, name in enumerate(data.labels.classes.tolist()):
        rows = features.rows[:, (data.labels.codes == k) & (data.counts > 0)]
        if rows.shape[1] <= features.p:
            continue
        spread = np.fmax.reduce(rows, 1) - np.fmin.reduce(rows, 1)
        for fault, columns in (("missing", np.isnan(spread)), ("constant", spread == 0)):
            if columns.any():
                names = features.names(np.flatnonzero(columns))
                return f" Column {names} is {fault} in the rows labelled {name!r}."
    return ""


def ending_of(found: Estimates, i: int, data: Study, spec: Spec) -> Status:
    """Sample i's status. With ties, a run can flatten out on its way to an infinite ξ."""
    status = Status(found.status[i])
    if found.xi is None or status in (Status.SEPARATED, Status.COLLAPSED):
        return status
    if status == Status.CONVERGED and abs(found.xi[i]).max() < 10:
        return status
    sample, labels = data.sample(), mechanism_of(spec, data.g)
    log_tau = posterior(found.rule.select([i]).scores(sample.rows))[2]
    separates = labels.separates(
        log_tau, LabelData.of(sample).for_mechanism(), labels.free(found.xi[[i]])
    )
    return Status.SEPARATED if separates else status
