"""The options of a fit, checked, as a `Spec` and a `Control`."""

from typing import Any

from gmmsslm._fitting.likelihood import Model
from gmmsslm._fitting.search import Control
from gmmsslm._inputs.arguments import choice, number, whole

TYPES = ("full", "ign", "com")


_LEAST_TOLERANCE = 1e-15


def read_model(type: str, ncov: Any, prior: Any, density_weight: Any) -> Model:
    if isinstance(density_weight, str) and density_weight == "cv":
        density_weight = 1.0
    return Model(
        common=ncov is not None and choice("ncov", ncov, (1, 2)) == 1,
        mechanism=type == "full",
        prior=0.0 if prior is None else number("prior", prior, 0, ends="[)"),
        density_weight=number('density_weight, unless "cv",', density_weight, 0, 1, "(]"),
    )


def read_control(starts: Any, iter_max: Any, rel_tol: Any) -> Control:
    return Control(
        None if starts is None else whole("starts", starts),
        whole("iter_max", iter_max, 0),
        max(number("rel_tol", rel_tol, 0, 1e-3, "[]"), _LEAST_TOLERANCE),
    )
