"""Starting values: those that the user gives to `gmmsslm`, and those of R's `initialvalue`."""

from __future__ import annotations

from typing import Literal

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array, moments
from gmmsslm._core.rule import Rule
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.fit_checks import require_every_class, require_more_rows_than_features
from gmmsslm._families.shared.mixture import Mixture, from_moments
from gmmsslm._families.shared.whitening import whiten
from gmmsslm._families.table import rule_from
from gmmsslm._inputs.arguments import check_sizes, choice, listing, whole_number
from gmmsslm._inputs.features import Features, locate_columns
from gmmsslm._inputs.labels import Labels, recoded
from gmmsslm._inputs.observed_labels import ObservedLabels
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import naming_degenerate_columns, read_training
from gmmsslm._results.fitted import feature_names
from gmmsslm._results.paralist import gaussian_parameters
from gmmsslm._results.parameters import Parameters, describe, numbered_classes, reordered
from gmmsslm._types import LabelColumn, MissingCodes, Table
from gmmsslm._warnings import warn

# A covariance of whitened rows counts as singular if it has an eigenvalue below this.
_SINGULAR = 1e-12


def initialvalue(
    dat: Table,
    zm: LabelColumn,
    g: int | None = None,
    ncov: Literal[1, 2] = 2,
    *,
    na_values: MissingCodes = None,
) -> Parameters:
    """Estimate the mixture from the labelled rows alone, as starting values for `gmmsslm`.

    The estimates are the maximum likelihood proportions, means and covariances, so a covariance has
    the divisor n and not n − 1. If a covariance is singular, the covariance of all rows is added to
    it with the weight of one observation, and a warning says so.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        Numeric features.
    zm : array-like or str
        The labels, or the name of the column of ``dat`` that holds them. None, NaN, NA and empty
        text are missing labels.
    g : int, optional
        The number of classes. It is taken from the labels, and only checked if it is given.
    ncov : {1, 2}, default 2
        1 for a covariance that is common to all classes, or 2 for one in each class.
    na_values : scalar or list, optional
        Further codes for a missing label. By default there are none.

    Returns
    -------
    Parameters
        The estimates ``pi``, ``mu`` and ``sigma``.

    See Also
    --------
    gmmsslm : Fit the model to the labelled and the unlabelled rows.

    Examples
    --------
    >>> gm.initialvalue([0, 2, 5, 9, 4], ["a", "a", "b", "b", None]).sigma.ravel().round(6)
    array([1., 4.])

    These are the variances of the rows 0 and 2 in class "a", and of 5 and 9 in class "b". The
    unlabelled row is not used.
    """
    study = read_training(dat, zm, na_values=na_values)
    is_common = choice("ncov", ncov, (1, 2)) == 1
    if g is not None:
        # Labels such as 1 and 3 with g=3 are R's numbering, in which class 2 has no label.
        numbered = numbered_classes(whole_number("g", g, 2))
        if set(study.labels.classes) <= set(numbered):
            study = study.with_codes(recoded(study.labels, numbered, "zm"))
    require_every_class(study, "Label rows of every class.")
    check_sizes(g=(g, study.g))
    require_more_rows_than_features(study)

    with naming_degenerate_columns(study):
        whitened, whitening = whiten(study.sample())
    class_moments = moments(whitened.rows, whitened.labelled)  # (1, g, p + 1, p + 1)
    mixture = from_moments(class_moments, is_common)
    class_counts = class_moments[0, :, 0, 0]
    _regularise_singular(mixture, class_counts, study.labels.classes, is_common=is_common)

    estimate = whitening.undo(mixture).select(0)
    return gaussian_parameters(estimate, study.labels.classes, study.features.columns)


def _regularise_singular(
    mixture: Mixture, class_counts: Array, classes: pd.Index, is_common: bool
) -> None:
    """Add one pseudo-observation to each singular covariance, in place and with a warning.

    The rows are whitened, so the covariance of all rows is the identity matrix I. A singular Σ from
    n labelled rows becomes (nΣ + I) / (n + 1).
    """
    sigma = mixture.sigma[0]  # (g or 1, p, p)
    is_singular = np.linalg.eigvalsh(sigma)[:, 0] < _SINGULAR
    if not is_singular.any():
        return
    subject = "the classes" if is_common else f"class {listing(classes[is_singular])}"
    warn(
        f"The labelled rows of {subject} give a singular covariance, so one pseudo-observation "
        "of the whole data's covariance was added."
    )
    counts = class_counts.sum(keepdims=True) if is_common else class_counts
    added_weight = is_singular / (counts + 1)
    sigma += added_weight[:, None, None] * (np.eye(sigma.shape[-1]) - sigma)


# The user's starting values


def align_start(study: Study, start: Parameters) -> tuple[Study, Parameters]:
    """Return the study coded by the start's classes, and the start in the study's column order."""
    if not start.levels:
        study = study.numeric()  # the start has a mean for each column, even one with two values
    start = _in_column_order(start, study.features)
    labels = _in_class_order(study.labels, start)
    return study.with_codes(labels), start


def _in_column_order(start: Parameters, features: Features) -> Parameters:
    """Put the start's features in the order of the data's, if both have names."""
    if start.p != features.p:
        raise ValueError(f"mu has {start.p} rows, but dat has {features.p} feature columns.")

    if start.levels or features.levels:
        start_levels = {j: levels.tolist() for j, levels in start.levels.items()}
        data_levels = {j: levels.tolist() for j, levels in features.levels.items()}
        columns = features.columns
        has_same_names = columns is None or feature_names(start) == columns.tolist()
        if start_levels != data_levels or not has_same_names:
            raise ValueError(
                "With factors, a start needs dat's columns and levels, in their order."
            )
        return start

    if start.features is None or features.columns is None:
        return start
    positions = locate_columns(features.table(), start.features.tolist(), "dat")
    return reordered(start, "feature", np.argsort(positions))


def _in_class_order(labels: ObservedLabels, start: Parameters) -> Labels:
    """Code the labels by the start's classes.

    A start without class names serves any g classes, which are taken in their sorted order.
    """
    is_unnamed = start.classes.equals(numbered_classes(start.g))
    if labels.has_votes:
        if not is_unnamed and start.classes.tolist() != labels.classes.tolist():
            raise ValueError("With votes, a start needs their classes, in their order.")
        return labels

    has_start_classes = set(labels.classes) <= set(start.classes)
    if is_unnamed and len(labels.classes) == start.g and not has_start_classes:
        return labels
    return recoded(labels, start.classes, "zm")


def starting_rule(start: Parameters, spec: Spec) -> Rule:
    """Convert starting values to a rule of the model that is being fitted.

    If only one of the two has a common covariance, the fit starts from Σ = Σ_k π_k Σ_k in every
    class. The start must have every kind of parameter that the model has.
    """
    blocks = {block.name: block.values for block in start.rule.blocks()}
    if "sigma" in blocks and spec.common != start.spec.common:
        pooled = np.einsum("k,kij->ij", blocks["pi"], blocks["sigma"])
        n_covariances = 1 if spec.common else start.g
        blocks["sigma"] = pooled[None].repeat(n_covariances, axis=0)
    try:
        return rule_from(spec, blocks)
    except KeyError as absent:
        raise ValueError(
            f"The start has {describe(start.spec)}, and so no {absent} for a fit of "
            f"{describe(spec)}. Leave the start out."
        ) from None
