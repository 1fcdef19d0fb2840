"""Reading and checking the parameters that a user gives.

They may come as R's separate arguments ``pi``, ``mu`` and ``sigma``, or as a ``paralist``, which is
a dict or a fit. The user's arrays have the classes on their last axis, and ours on their first.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array, outer, transposed
from gmmsslm._core.spec import Spec
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._families.student import StudentMixture
from gmmsslm._families.table import rule_from
from gmmsslm._inputs.arguments import listing, numbers, vector
from gmmsslm._inputs.options import default_mechanism, plain_spec, read_mechanism
from gmmsslm._inputs.study import Study
from gmmsslm._labels.table import mechanism_of
from gmmsslm._record import Record
from gmmsslm._results.fitted import Fitted, require_parameters
from gmmsslm._results.parameters import Parameters, axis_labels, numbered_classes
from gmmsslm._types import Numbers

# A fitted model, or a dict of parameters such as R's ``paralist``.
Model: TypeAlias = Fitted | Mapping[str, Any]

_REQUIRED_KEYS = ("pi", "mu", "sigma")
# How far from 1 the sum of the proportions may be. This allows for typing them to four decimals.
_SUM_TOLERANCE = 2e-4
# How much the two triangles of a correlation matrix may differ.
_SYMMETRY_TOLERANCE = 1e-6
# A correlation matrix counts as positive definite if all of its eigenvalues are above this.
_MIN_EIGENVALUE = 1e-14


def paraextract(object: Model) -> Parameters:
    """Extract the parameters of a fit, without its training rows.

    Parameters
    ----------
    object : Fit, Parameters or dict
        A fitted model, or a dict with the keys "pi", "mu" and "sigma". It must be a single model,
        so the result of `autofit`, which averages several, is refused.

    Returns
    -------
    Parameters
        ``pi``, ``mu``, ``sigma``, any further parameters of the family and, for a full fit, ``xi``.

    See Also
    --------
    coef : The same estimates as one Series.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], [1, 1, 2, 2], type="com")
    >>> parameters = gm.paraextract(fit)
    >>> list(parameters)
    ['pi', 'mu', 'sigma']
    >>> parameters.mu.round(2).tolist()
    [[1.0, 7.0]]

    The two classes have the means 1 and 7. There is no ``xi``, because a fit of type "com" has no
    missingness mechanism.
    """
    parameters = require_parameters(as_fitted(object), "paraextract")
    return read_parameters(paralist=parameters)._changed(_xi=parameters.estimated_xi)


def as_fitted(model: object) -> Fitted:
    """Return a fitted model as it is, and read anything else as a dict of parameters."""
    if isinstance(model, Fitted):
        return model
    return read_parameters(paralist=model)


def read_classifier(pi: Any, mu: Any, sigma: Any, paralist: object) -> Fitted:
    """Read the parameters of an R function that needs only class scores.

    Such a function accepts any fitted model as ``paralist``, even one without parameters.
    """
    if pi is None and mu is None and sigma is None and paralist is not None:
        return as_fitted(paralist)
    return read_parameters(pi, mu, sigma, paralist)


def read_parameters(
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    paralist: object = None,
    xi: Any = None,
    mechanism: str | None = None,
) -> Parameters:
    """Check the user's parameters, which may be of any type, and return them as one object.

    An argument that is given together with ``paralist`` replaces that entry of it. A fit or a dict
    may also stand in the place of ``pi``, as the first positional argument.
    """
    if paralist is None and isinstance(pi, Fitted | Mapping):
        paralist = pi
        pi = None
    separate = {"pi": pi, "mu": mu, "sigma": sigma}
    separate = {name: value for name, value in separate.items() if value is not None}

    if paralist is None:
        parameters = _from_dict(separate)
    elif isinstance(paralist, Fitted):
        parameters = require_parameters(paralist, "This function")._changed()
        parameters = _with_replacements(parameters, separate)
    elif isinstance(paralist, Mapping) and {*paralist, *separate}.issuperset(_REQUIRED_KEYS):
        # A complete dict is read alone first, so that it supplies the names of the classes.
        is_complete = set(paralist).issuperset(_REQUIRED_KEYS)
        parameters = _from_dict(paralist if is_complete else {**paralist, **separate})
        parameters = _with_replacements(parameters, separate)
        if xi is None:
            xi = paralist.get("xi")
        if mechanism is None:
            mechanism = paralist.get("mechanism")
    elif isinstance(paralist, Study | pd.DataFrame):
        raise ValueError(
            f"A fitted model is needed here, and not this {type(paralist).__name__}. Fit a model "
            "first, with gmmsslm or autofit, and give the result."
        )
    else:
        message = (
            "The model, or paralist, must be a fit or a dict with pi, mu and sigma, "
            f"not this {type(paralist).__name__}."
        )
        if isinstance(paralist, Record):
            message += " Print that result, or pass it to tidy."
        raise ValueError(message)
    return _with_mechanism(parameters, mechanism, xi)


def _with_mechanism(parameters: Parameters, mechanism: str | None, xi: Any) -> Parameters:
    """Set the mechanism and ξ. The default of each is the model's own, or else R's mechanism."""
    spec = parameters.spec
    old_mechanism = read_mechanism(None, spec, parameters.g)
    spec = spec._replace(mechanism=read_mechanism(mechanism, spec, parameters.g))
    if xi is not None:
        xi = read_xi(xi, spec, parameters.classes)
    elif spec.mechanism == old_mechanism:  # a model's ξ means nothing under another mechanism
        xi = parameters._xi
    return parameters._changed(spec=spec, _xi=xi)


def _from_dict(entries: Mapping[str, Any]) -> Parameters:
    """Read Gaussian classes from ``pi``, ``mu`` and ``sigma``, or t classes if ``df`` is given."""
    unsupported = [name for name in ("power", "level_prob") if name in entries]
    if unsupported:
        raise ValueError(
            f"A dict cannot describe a model with {listing(unsupported)}. Pass the fit itself."
        )
    absent = [name for name in _REQUIRED_KEYS if entries.get(name) is None]
    if absent:
        raise ValueError(
            f"No value was given for {' and '.join(absent)}. Give pi, mu and sigma, or paralist= "
            "with a fit or a dict of the three."
        )

    pi = entries["pi"]
    mu = entries["mu"]
    sigma = entries["sigma"]
    # pi is matched to the columns of mu only if sigma is common. The classes of a
    # three-dimensional sigma have no names, so it would be unclear whose order they follow.
    are_named = isinstance(pi, pd.Series) and isinstance(mu, pd.DataFrame)
    if are_named and np.ndim(sigma) == 2 and set(pi.index) == set(mu.columns):
        pi = pi.loc[mu.columns]

    proportions = read_proportions("pi", pi)
    means = _read_means(mu, len(proportions))
    g, p = means.shape
    classes, features = _read_names(pi, mu, g)
    covariances = _read_covariances(_aligned(sigma, features, features), g, p)
    mixture = Mixture(proportions, means, covariances)
    if entries.get("df") is None:
        return gaussian_parameters(mixture, classes, features)

    df = vector("df", _aligned(entries["df"], classes))
    if df.min() <= 0 or len(df) not in (1, g):
        raise ValueError("df must be a positive number, or one for each class.")
    rule = StudentMixture(proportions, means, covariances, df * np.ones(g))
    return Parameters(plain_spec(rule, "t"), rule, _xi=None, classes=classes, features=features)


def _with_replacements(parameters: Parameters, replacements: dict[str, Any]) -> Parameters:
    """Replace some of a model's ``pi``, ``mu`` and ``sigma``, and keep its names."""
    if not replacements:
        return parameters
    blocks = {block.name: block.values for block in parameters.rule.blocks()}
    if "mu" not in blocks:
        raise ValueError(
            f"{listing(replacements)} cannot be replaced in a model without a density."
        )
    g, p = blocks["mu"].shape
    spec = parameters.spec
    classes = parameters.classes
    features = axis_labels(parameters, "feature")

    if "pi" in replacements:
        pi = vector("pi", _aligned(replacements["pi"], classes), g)
        blocks["pi"] = read_proportions("pi", pi)
    if "mu" in replacements:
        mu = _aligned(replacements["mu"], features, classes)
        blocks["mu"] = _read_means(mu, g)
        if blocks["mu"].shape != (g, p):
            raise ValueError(f"mu must have {p} rows, as in paralist.")
    if "sigma" in replacements:
        sigma = _aligned(replacements["sigma"], features, features)
        blocks["sigma"] = _read_covariances(sigma, g, p)
        # R's default mechanism depends on whether sigma is common, so it is chosen again later.
        if spec.mechanism == default_mechanism(spec, g):
            spec = spec._replace(mechanism=None)
        mixture = Mixture(blocks["pi"], blocks["mu"], blocks["sigma"])
        spec = spec._replace(covariance=plain_spec(mixture).covariance)
    return parameters._changed(spec=spec, rule=rule_from(spec, blocks))


