"""The options of a fit, checked, as a `Spec` and a `Control`."""

from typing import Any

from gmmsslm._core.spec import Spec
from gmmsslm._families.table import FAMILIES
from gmmsslm._fitting.search import Control
from gmmsslm._inputs.arguments import choice, number, whole
from gmmsslm._labels.table import MECHANISMS

TYPES = ("full", "ign", "com")
_FORM_OF_NCOV = {1: "EEE", 2: "VVV"}
_LEAST_TOLERANCE = 1e-15


def default_mechanism(spec: Spec, g: int) -> str:
    """R's rule: the squared discriminant for two classes with a common covariance."""
    return "margin" if g == 2 and spec.common else "entropy"


def read_mechanism(mechanism: Any, spec: Spec, g: int) -> str:
    if mechanism is None:
        return spec.mechanism or default_mechanism(spec, g)
    return str(choice("mechanism", mechanism, tuple(MECHANISMS)))


def read_spec(
    type: str,
    g: int,
    *,
    ncov: Any = None,
    family: Any = None,
    mechanism: Any = None,
    prior: Any = None,
    density_weight: Any = 1.0,
) -> Spec:
    """The model that `gmmsslm`'s keywords ask for."""
    if isinstance(density_weight, str) and density_weight == "cv":
        density_weight = 1.0
    spec = Spec(
        family=choice("family", "gaussian" if family is None else family, tuple(FAMILIES)),
        covariance=_FORM_OF_NCOV[2 if ncov is None else choice("ncov", ncov, (1, 2))],
        prior=0.0 if prior is None else number("prior", prior, 0, ends="[)"),
        density_weight=number('density_weight, unless "cv",', density_weight, 0, 1, "(]"),
    )
    if type == "full":
        return spec._replace(mechanism=read_mechanism(mechanism, spec, g))
    if mechanism is not None:
        raise ValueError(
            f"mechanism={mechanism!r} models why labels are missing, which type={type!r} does not. "
            "Use type='full', or leave mechanism out."
        )
    return spec


def read_control(starts: Any = None, iter_max: Any = 500, rel_tol: Any = 1e-9) -> Control:
    return Control(
        None if starts is None else whole("starts", starts),
        whole("iter_max", iter_max, 0),
        max(number("rel_tol", rel_tol, 0, 1e-3, "[]"), _LEAST_TOLERANCE),
    )


def plain_spec(rule: Any, family: str = "gaussian") -> Spec:
    """The spec of a rule with a ``sigma`` of no special form."""
    return Spec(family, _FORM_OF_NCOV[min(rule.sigma.shape[-3], 2)])
