"""Starts that the caller gives, and R's start from the labelled rows."""

from typing import Any

import numpy as np

from gmmsslm._core.arrays import moments
from gmmsslm._core.rule import Rule
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.fit_checks import require_every_class, require_more_rows_than_features
from gmmsslm._families.shared.mixture import from_moments
from gmmsslm._families.shared.whitening import whiten
from gmmsslm._families.table import rule_from
from gmmsslm._inputs.arguments import check_sizes, choice, listing, whole
from gmmsslm._inputs.features import Features, locate_columns
from gmmsslm._inputs.labels import Labels, recoded
from gmmsslm._inputs.study import Study
from gmmsslm._inputs.tables import naming_degenerate_columns, read_training
from gmmsslm._results.fitted import feature_names
from gmmsslm._results.paralist import gaussian_parameters
from gmmsslm._results.parameters import Parameters, describe, numbered_classes, reordered
from gmmsslm._warnings import warn


def starting_rule(start: Parameters, spec: Spec) -> Rule:
    """The start's blocks as a rule of the spec, which must have no others."""
    values = {block.name: block.values for block in start.rule.blocks()}
    if "sigma" in values and spec.common != start.spec.common:
        pooled = np.einsum("k,kij->ij", values["pi"], values["sigma"])
        values["sigma"] = pooled[None].repeat(1 if spec.common else start.g, axis=0)
    try:
        return rule_from(spec, values)
    except KeyError as absent:
        raise ValueError(
            f"The start has {describe(start.spec)}, and so no {absent} for a fit of "
            f"{describe(spec)}. Leave the start out."
        ) from None


def align_start(data: Study, start: Parameters) -> tuple[Study, Parameters]:
    """The data coded by the start's classes, and the start in the data's column order."""
    data = data if start.levels else data.numeric()  # a mean makes its column numeric
    features = data.features
    labels: Labels = data.labels
    if start.p != features.p:
        raise ValueError(f"mu has {start.p} rows, but dat has {features.p} feature columns.")
    if start.levels or features.levels:
        start_levels = {j: levels.tolist() for j, levels in start.levels.items()}
        levels = {j: levels.tolist() for j, levels in features.levels.items()}
        if start_levels != levels or not _same_names(start, features):
            raise ValueError(
                "With factors, a start needs dat's columns and levels, in their order."
            )
    elif start.features is not None and features.columns is not None:
        order = np.argsort(locate_columns(features.table(), start.features.tolist(), "dat"))
        start = reordered(start, "feature", order)
    # A start without class names serves any g labels, taken in their sorted order.
    unnamed = start.classes.equals(numbered_classes(start.g))
    fits_as_is = set(labels.classes) <= set(start.classes)
    if data.labels.votes is not None and not (
        unnamed or start.classes.tolist() == labels.classes.tolist()
    ):
        raise ValueError("With votes, a start needs their classes, in their order.")
    if data.labels.votes is None and (
        fits_as_is or not (unnamed and len(labels.classes) == start.g)
    ):
        labels = recoded(labels, start.classes, "zm")
    return data.with_codes(labels), start


def initialvalue(
    dat: Any, zm: Any, g: int | None = None, ncov: int = 2, *, na_values: Any = None
) -> Parameters:
    """Estimate the mixture from the labelled rows alone, as a start for `gmmsslm`.

    These are the maximum-likelihood proportions, means and covariances (divisor n). A covariance
    that would be singular gets one pseudo-observation's worth of the whole data's, with a warning.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        Numeric features.
    zm : labels, or the name of a column of ``dat``
        None, NaN, NA and blank text are unlabelled.
    g : int, optional
        The number of classes; checked if given.
    ncov : {1, 2}
        1 for a common covariance, and 2 for one per class.
    na_values : a value or a list, optional
        Further codes for a missing label.

    Returns
    -------
    Parameters

    See Also
    --------
    gmmsslm

    Examples
    --------
    >>> gm.initialvalue([0, 2, 5, 9, 4], ["a", "a", "b", "b", None]).sigma.ravel().round(6)
    array([1., 4.])
    """
    data = read_training(dat, zm, na_values=na_values)
    common = choice("ncov", ncov, (1, 2)) == 1
    if g is not None and set(data.labels.classes) <= set(range(1, whole("g", g, 2) + 1)):
        data = data.with_codes(recoded(data.labels, numbered_classes(int(g)), "zm"))
    require_every_class(data, "Label rows of every class.")
    check_sizes(g=(g, len(data.labels.classes)))
    require_more_rows_than_features(data)
    with naming_degenerate_columns(data):
        white, whitening = whiten(data.sample())
    sums = moments(white.rows, white.labelled)
    mixture = from_moments(sums, common)
    singular = np.linalg.eigvalsh(mixture.sigma[0])[:, 0] < 1e-12
    if singular.any():
        which = "the classes" if common else f"class {listing(data.labels.classes[singular])}"
        warn(
            f"The labelled rows of {which} give a singular covariance, so one pseudo-observation "
            "of the whole data's covariance was added."
        )
        counts = sums[0, :, 0, 0].sum(keepdims=True) if common else sums[0, :, 0, 0]
        share = (singular / (counts + 1))[:, None, None]
        mixture.sigma[0] += share * (np.eye(data.features.p) - mixture.sigma[0])
    estimate = whitening.undo(mixture).select(0)
    return gaussian_parameters(estimate, data.labels.classes, data.features.columns)


def _same_names(start: Parameters, features: Features) -> bool:
    return features.columns is None or feature_names(start) == features.columns.tolist()