def _aligned(values: Numbers, *names_by_axis: pd.Index | None) -> Numbers:
    """Put a Series or a DataFrame in the order of these names, on each axis that has them all."""
    if not isinstance(values, pd.Series | pd.DataFrame):
        return values
    for axis, names in enumerate(names_by_axis[: values.ndim]):
        labels = values.axes[axis]
        if names is not None and labels.is_unique and set(labels) == set(names):
            values = values.reindex(names.tolist(), axis=axis)
    return values


def gaussian_parameters(
    mixture: Mixture, classes: pd.Index, features: pd.Index | None
) -> Parameters:
    """Attach the names of its classes and features to a Gaussian mixture."""
    return Parameters(plain_spec(mixture), mixture, _xi=None, classes=classes, features=features)


def read_xi(xi: Numbers | None, spec: Spec, classes: pd.Index) -> Array | None:
    """Check ξ for the mechanism of ``spec``, or for R's default mechanism if it has none."""
    if xi is None:
        return None
    g = len(classes)
    spec = spec._replace(mechanism=read_mechanism(None, spec, g))
    mechanism = mechanism_of(spec, g)
    names = mechanism.names(classes.tolist())
    if isinstance(xi, pd.Series) and set(xi.index) == set(names):
        xi = xi[names]
    values = vector("xi", xi, mechanism.size)
    # A value outside its range, such as a probability above 1, is NaN on the unconstrained scale.
    with np.errstate(all="ignore"):
        is_out_of_range = np.isnan(mechanism.free(values))
    if is_out_of_range.any():
        name = names[is_out_of_range.argmax()]
        raise ValueError(f"The entries of xi are {listing(names)}, and {name} is out of range.")
    return values


