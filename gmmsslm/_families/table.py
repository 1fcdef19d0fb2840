"""The table of families by name, and functions that choose and describe the family of a `Spec`.

A family that is entered in `FAMILIES` can be fitted and saved, and the tests combine it with every
label model.
"""

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.family import Family
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.elliptical import Elliptical
from gmmsslm._families.gaussian.family import Gaussian
from gmmsslm._families.logistic import LogisticFamily
from gmmsslm._families.shared.covariance import LINEAR_FORMS
from gmmsslm._families.shared.rowwise import RowwiseFamily
from gmmsslm._families.shared.whitening import has_missing_values
from gmmsslm._families.skew_t import SkewStudent
from gmmsslm._families.student import Student
from gmmsslm._families.wrappers.factors import FactorRule, Factors
from gmmsslm._families.wrappers.level_effects import LevelEffects
from gmmsslm._families.wrappers.power import (
    BLOCK_NAMES,
    PowerRule,
    Powers,
    choose_powers,
    with_powers,
)

FAMILIES: dict[str, type[RowwiseFamily]] = {
    "gaussian": Elliptical,
    "t": Student,
    "skew_t": SkewStudent,
    "logistic": LogisticFamily,
}


def has_density(spec: Spec) -> bool:
    """Return whether the model has a density of the features. Logistic regression has none."""
    return FAMILIES[spec.family].has_density


def has_fast_path(spec: Spec, has_missing: bool) -> bool:
    """Return whether the model can use the fast implementation in ``gaussian/``.

    That implementation needs scores that are linear in the natural parameters. So the classes must
    be Gaussian, with one of the `LINEAR_FORMS` of covariance, and the features must have neither
    factors nor missing values. ``has_missing`` says whether any value is missing.
    """
    if FAMILIES[spec.family] is not Elliptical or spec.levels or has_missing:
        return False
    return spec.covariance in LINEAR_FORMS


def make_family(spec: Spec, sample: Sample, like: Rule | None = None) -> Family:
    """Build the family of a model on a batch of samples, with its transform and its factors.

    If the rule ``like`` is given, its preparation of the features, such as its powers, is used
    instead of being estimated from the samples.
    """
    if spec.levels:
        numeric_family = FAMILIES[spec.family]
        if spec.transform:
            numeric_family = with_powers(numeric_family)
        wrapper = Factors if has_density(spec) else LevelEffects
        return wrapper(numeric_family, spec, sample, like)

    family: type[Family] = FAMILIES[spec.family]
    if has_fast_path(spec, has_missing_values(sample.rows)):
        family = Gaussian
    if spec.transform:
        family = with_powers(family)
    return family(spec, sample, like)


def rule_from(spec: Spec, values: dict[str, Array]) -> Rule:
    """Build a fitted rule from the values of its blocks, which are given by name."""
    rule = FAMILIES[spec.family].rule_from(spec, values)
    if spec.transform:
        powers = Powers._make(values[name] for name in BLOCK_NAMES)
        rule = PowerRule(rule, powers)
    if not spec.levels:
        return rule
    if has_density(spec):
        return FactorRule(rule, values["level_prob"], spec.levels)
    return FactorRule(rule, np.exp(values["level_effect"]), spec.levels)


def shared_transform(sample: Sample, levels: tuple[int, ...]) -> Rule:
    """Estimate the power transform of a sample once, so that several fits can use it.

    The result holds the transform but no classes. Its only use is as the argument ``like`` of
    `make_family`. ``levels`` is as in `Spec`.
    """
    numeric_columns = list(range(sample.rows.shape[1]))
    if levels:
        numeric_columns = [j for j in numeric_columns if not levels[j]]
    numeric_sample = sample._replace(rows=sample.rows[:, numeric_columns])
    rule = PowerRule(inner=None, powers=choose_powers(numeric_sample))
    if levels:
        return FactorRule(rule, probabilities=np.empty(0), levels=levels)
    return rule


def as_logistic(spec: Spec) -> Spec:
    """Return the logistic regression that corresponds to a model, without its transform.

    It is linear if the model has a common covariance, and quadratic otherwise.
    """
    return spec._replace(family="logistic", transform=None)


def count_rule_parameters(spec: Spec, p: int, g: int) -> int:
    """Count the free parameters of a rule with p features and g classes.

    The count includes the powers of a transform and the parameters of factors, but not ξ.
    """
    n_numeric = _count_numeric_columns(spec, p)
    ties = FAMILIES[spec.family].make_ties(spec, n_numeric, g)
    count = sum(tie.size for tie in ties)
    if spec.transform:
        count += n_numeric
    # Without a density, the effects of a level sum to zero over the classes.
    n_free_classes = g if has_density(spec) else g - 1
    return count + n_free_classes * _count_free_levels(spec)


def count_coordinates(spec: Spec, p: int, g: int) -> int:
    """Count roughly the coordinates of all g classes, without building the family.

    A row-wise family forms a square matrix of second derivatives of this size, so the count
    indicates the time and memory that a fit needs.
    """
    n_numeric = _count_numeric_columns(spec, p)
    if not has_density(spec) and (spec.diagonal or spec.common):
        n_quadratic = 0
    elif spec.diagonal:
        n_quadratic = n_numeric
    else:
        n_quadratic = n_numeric * (n_numeric + 1) // 2
    return g * (1 + n_numeric + n_quadratic + _count_free_levels(spec))


def _count_numeric_columns(spec: Spec, p: int) -> int:
    """Count those of the p features that are not factors."""
    return spec.levels.count(0) if spec.levels else p


def _count_free_levels(spec: Spec) -> int:
    """Count the levels of all factors, leaving out the first level of each."""
    return sum(n_levels - 1 for n_levels in spec.levels if n_levels)
