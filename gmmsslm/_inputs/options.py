"""Checking the keywords of a fit, and turning them into a `Spec` and a `Control`.

The `Spec` describes the model. The `Control` describes the search for its maximum likelihood.
"""

from collections.abc import Mapping
from typing import Any

from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.covariance import FORMS
from gmmsslm._families.table import FAMILIES, has_density
from gmmsslm._fitting.search import Control
from gmmsslm._inputs.arguments import choice, listing, number, whole_number
from gmmsslm._labels.table import MECHANISMS

TYPES = ("full", "ign", "com")
SPEC_OPTIONS = (
    "ncov",
    "family",
    "covariance",
    "shrinkage",
    "transform",
    "mechanism",
    "prior",
    "density_weight",
)
# In R, ncov=1 means a common covariance and ncov=2 means one for each class.
_FORM_OF_NCOV = {1: "EEE", 2: "VVV"}
_LEAST_TOLERANCE = 1e-15  # A smaller relative change is within rounding error.
_GREATEST_TOLERANCE = 1e-3
_DEFAULT_LOGISTIC_PRIOR = 1.0


def default_mechanism(spec: Spec, g: int) -> str:
    """Choose the missingness mechanism as the R package does.

    For two classes with a common covariance it is "margin", which uses the squared discriminant
    function. Otherwise it is "entropy".
    """
    return "margin" if g == 2 and spec.common else "entropy"


def read_mechanism(mechanism: object, spec: Spec, g: int) -> str:
    """Check a mechanism's name. None means the spec's mechanism, or else the default."""
    if mechanism is None:
        return spec.mechanism or default_mechanism(spec, g)
    return str(choice("mechanism", mechanism, tuple(MECHANISMS)))


def read_spec(
    type: str,
    g: int,
    *,
    ncov: object = None,
    covariance: object = None,
    shrinkage: object = 0.0,
    transform: object = None,
    family: object = None,
    mechanism: object = None,
    prior: object = None,
    density_weight: object = 1.0,
) -> Spec:
    """Check the keywords of `gmmsslm` that describe the model, and return that model.

    With ``density_weight="cv"`` the spec has the weight 1, and the caller must choose the weight.
    """
    weight_is_cross_validated = isinstance(density_weight, str) and density_weight == "cv"
    if weight_is_cross_validated:
        density_weight = 1.0
    if family is None:
        family = "gaussian"
    if shrinkage is None:
        shrinkage = 0.0

    spec = Spec(
        family=choice("family", family, tuple(FAMILIES)),
        covariance=_read_form(ncov, covariance),
        shrinkage=number("shrinkage", shrinkage, 0, 1, "[]"),
        transform=_read_transform(transform),
        prior=0.0 if prior is None else number("prior", prior, 0, brackets="[)"),
        density_weight=number('density_weight, unless "cv",', density_weight, 0, 1, "(]"),
    )
    if not has_density(spec):
        _refuse_density_options(spec, weight_is_cross_validated)
        if prior is None:
            spec = spec._replace(prior=_DEFAULT_LOGISTIC_PRIOR)
    if spec.shrinkage == 1:
        # Complete shrinkage leaves a diagonal matrix, whose orientation is the identity.
        spec = spec._replace(covariance=spec.covariance[:2] + "I")

    if type == "full":
        return spec._replace(mechanism=read_mechanism(mechanism, spec, g))
    if mechanism is not None:
        raise ValueError(
            f"mechanism={mechanism!r} models why labels are missing, which type={type!r} does not. "
            "Use type='full', or leave mechanism out."
        )
    return spec


def _read_form(ncov: object, covariance: object) -> str:
    """Return the covariance form's three letters, which ``ncov`` or ``covariance`` may give."""
    if covariance is None:
        if ncov is None:
            ncov = 2
        return _FORM_OF_NCOV[choice("ncov", ncov, (1, 2))]

    if isinstance(covariance, str):
        covariance = covariance.upper()
    form = choice("covariance", covariance, FORMS)
    implied_ncov = 2 if "V" in form else 1
    if ncov not in (None, implied_ncov):
        raise ValueError(f"covariance={form!r} contradicts ncov={ncov!r}. Give one of the two.")
    return str(form)


def _read_transform(transform: object) -> str | None:
    """Check the name of the features' transformation, if there is one."""
    if transform is None:
        return None
    return choice("transform, unless None,", transform, ("power",))


def _refuse_density_options(spec: Spec, weight_is_cross_validated: bool) -> None:
    """Refuse the options that need a density of the features, for a family that has none."""
    has_density_weight = weight_is_cross_validated or spec.density_weight < 1
    has_special_form = spec.covariance not in _FORM_OF_NCOV.values()
    if has_density_weight or spec.shrinkage or has_special_form:
        raise ValueError(
            "family='logistic' has no density, so density_weight, shrinkage and covariance "
            "forms do not apply to it. Use ncov=1 or 2, and set its ridge penalty with prior."
        )


def read_control(starts: object = None, iter_max: object = 500, rel_tol: object = 1e-9) -> Control:
    """Check the keywords of `gmmsslm` that control the search for the maximum."""
    n_starts = None if starts is None else whole_number("starts", starts)
    n_iterations = whole_number("iter_max", iter_max, least=0)
    tolerance = number("rel_tol", rel_tol, 0, _GREATEST_TOLERANCE, "[]")
    return Control(n_starts, n_iterations, max(tolerance, _LEAST_TOLERANCE))


def plain_spec(rule: Any, family: str = "gaussian") -> Spec:
    """Describe a rule whose ``sigma`` has no special form: it is common, or one for each class."""
    n_covariances = rule.sigma.shape[-3]
    ncov = min(n_covariances, 2)
    return Spec(family, _FORM_OF_NCOV[ncov])


def check_options(options: Mapping[str, object], function: str) -> None:
    """Check the keywords that ``function`` will pass on to its fits.

    This is done beforehand, so that a mistake in them is not reported as a series of failed fits.
    """
    known = [*SPEC_OPTIONS, *Control._fields]
    unknown = [name for name in options if name not in known]
    if unknown:
        raise ValueError(
            f"{listing(unknown)} is not an option of {function}. The options of the model are "
            f"{listing(known, most=20)}."
        )
    control_options = {name: options[name] for name in options if name not in SPEC_OPTIONS}
    spec_options = {name: options[name] for name in options if name in SPEC_OPTIONS}
    read_control(**control_options)
    read_spec("full", g=2, **spec_options)
