"""The options of a fit, checked, as a `Spec` and a `Control`."""

from collections.abc import Mapping
from typing import Any

from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.covariance import FORMS
from gmmsslm._families.table import FAMILIES, has_density
from gmmsslm._fitting.search import Control
from gmmsslm._inputs.arguments import choice, listing, number, whole
from gmmsslm._labels.table import MECHANISMS

TYPES = ("full", "ign", "com")
SPEC_OPTIONS = (
    *("ncov", "family", "covariance", "shrinkage", "transform", "mechanism", "prior"),
    "density_weight",
)
_FORM_OF_NCOV = {1: "EEE", 2: "VVV"}
_LEAST_TOLERANCE = 1e-15


def default_mechanism(spec: Spec, g: int) -> str:
    """R's rule: the squared discriminant for two classes with a common covariance."""
    return "margin" if g == 2 and spec.common else "entropy"


def read_mechanism(mechanism: Any, spec: Spec, g: int) -> str:
    if mechanism is None:
        return spec.mechanism or default_mechanism(spec, g)
    return str(choice("mechanism", mechanism, tuple(MECHANISMS)))


def _read_form(ncov: Any, covariance: Any) -> str:
    if covariance is None:
        return _FORM_OF_NCOV[2 if ncov is None else choice("ncov", ncov, (1, 2))]
    form = choice(
        "covariance", covariance.upper() if isinstance(covariance, str) else covariance, FORMS
    )
    if ncov not in (None, 2 if "V" in form else 1):
        raise ValueError(f"covariance={form!r} contradicts ncov={ncov!r}. Give one of the two.")
    return str(form)


def read_spec(
    type: str,
    g: int,
    *,
    ncov: Any = None,
    covariance: Any = None,
    shrinkage: Any = 0.0,
    transform: Any = None,
    family: Any = None,
    mechanism: Any = None,
    prior: Any = None,
    density_weight: Any = 1.0,
) -> Spec:
    """The model that `gmmsslm`'s keywords ask for."""
    is_chosen = isinstance(density_weight, str) and density_weight == "cv"
    if is_chosen:
        density_weight = 1.0
    spec = Spec(
        family=choice("family", "gaussian" if family is None else family, tuple(FAMILIES)),
        covariance=_read_form(ncov, covariance),
        shrinkage=0.0 if shrinkage is None else number("shrinkage", shrinkage, 0, 1, "[]"),
        transform=None
        if transform is None
        else choice("transform, unless None,", transform, ("power",)),
        prior=0.0 if prior is None else number("prior", prior, 0, ends="[)"),
        density_weight=number('density_weight, unless "cv",', density_weight, 0, 1, "(]"),
    )
    if not has_density(spec):
        if (
            is_chosen
            or spec.density_weight < 1
            or spec.shrinkage
            or spec.covariance not in ("EEE", "VVV")
        ):
            raise ValueError(
                "family='logistic' has no density, so density_weight, shrinkage and covariance "
                "forms mean nothing for it. Use ncov=1 or 2, and prior for its ridge."
            )
        spec = spec._replace(prior=1.0 if prior is None else spec.prior)
    if spec.shrinkage == 1:
        spec = spec._replace(covariance=spec.covariance[:2] + "I")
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


def check_options(options: Mapping[str, Any], function: str) -> None:
    """Those that a function passes on to its fits, before a slip can pass for a failed fit."""
    known = [*SPEC_OPTIONS, *Control._fields]
    if unknown := [name for name in options if name not in known]:
        raise ValueError(
            f"{listing(unknown)} is no option of {function}. The options of the model are "
            f"{listing(known, 20)}."
        )
    read_control(**{name: x for name, x in options.items() if name not in SPEC_OPTIONS})
    read_spec("full", 2, **{name: x for name, x in options.items() if name in SPEC_OPTIONS})
