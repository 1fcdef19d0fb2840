"""Checks before and after a fit, whose messages name the cause of a failure and its remedy."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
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
from gmmsslm._inputs.input_warnings import warn_of_exclusive_columns
from gmmsslm._inputs.study import Study, label_counts
from gmmsslm._inputs.tables import require_complete, require_full_rank
from gmmsslm._labels.table import MECHANISMS, mechanism_of
from gmmsslm._results.likelihood_fit import ENDINGS
from gmmsslm._warnings import ConvergenceWarning, FitError, warn

# The largest models that are fitted. Plain Gaussian classes have a fast path, and are limited by
# their number of parameters. Other models are limited by their coefficients over all classes.
_MOST_PARAMETERS = 100_000
_MOST_COORDINATES = 3000
# A converged fit is checked for separation only if an entry of ξ is at least this large.
_LARGE_XI = 10
# A collapse is blamed on a column whose standard deviation within a class is less than this
# proportion of its standard deviation over all rows.
_TINY_RELATIVE_SD = 1e-3


# Before a fit: the labels


def require_every_class(study: Study, remedy: str) -> None:
    """Refuse a study with fewer than two classes, or with a class that has no label or vote."""
    classes = study.labels.classes
    class_counts = label_counts(study)[1:]
    if len(classes) == 0:
        raise FitError(f"zm has no labels, and two classes or more are needed. {remedy}")
    if len(classes) == 1:
        name = listing(classes)
        raise FitError(
            f"zm has only the class {name} ({class_counts[0]:g} of {study.counts.sum():g} rows), "
            f"and two classes or more are needed. {remedy} If the unlabelled rows hold a further "
            "class, as in positive–unlabelled learning, name it for gmmsslm or autofit: "
            f"classes=[{name}, 'other']."
        )
    if not class_counts.all():
        raise FitError(f"No row is labelled {listing(classes[class_counts == 0])}. {remedy}")


def require_two_classes(study: Study) -> None:
    """Require labels of every class, unless the user has named a class that has none."""
    if study.labels.hidden_class is None:
        require_every_class(study, "Label rows of every class.")


def check_labels(study: Study, fit_type: str, has_start: bool) -> None:
    """Refuse labels from which this type of fit cannot be estimated."""
    labels = study.labels
    has_unlabelled = label_counts(study)[0] > 0
    if fit_type == "com" and has_unlabelled:
        require_complete(labels, "With type='com', zm", "Use type='full' or 'ign'.")

    # A class without labels can only be found among the unlabelled rows.
    may_lack_labels = has_unlabelled and (has_start or labels.hidden_class is not None)
    if not may_lack_labels:
        require_every_class(
            study, "Label rows of every class, or give pi, mu and sigma as a start."
        )
    if fit_type != "full":
        return

    # To estimate ξ, some labels must be missing and some observed.
    is_missing = labels.missing
    if study.counts @ is_missing == 0:
        if labels.unseen is not None and has_unlabelled:
            raise FitError("Every unlabelled row is unseen, so no row informs xi. Use type='ign'.")
        raise FitError(
            "type='full' models why labels are missing, but no label in zm is missing. Use "
            f"type='com', or if one of {listing(labels.classes)} is a code for a missing "
            "label, replace it by NaN."
        )
    if not study.counts[labels.asked & ~is_missing].any():
        raise FitError("Every label in zm is missing, so xi cannot be estimated. Use type='ign'.")


# Before a fit: the features


def check_features(study: Study, spec: Spec) -> None:
    """Refuse features to which this model cannot be fitted."""
    features = study.features
    refuse_empty(features, "column")
    constant_factors = [j for j, levels in features.levels.items() if len(levels) < 2]
    if constant_factors:
        raise FitError(f"Column {features.names(constant_factors)} of dat is constant. Drop it.")
    if _needs_full_rank(spec):
        require_more_rows_than_features(study)
    _check_size(study, spec)
    if has_density(spec):
        warn_of_exclusive_columns(features)
    if not has_density(spec) and spec.mechanism and MECHANISMS[spec.mechanism].needs_density:
        raise FitError(
            f"mechanism={spec.mechanism!r} is not identified without a density of the features, "
            "which family='logistic' lacks."
        )


def require_complete_cases(study: Study) -> None:
    """Refuse a logistic fit if a class has labels or votes only in rows with missing values."""
    has_labels = label_counts(study)[1:] > 0
    has_complete_rows = label_counts(study.complete_cases())[1:] > 0
    lost_classes = study.labels.classes[has_labels & ~has_complete_rows]
    if len(lost_classes) == 0:
        return
    n_missing = np.isnan(study.features.rows) @ study.counts  # (p,)
    columns = np.argsort(-n_missing, kind="stable")[: np.count_nonzero(n_missing)]
    raise FitError(
        "A logistic fit uses the rows without missing values, and none of those is labelled "
        f"{listing(lost_classes)}. Values are missing in {study.features.names(columns)}. Drop "
        "such columns, or use family='gaussian' or autofit, which use every row."
    )


def require_more_rows_than_features(study: Study) -> None:
    """Refuse a study with too few rows for a full covariance matrix of its numeric features."""
    features = study.features
    weights = study.design.weights
    n = features.n if weights is None else np.count_nonzero(weights)
    n_numeric = features.p - len(features.levels)
    if n <= n_numeric:
        raise FitError(
            f"dat has {features.p} features but only {n} rows, too few for a class's "
            "covariance. Choose fewer features, or fit gmmsslm with shrinkage."
        )


def check_rank(study: Study, spec: Spec) -> None:
    """Refuse constant or collinear columns if they would make this model's covariances singular.

    The check applies only to numeric features without missing values.
    """
    if _needs_full_rank(spec) and not spec.levels and not _has_missing_values(study):
        require_full_rank(study)


def _needs_full_rank(spec: Spec) -> bool:
    """Whether the model estimates covariances between features, without any shrinkage."""
    return has_density(spec) and not (spec.diagonal or spec.shrinkage)


def _has_missing_values(study: Study) -> bool:
    """Whether any value of a feature is missing."""
    return has_missing_values(study.features.rows[None])


def _check_size(study: Study, spec: Spec) -> None:
    """Refuse a model that is too large to fit."""
    p = study.features.p
    g = max(study.g, 2)
    if has_fast_path(spec, _has_missing_values(study)):
        size = count_rule_parameters(spec, p, g)
        limit = _MOST_PARAMETERS
        counted = "parameters, and a fit"
    else:
        size = count_coordinates(spec, p, g)
        limit = _MOST_COORDINATES
        counted = "coefficients over all its classes, and a fit of this kind of model"
    if size > limit:
        raise FitError(
            f"This model has {size:,} {counted} is limited to {limit:,}. Use fewer "
            "features, or a simpler covariance such as 'VVI'."
        )


def warn_of_uninformed_parameters(study: Study, spec: Spec) -> None:
    """Warn if missing values leave a class's mean, or a covariance, with no row to inform it."""
    if not _has_missing_values(study):
        return
    features = _numeric_features(study)
    is_observed = ~np.isnan(features.rows) & (study.counts > 0)  # (p, n)

    for code, name in enumerate(study.labels.classes.tolist()):
        in_class = study.labels.codes == code
        if study.labels.has_votes or not in_class.any():
            continue
        unobserved_columns = np.flatnonzero(~is_observed[:, in_class].any(axis=1))
        if len(unobserved_columns):
            warn(
                f"Column {features.names(unobserved_columns)} is missing in every row labelled "
                f"{name!r}, so no label informs its estimates in that class. Drop it."
            )

    rows_with_both = is_observed.astype(np.float32) @ is_observed.T  # (p, p)
    unobserved_pairs = np.argwhere(rows_with_both == 0)
    if len(unobserved_pairs) and not spec.diagonal:
        warn(
            f"No row has both of the columns {features.names(unobserved_pairs[0])}, so nothing "
            "informs their covariance. Drop one, or use a diagonal form such as covariance='VVI'."
        )


