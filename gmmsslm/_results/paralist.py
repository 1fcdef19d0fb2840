"""Parameters as a caller gives them, checked: R's separate arguments, a dict or a fit."""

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
from gmmsslm._labels.table import mechanism_of
from gmmsslm._record import Record
from gmmsslm._results.fitted import Fitted, require_parameters
from gmmsslm._results.parameters import Parameters, axis_labels, numbered_classes

# A fitted model, or a dict of parameters such as R's ``paralist``.
Model: TypeAlias = Fitted | Mapping[str, Any]

# Wide enough for proportions typed to four decimals.
_SUM_TOLERANCE = 2e-4


def read_xi(xi: Any, spec: Spec, classes: pd.Index) -> Array | None:
    """ξ for the spec's mechanism, or for R's if it has none."""
    if xi is None:
        return None
    spec = spec._replace(mechanism=read_mechanism(None, spec, len(classes)))
    labels = mechanism_of(spec, len(classes))
    names = labels.names(classes.tolist())
    if isinstance(xi, pd.Series) and set(xi.index) == set(names):
        xi = xi[names]
    values = vector("xi", xi, labels.size)
    with np.errstate(all="ignore"):
        outside = np.isnan(labels.free(values))
    if outside.any():
        raise ValueError(f"xi is {listing(names)}, and {names[outside.argmax()]} is out of range.")
    return values


def read_parameters(
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    paralist: Any = None,
    xi: Any = None,
    mechanism: Any = None,
) -> Parameters:
    """Check parameters. Each that is given beside ``paralist`` replaces that part of it."""
    if paralist is None and isinstance(pi, Fitted | Mapping):
        pi, paralist = None, pi
    parts = {"pi": pi, "mu": mu, "sigma": sigma}
    parts = {name: part for name, part in parts.items() if part is not None}
    if paralist is None:
        parameters = _from_parts(parts)
    elif isinstance(paralist, Fitted):
        parameters = _replaced(require_parameters(paralist, "This function")._changed(), parts)
    elif isinstance(paralist, Mapping) and {"pi", "mu", "sigma"} <= {*paralist, *parts}:
        complete = {"pi", "mu", "sigma"} <= set(paralist)
        parameters = _from_parts(paralist if complete else {**paralist, **parts})
        parameters = _replaced(parameters, parts)
        xi = paralist.get("xi") if xi is None else xi
        mechanism = paralist.get("mechanism") if mechanism is None else mechanism
    else:
        hint = " Print that, or pass it to tidy." if isinstance(paralist, Record) else ""
        raise ValueError(
            "The model, or paralist, must be a fit or a dict with pi, mu and sigma, "
            f"not this {type(paralist).__name__}.{hint}"
        )
    spec = parameters.spec
    own = read_mechanism(None, spec, parameters.g)
    spec = spec._replace(mechanism=read_mechanism(mechanism, spec, parameters.g))
    if xi is not None:
        return parameters._changed(spec=spec, _xi=read_xi(xi, spec, parameters.classes))
    # A model's ξ means nothing under another mechanism.
    return parameters._changed(spec=spec, _xi=parameters._xi if spec.mechanism == own else None)


def _from_parts(parts: Mapping[str, Any]) -> Parameters:
    if others := [name for name in ("power", "level_prob") if name in parts]:
        raise ValueError(
            f"A dict cannot describe a model with {listing(others)}. Pass the fit itself."
        )
    pi, mu, sigma = (parts.get(name) for name in ("pi", "mu", "sigma"))
    if absent := [name for name in ("pi", "mu", "sigma") if parts.get(name) is None]:
        raise ValueError(
            f"{' and '.join(absent)} not given. Give pi, mu and sigma, or paralist= with a fit "
            "or a dict of the three."
        )
    if isinstance(pi, pd.Series) and isinstance(mu, pd.DataFrame) and np.ndim(parts["sigma"]) == 2:
        pi = pi.loc[mu.columns] if set(pi.index) == set(mu.columns) else pi
    proportions = read_proportions("pi", pi)
    means = _read_means(mu, len(proportions))
    classes, features = _read_names(pi, mu, len(proportions))
    covariances = _read_covariances(_in_order(sigma, features, features), *means.shape)
    mixture = Mixture(proportions, means, covariances)
    if parts.get("df") is None:
        return gaussian_parameters(mixture, classes, features)
    df = vector("df", _in_order(parts["df"], classes))
    if df.min() <= 0 or len(df) not in (1, len(classes)):
        raise ValueError("df must be a positive number, or one for each class.")
    rule = StudentMixture(*mixture, df * np.ones(len(classes)))
    return Parameters(plain_spec(rule, "t"), rule, None, classes=classes, features=features)


def _in_order(part: Any, *names: pd.Index | None) -> Any:
    """A Series or DataFrame in the order of these names, if they are its own."""
    if not isinstance(part, pd.Series | pd.DataFrame):
        return part
    for axis, (own, wanted) in enumerate(zip(part.axes, names, strict=False)):
        if wanted is not None and own.is_unique and set(own) == set(wanted):
            part = part.reindex(wanted.tolist(), axis=axis)
    return part


