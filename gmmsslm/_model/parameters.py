"""The parameters type that every estimator returns, and the check of parameters given by hand."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array, outer, transposed
from gmmsslm._families.mixture import Mixture
from gmmsslm._inputs.arguments import listing, numbers, vector
from gmmsslm._record import Record

if TYPE_CHECKING:
    from gmmsslm._inputs.data import Data

# Wide enough for proportions typed to four decimals.
_SUM_TOLERANCE = 2e-4


class _Proportions(np.ndarray):
    """An array ``pi`` that remembers its classes, which would become 1..g when it is passed on.

    Whatever is computed from it is a plain array.
    """

    classes: pd.Index | None = None

    def __array_wrap__(self, array: Any, *context: Any) -> Any:  # type: ignore[override]
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


@dataclass(frozen=True, eq=False, repr=False)
class Parameters(Record):
    """A Gaussian mixture with named classes, as any ``paralist`` argument takes.

    Attributes
    ----------
    pi : (g,) class proportions; a Series if the features have names.
    mu : (p, g) class means; a DataFrame if the features have names.
    sigma : (p, p, g) array of covariances, or (p, p) when they are common.
    xi : (2,) array of the mechanism's intercept and slope, or None.
    classes : the class labels, in the order of the last axis.
    features : the feature names, or None.
    p, g, ncov : the numbers of features and classes; 1 for a common covariance, else 2.
    """

    _mixture: Mixture
    _xi: Array | None
    classes: pd.Index
    features: pd.Index | None
    _data: "Data | None" = field(default=None, kw_only=True)

    @property
    def pi(self) -> Any:
        pi: Any = self._mixture.pi.copy()
        if self.features is not None:
            return pd.Series(pi, index=self.classes, name="pi")
        if self.classes.tolist() != list(range(1, self.g + 1)):
            pi = pi.view(_Proportions)
            pi.classes = self.classes
        return pi

    @property
    def mu(self) -> Any:
        mu = self._mixture.mu.T.copy()
        return mu if self.features is None else pd.DataFrame(mu, self.features, self.classes)

    @property
    def sigma(self) -> Array:
        sigma = self._mixture.sigma
        return (sigma[0] if self.ncov == 1 else np.moveaxis(sigma, 0, -1)).copy()

    @property
    def xi(self) -> Array | None:
        return None if self._xi is None else self._xi.copy()

    @property
    def p(self) -> int:
        return self._mixture.mu.shape[1]

    @property
    def g(self) -> int:
        return len(self.classes)

    @property
    def ncov(self) -> int:
        return 1 if len(self._mixture.sigma) == 1 else 2

    def keys(self) -> list[str]:
        """The parts that R's list has."""
        return ["pi", "mu", "sigma"] + ["xi"] * (self._xi is not None)

    def __repr__(self) -> str:
        covariance = "common" if self.ncov == 1 else "distinct"
        lines = [f"Gaussian mixture with {covariance} covariance", class_table(self)]
        if self._xi is not None:
            lines.append(f"xi0 = {self._xi[0]:.4g}, xi1 = {self._xi[1]:.4g}")
        return "\n".join(lines)


def feature_names(parameters: Parameters) -> list[Any]:
    if parameters.features is None:
        return [f"x{j + 1}" for j in range(parameters.p)]
    return parameters.features.tolist()


def class_frame(parameters: Parameters) -> pd.DataFrame:
    """Each class's proportion, means and standard deviations, a column per class."""
    pi, mu, sigma = parameters._mixture
    sd = np.broadcast_to(np.sqrt(sigma.diagonal(0, 1, 2)), mu.shape)
    names = [f"{what} {name}" for what in ("mean", "sd") for name in feature_names(parameters)]
    values = np.vstack([pi, mu.T, sd.T])
    return pd.DataFrame(values, ["proportion", *names], parameters.classes.tolist())


def class_table(parameters: Parameters) -> str:
    return class_frame(parameters).to_string(float_format="{:.4g}".format, max_rows=22)


def numbered_classes(g: int) -> pd.Index:
    return pd.Index(np.arange(1, g + 1))


def read_xi(xi: Any) -> Array | None:
    if isinstance(xi, pd.Series) and set(xi.index) == {"xi0", "xi1"}:
        xi = xi.sort_index()
    return None if xi is None else vector("xi", xi, 2)


def read_parameters(
    pi: Any, mu: Any, sigma: Any, paralist: Any = None, xi: Any = None
) -> Parameters:
    """Check parameters. As in R, ``paralist`` overrides ``pi``, ``mu`` and ``sigma``."""
    if paralist is None and isinstance(pi, Parameters | Mapping) and mu is None:
        paralist = pi
    if isinstance(paralist, Parameters):
        xi = paralist._xi if xi is None else read_xi(xi)
        return Parameters(paralist._mixture, xi, paralist.classes, paralist.features)
    if paralist is not None:
        if not isinstance(paralist, Mapping) or not {"pi", "mu", "sigma"} <= set(paralist):
            raise ValueError(
                "The model, or paralist, must be a Gaussian fit or a dict with pi, mu and sigma, "
                f"not this {type(paralist).__name__}."
            )
        pi, mu, sigma = paralist["pi"], paralist["mu"], paralist["sigma"]
        xi = paralist.get("xi") if xi is None else xi
    if absent := [name for name, x in (("pi", pi), ("mu", mu), ("sigma", sigma)) if x is None]:
        raise ValueError(
            f"{' and '.join(absent)} not given. Give pi, mu and sigma, or paralist= with a fit "
            "or a dict of the three."
        )
    if isinstance(pi, pd.Series) and isinstance(mu, pd.DataFrame) and np.ndim(sigma) == 2:
        pi = pi.loc[mu.columns] if set(pi.index) == set(mu.columns) else pi
    proportions = read_proportions("pi", pi)
    means = _read_means(mu, len(proportions))
    classes, features = _read_names(pi, mu, len(proportions))
    if isinstance(sigma, pd.DataFrame) and features is not None and set(sigma) == set(features):
        rows = features if set(sigma.index) == set(features) else None
        sigma = sigma.loc[rows, features] if rows is not None else sigma
    mixture = Mixture(proportions, means, _read_covariances(sigma, *means.shape))
    return Parameters(mixture, read_xi(xi), classes, features)


def require_xi(parameters: Parameters) -> Array:
    if parameters._xi is None:
        raise ValueError("xi is required: the intercept and slope of the missing-label mechanism.")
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