def _numeric_features(study: Study) -> Features:
    """Return the features without the factors."""
    features = study.features
    return features.keep([j for j in range(features.p) if j not in features.levels])


# After a fit


def final_status(estimates: Estimates, index: int, study: Study, spec: Spec) -> Status:
    """Return how the search ended for the sample at this index, after a check for separation.

    If rows are tied, the likelihood can become so flat on the way to an infinite ξ that the search
    itself does not notice the separation.
    """
    status = Status(estimates.status[index])
    if estimates.xi is None or status in (Status.SEPARATED, Status.COLLAPSED):
        return status
    if status == Status.CONVERGED and abs(estimates.xi[index]).max() < _LARGE_XI:
        return status

    sample = study.sample()
    mechanism = mechanism_of(spec, study.g)
    _, _, log_tau = posterior(estimates.rule.select([index]).scores(sample.rows))
    label_data = LabelData.of(sample).for_mechanism()
    free_xi = mechanism.free(estimates.xi[[index]])
    if mechanism.separates(log_tau, label_data, free_xi):
        return Status.SEPARATED
    return status


def check_status(status: Status, study: Study, spec: Spec) -> None:
    """Raise an error if every start collapsed, and warn of any other failure to converge."""
    if status == Status.COLLAPSED:
        check_rank(study, spec)
        explanation = _explain_collapse(study, spec)
        raise FitError(f"Every start collapsed to a singular covariance. {explanation}")
    if status != Status.CONVERGED:
        cause = _constant_within_a_class(study) or _too_few_labels(study, spec)
        message = f"The fit did not converge: {ENDINGS[status]}. {cause}"
        warn(message.rstrip(), ConvergenceWarning)