def _replaced(parameters: Parameters, parts: dict[str, Any]) -> Parameters:
    """The same model, with the same names, but for some of ``pi``, ``mu`` and ``sigma``."""
    if not parts:
        return parameters
    spec, classes = parameters.spec, parameters.classes
    values = {block.name: block.values for block in parameters.rule.blocks()}
    if "mu" not in values:
        raise ValueError(f"{listing(parts)} cannot be replaced in a model without a density.")
    g, p = values["mu"].shape
    features = axis_labels(parameters, "feature")
    if "pi" in parts:
        pi = vector("pi", _in_order(parts["pi"], classes), g)
        values["pi"] = read_proportions("pi", pi)
    if "mu" in parts:
        values["mu"] = _read_means(_in_order(parts["mu"], features, classes), g)
        if values["mu"].shape != (g, p):
            raise ValueError(f"mu must have {p} rows, as in paralist.")
    if "sigma" in parts:
        values["sigma"] = _read_covariances(_in_order(parts["sigma"], features, features), g, p)
        form = plain_spec(Mixture(values["pi"], values["mu"], values["sigma"])).covariance
        was_default = spec.mechanism == default_mechanism(spec, g)
        spec = spec._replace(covariance=form, mechanism=None if was_default else spec.mechanism)
    return parameters._changed(spec=spec, rule=rule_from(spec, values))


def gaussian_parameters(
    mixture: Mixture, classes: pd.Index, features: pd.Index | None
) -> Parameters:
    return Parameters(plain_spec(mixture), mixture, None, classes=classes, features=features)


def require_xi(parameters: Parameters) -> Array:
    if parameters._xi is None:
        raise ValueError("xi is required: the parameters of the missing-label mechanism.")
    return parameters._xi


def read_proportions(name: str, value: Any) -> Array:
    pi = vector(name, value)
    if len(pi) < 2 or pi.min() <= 0 or abs(pi.sum() - 1) > _SUM_TOLERANCE:
        raise ValueError(
            f"{name} must be two or more positive proportions that sum to 1, but is "
            f"[{listing(pi)}], with sum {pi.sum():.6g}."
        )
    return pi / pi.sum()


def _read_means(mu: Any, g: int) -> Array:
    means = numbers("mu", mu)
    means = means[None] if means.ndim == 1 else means
    if means.ndim != 2 or means.shape[1] != g or not means.size:
        hint = " It looks transposed." if means.shape[:1] == (g,) else ""
        raise ValueError(
            f"mu must be p×g, with a column for each of the {g} classes of pi, but has shape "
            f"{means.shape}.{hint}"
        )
    return np.ascontiguousarray(means.T)


def _read_covariances(sigma: Any, g: int, p: int) -> Array:
    array = numbers("sigma", sigma)
    if p == 1 and array.ndim < 2:
        array = array.reshape((1, 1) if array.size == 1 else (1, 1, -1))
    if array.shape not in ((p, p), (p, p, g)):
        hint = " Put the classes last: np.dstack does." if array.shape == (g, p, p) else ""
        raise ValueError(
            f"sigma must have shape {(p, p, g)}, or {(p, p)} if common, to go with a mu of shape "
            f"{(p, g)}, but has shape {array.shape}.{hint}"
        )
    if array.ndim == 2:
        return read_covariance("sigma", array)[None]
    return np.array([read_covariance(f"sigma[:, :, {k}]", array[..., k]) for k in range(g)])


def read_covariance(name: str, matrix: Array) -> Array:
    """Check symmetry and definiteness on the correlation scale, where units do not matter."""
    variances = np.diag(matrix)
    if variances.min() > 0:
        correlation = matrix / outer(np.sqrt(variances), np.sqrt(variances))
        if np.abs(correlation - correlation.T).max() > 1e-6:
            raise ValueError(f"{name} is not symmetric. The classes belong on the last axis.")
        if np.linalg.eigvalsh(correlation)[0] > 1e-14:
            return (matrix + transposed(matrix)) / 2
    raise ValueError(
        f"{name} is not positive definite, so it is no covariance matrix. With several classes, "
        "they belong on the last axis."
    )


def _given(index: pd.Index) -> pd.Index | None:
    """pandas' default numbering names nothing."""
    return None if isinstance(index, pd.RangeIndex) and index.start == 0 else index


def _read_names(pi: Any, mu: Any, g: int) -> tuple[pd.Index, pd.Index | None]:
    classes = _given(pi.index) if isinstance(pi, pd.Series) else getattr(pi, "classes", None)
    features = None
    if isinstance(mu, pd.DataFrame):
        features, columns = _given(mu.index), _given(mu.columns)
        if classes is None:
            classes = columns
        elif columns is not None and columns.tolist() != classes.tolist():
            raise ValueError(
                f"The columns of mu ({listing(columns)}) must be the classes of pi "
                f"({listing(classes)}), in the same order, which is also that of sigma."
            )
    if classes is not None and not classes.is_unique:
        raise ValueError(f"The classes of pi and mu must differ, but are {listing(classes)}.")
    return numbered_classes(g) if classes is None else classes, features


def as_fitted(model: Any) -> Fitted:
    """What every verb begins with."""
    return model if isinstance(model, Fitted) else read_parameters(paralist=model)


def read_classifier(pi: Any, mu: Any, sigma: Any, paralist: Any) -> Fitted:
    """For R's functions that need only scores, and so take any fitted model as ``paralist``."""
    if pi is None and mu is None and sigma is None and paralist is not None:
        return as_fitted(paralist)
    return read_parameters(pi, mu, sigma, paralist)


def paraextract(object: Any) -> Parameters:
    """The parameters of a fit: ``pi``, ``mu``, ``sigma`` and, for a full fit, ``xi``.

    Parameters
    ----------
    object : a fit, parameters or a dict

    Returns
    -------
    Parameters

    Examples
    --------
    >>> list(gm.paraextract(gm.gmmsslm([0, 2, 5, 9], [1, 1, 2, 2], type="com")))
    ['pi', 'mu', 'sigma']
    """
    single = require_parameters(as_fitted(object), "paraextract")
    return read_parameters(paralist=single)._changed(_xi=single.estimated_xi)
