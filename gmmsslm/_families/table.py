"""The families by name. An entry here is fitted, saved and tested with every label model."""

from typing import Any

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
    return FAMILIES[spec.family].has_density


def is_fast(spec: Spec, blanks: bool) -> bool:
    """Whether the scores are linear in natural parameters."""
    plain = FAMILIES[spec.family] is Elliptical and not spec.levels and not blanks
    return plain and spec.covariance in LINEAR_FORMS


def make_family(spec: Spec, sample: Sample, like: Rule | None = None) -> Family:
    """The family of a spec on a batch of samples, on the fast path where there is one."""
    family: Any = (
        Gaussian if is_fast(spec, has_missing_values(sample.rows)) else FAMILIES[spec.family]
    )
    if spec.transform:
        family = with_powers(family)
    if not spec.levels:
        return family(spec, sample, like)
    return (Factors if has_density(spec) else LevelEffects)(family, spec, sample, like)


def rule_from(spec: Spec, values: dict[str, Array]) -> Rule:
    """The rule whose blocks have these values."""
    rule = FAMILIES[spec.family].rule_from(spec, values)
    if spec.transform:
        rule = PowerRule(rule, Powers(*(values[name] for name in BLOCK_NAMES)))
    if not spec.levels:
        return rule
    by_level = values["level_prob"] if has_density(spec) else np.exp(values["level_effect"])
    return FactorRule(rule, by_level, spec.levels)


def with_powers_of(sample: Sample, levels: tuple[int, ...]) -> Any:
    """A stand-in rule that holds only a transform, for several fits to share as their ``like``."""
    numeric = [j for j in range(sample.rows.shape[1]) if not (levels and levels[j])]
    like = PowerRule(None, choose_powers(sample._replace(rows=sample.rows[:, numeric])))
    return FactorRule(like, np.empty(0), levels) if levels else like


def as_logistic(spec: Spec) -> Spec:
    """The model without a density that holds this one's rule."""
    return spec._replace(family="logistic", transform=None)


def _numeric_columns(spec: Spec, p: int) -> int:
    return spec.levels.count(0) if spec.levels else p


def _level_odds(spec: Spec) -> int:
    return sum(count - 1 for count in spec.levels if count)


def count_rule_parameters(spec: Spec, p: int, g: int) -> int:
    numeric = _numeric_columns(spec, p)
    own = sum(tie.size for tie in FAMILIES[spec.family].make_ties(spec, numeric, g))
    powers = numeric if spec.transform else 0
    return own + powers + (g if has_density(spec) else g - 1) * _level_odds(spec)


def count_coordinates(spec: Spec, p: int, g: int) -> int:
    """The side of the matrix that a row-wise family forms, roughly; known without building it."""
    numeric = _numeric_columns(spec, p)
    is_narrow = spec.diagonal or (spec.common and not has_density(spec))
    squares = numeric * has_density(spec) if is_narrow else numeric * (numeric + 1) // 2
    return g * (1 + numeric + squares + _level_odds(spec))