def stability_remedies(spec: Spec) -> str:
    """List the remedies for an unstable fit that the model does not use yet."""
    remedies = ["a larger prior" if spec.prior else "prior=1"]
    if not spec.common:
        remedies.append("ncov=1")
    if _needs_full_rank(spec):
        remedies.append("shrinkage")
    return f"{', '.join(remedies)} or fewer features"


def _explain_collapse(study: Study, spec: Spec) -> str:
    """Give the likeliest cause of a singular covariance, and the remedies."""
    explanation = _classes_far_apart(study)
    if explanation:
        return explanation
    cause = (
        _constant_within_a_class(study)
        or _too_few_labels(study, spec)
        or "A class may have tied or far outlying rows."
    )
    classes = study.labels.classes.tolist()
    class_counts = label_counts(study)[1:]
    sizes = [f"{name!r} {count:g}" for name, count in zip(classes, class_counts, strict=True)]
    return f"{cause} Labelled rows: {', '.join(sizes)}. Try {stability_remedies(spec)}."


def _too_few_labels(study: Study, spec: Spec) -> str:
    """Name the classes with too few labels for a covariance, or return "" if there are none."""
    if spec.prior or study.labels.has_votes or not _needs_full_rank(spec):
        return ""
    p = study.features.p
    codes = study.labels.codes[study.counts > 0]
    n_labelled = np.bincount(codes + 1, minlength=study.g + 1)[1:]  # (g,)
    classes = study.labels.classes.tolist()
    scarce = [f"{name!r} has {n}" for name, n in zip(classes, n_labelled, strict=True) if n <= p]
    if not scarce:
        return ""
    return (
        f"A class needs {p + 1} labelled rows for a covariance of {p} features, and class "
        f"{listing(scarce, show=str)}: prior=1 or ncov=1 makes up for too few labelled rows."
    )


def _rows_by_class(study: Study, features: Features) -> Iterator[tuple[Hashable, Array]]:
    """Yield the name and the labelled rows (p, n_k) of each class that has more than p of them."""
    for code, name in enumerate(study.labels.classes.tolist()):
        in_class = (study.labels.codes == code) & (study.counts > 0)
        if in_class.sum() > features.p:
            yield name, features.rows[:, in_class]


def _standard_deviations(rows: Array) -> Array:
    """Return the standard deviation of each feature, (p,), leaving out missing values."""
    return pd.DataFrame(rows).std(axis=1).to_numpy()


def _classes_far_apart(study: Study) -> str:
    """Name a column that varies far less in a class than over all rows, or return ""."""
    features = _numeric_features(study)
    if features.p == 0:
        return ""
    overall_sd = _standard_deviations(features.rows[:, study.counts > 0])
    for name, rows in _rows_by_class(study, features):
        relative_sd = np.nan_to_num(_standard_deviations(rows) / overall_sd, nan=1)
        smallest = relative_sd.min()
        if 0 < smallest < _TINY_RELATIVE_SD:
            column = features.names([int(relative_sd.argmin())])
            return (
                f"Column {column} varies {1 / smallest:,.0f} times "
                f"more over all rows than in class {name!r}: the classes, or some outliers, lie "
                "too far apart for floating-point arithmetic. Transform the column, remove "
                "outliers, use prior=1, or fit type='com' to the labelled rows."
            )
    return ""


def _constant_within_a_class(study: Study) -> str:
    """Name the columns that are constant or always missing in a class, or return ""."""
    features = _numeric_features(study)
    for name, rows in _rows_by_class(study, features):
        # These skip NaN, and give NaN only for a column without any value.
        ranges = np.fmax.reduce(rows, axis=1) - np.fmin.reduce(rows, axis=1)
        for fault, is_faulty in (("missing", np.isnan(ranges)), ("constant", ranges == 0)):
            if is_faulty.any():
                columns = features.names(np.flatnonzero(is_faulty))
                return f"Column {columns} is {fault} in the rows labelled {name!r}."
    return ""
