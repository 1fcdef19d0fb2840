"""The families by name. An entry here is fitted, saved and tested with every label model."""

from gmmsslm._core.arrays import Array
from gmmsslm._core.family import Family
from gmmsslm._core.rule import Rule
from gmmsslm._core.sample import Sample
from gmmsslm._core.spec import Spec
from gmmsslm._families.elliptical import Elliptical
from gmmsslm._families.gaussian import Gaussian
from gmmsslm._families.rowwise import RowwiseFamily
from gmmsslm._families.student import Student

FAMILIES: dict[str, type[RowwiseFamily]] = {"gaussian": Elliptical, "t": Student}


def make_family(spec: Spec, sample: Sample, like: Rule | None = None) -> Family:
    """The family of a spec on a batch of samples, on the fast path where there is one."""
    if spec.family == "gaussian":
        return Gaussian(spec, sample, like)
    return FAMILIES[spec.family](spec, sample, like)


def rule_from(spec: Spec, values: dict[str, Array]) -> Rule:
    """The rule whose blocks have these values."""
    return FAMILIES[spec.family].rule_from(spec, values)


def count_rule_parameters(spec: Spec, p: int, g: int) -> int:
    return sum(tie.size for tie in FAMILIES[spec.family].make_ties(spec, p, g))
