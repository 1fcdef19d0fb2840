"""Fit a model again with some of its arguments changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeVar, cast

from gmmsslm._estimators.named import Methods
from gmmsslm._inputs.reading import StudyOptions
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.paralist import Model, as_fitted
from gmmsslm._types import (
    Assumption,
    Column,
    ControlOptions,
    CovarianceName,
    FamilyName,
    FitType,
    Folds,
    LabelColumn,
    MechanismName,
    Numbers,
    PartialLabels,
    Seed,
    Table,
    TransformName,
    Unpack,
)

FittedModel = TypeVar("FittedModel", bound=Fitted)


class UpdateOptions(StudyOptions, ControlOptions, total=False):
    """The keywords of `study`, and those of each function whose result `update` can change."""

    dat: Table
    zm: LabelColumn | None

    # gmmsslm
    pi: Numbers | Model | None
    mu: Numbers | None
    sigma: Numbers | None
    paralist: Model | None
    xi: Numbers | None
    type: FitType | None
    ncov: Literal[1, 2] | None
    shrinkage: float
    prior: float | None
    density_weight: float | Literal["cv"]
    rng: Seed

    # gmmsslm takes one value of each of these, and select also takes a list.
    covariance: CovarianceName | Sequence[CovarianceName] | None
    family: FamilyName | Sequence[FamilyName] | None
    transform: TransformName | Sequence[TransformName | None] | None
    mechanism: MechanismName | Sequence[MechanismName | None] | None

    # select
    criterion: Literal["bic", "aic", "cv"]
    features: Literal["forward"] | None

    # lda and nmc
    method: Literal["supervised", "self_learning", "em", "constrained"]

    # t_mixture
    skew: bool
    df: float | None

    # autofit
    candidates: Methods | None
    assume: Assumption | None
    estimator: Literal["imputation", "aipw"]
    folds: Folds
    n_jobs: int
    progress: bool

    # assess
    audit: PartialLabels | None
    costs: Numbers | Mapping[Any, Any] | None
    rule: Literal["deployed", "training"]
    by: Column | None
    prevalence: float | None
    conf_level: float
    against_threshold: float | None
    threshold: float | Literal["youden"] | Mapping[Any, float | str] | None
    sensitivity: float | Mapping[Any, float] | None
    specificity: float | Mapping[Any, float] | None
    ppv: float | Mapping[Any, float] | None
    npv: float | Mapping[Any, float] | None


def update(fit: FittedModel, **changes: Unpack[UpdateOptions]) -> FittedModel:
    """Fit a model again with some arguments changed, as R's ``update`` does.

    The data and all other options stay as they were. Starting values are not kept. To start from
    the present estimate, pass ``paralist=fit``.

    Parameters
    ----------
    fit : fitted model
        A result of `gmmsslm`, `lda`, `nmc`, `t_mixture`, `select`, `autofit` or `assess`. It must
        hold its training rows.
    **changes
        New values for arguments of the function that made ``fit``, or for those of `study`.

        A new ``dat`` may have other columns, or only some of the rows. Its rows are paired with the
        labels by their index. If you sort the table and reset its index, the rows no longer match
        their labels, so `update` refuses that table.

        ``late`` adds to the classes that were verified before, and a row that is given again takes
        its new class. ``late=None`` clears them all.

        A result of `assess` is not refitted, so changing it is quick. It takes only ``audit``,
        ``estimator``, ``rule``, ``positive``, ``by``, ``costs``, ``threshold``, ``sensitivity``,
        ``specificity``, ``ppv``, ``npv``, ``against_threshold``, ``prevalence`` and ``conf_level``.
        New costs, a new threshold or a new target replace the previous decision rule.

    Returns
    -------
    fitted model
        A new result of the same type as ``fit``, which itself does not change.

    See Also
    --------
    study : The arguments that describe the data.
    assess : Estimate the accuracy of a classifier.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com", prior=1)
    >>> common = gm.update(fit, ncov=1)
    >>> common.ncov, common.type, common.prior
    (1, 'com', 1.0)

    The new fit has a common covariance, and keeps the type and the prior of the old one.
    """
    updated = as_fitted(fit)._update(dict(changes))
    # Each result repeats the call that made it, which a type checker cannot know.
    return cast(FittedModel, updated)