def require_xi(parameters: Parameters) -> Array:
    """Return ξ, or refuse parameters that lack it."""
    if parameters._xi is None:
        raise ValueError("xi is required. It holds the parameters of the missingness mechanism.")
    return parameters._xi


def read_proportions(name: str, value: Numbers) -> Array:
    """Check class proportions (g,), and scale them to sum to exactly 1."""
    pi = vector(name, value)
    if len(pi) < 2 or pi.min() <= 0 or abs(pi.sum() - 1) > _SUM_TOLERANCE:
        raise ValueError(
            f"{name} must be two or more positive proportions that sum to 1, but is "
            f"[{listing(pi)}], with sum {pi.sum():.6g}."
        )
    return pi / pi.sum()


def _read_means(mu: Numbers, g: int) -> Array:
    """Check the user's means, (p, g) or for one feature (g,), and return them as (g, p)."""
    means = numbers("mu", mu)
    if means.ndim == 1:
        means = means[None]
    if means.ndim != 2 or means.shape[1] != g or not means.size:
        message = (
            f"mu must be p×g, with a column for each of the {g} classes of pi, but has shape "
            f"{means.shape}."
        )
        if means.shape[:1] == (g,):
            message += " It looks transposed."
        raise ValueError(message)
    return np.ascontiguousarray(means.T)


def _read_covariances(sigma: Numbers, g: int, p: int) -> Array:
    """Check the user's covariances, and return them as (g, p, p), or (1, p, p) if common.

    The user's shape is (p, p, g) or (p, p). For one feature, it may be g variances or a single one.
    """
    matrices = numbers("sigma", sigma)
    if p == 1 and matrices.ndim < 2:
        shape = (1, 1) if matrices.size == 1 else (1, 1, -1)
        matrices = matrices.reshape(shape)
    if matrices.shape not in ((p, p), (p, p, g)):
        message = (
            f"sigma must have shape {(p, p, g)}, or {(p, p)} if common, to go with a mu of shape "
            f"{(p, g)}, but has shape {matrices.shape}."
        )
        if matrices.shape == (g, p, p):
            message += " Put the classes last, as np.dstack does."
        raise ValueError(message)
    if matrices.ndim == 2:
        return read_covariance("sigma", matrices)[None]
    return np.array([read_covariance(f"sigma[:, :, {k}]", matrices[..., k]) for k in range(g)])


def read_covariance(name: str, matrix: Array) -> Array:
    """Check that a matrix (p, p) is symmetric and positive definite, and make it exactly symmetric.

    The checks are made on the correlations, so that the units of the features do not matter.
    """
    variances = np.diag(matrix)
    if variances.min() > 0:
        sds = np.sqrt(variances)
        correlation = matrix / outer(sds, sds)
        if np.abs(correlation - correlation.T).max() > _SYMMETRY_TOLERANCE:
            raise ValueError(f"{name} is not symmetric. The classes belong on the last axis.")
        if np.linalg.eigvalsh(correlation)[0] > _MIN_EIGENVALUE:
            return (matrix + transposed(matrix)) / 2
    raise ValueError(
        f"{name} is not positive definite, so it is not a covariance matrix. If there is a matrix "
        "for each class, the classes belong on the last axis."
    )


def _read_names(pi: Numbers, mu: Numbers, g: int) -> tuple[pd.Index, pd.Index | None]:
    """Return the names of the classes and of the features, from the labels of ``pi`` and ``mu``."""
    # If a fit has no feature names, its ``pi`` is an array that has the attribute ``classes``.
    classes = getattr(pi, "classes", None)
    if isinstance(pi, pd.Series):
        classes = _names_in(pi.index)

    features = None
    if isinstance(mu, pd.DataFrame):
        features = _names_in(mu.index)
        columns = _names_in(mu.columns)
        if classes is None:
            classes = columns
        elif columns is not None and columns.tolist() != classes.tolist():
            raise ValueError(
                f"The columns of mu ({listing(columns)}) must be the classes of pi "
                f"({listing(classes)}), in the same order, which is also that of sigma."
            )

    if classes is None:
        return numbered_classes(g), features
    if not classes.is_unique:
        raise ValueError(
            f"The classes of pi and mu must differ from one another, but are {listing(classes)}."
        )
    return classes, features


def _names_in(index: pd.Index) -> pd.Index | None:
    """Return an index, or None if it is only the default numbering of pandas."""
    if isinstance(index, pd.RangeIndex) and index.start == 0:
        return None
    return index
