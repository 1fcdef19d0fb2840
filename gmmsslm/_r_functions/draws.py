"""Drawing rows from a mixture, and hiding their labels by the mechanism."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.posterior import posterior
from gmmsslm._fitting.likelihoods import missing_probabilities_by_class
from gmmsslm._inputs.arguments import whole
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.tables import read_judged, read_rows, require_complete
from gmmsslm._record import Record
from gmmsslm._results.paralist import read_parameters, require_xi
from gmmsslm._results.parameters import covariates_in, has_class_dependent_missingness
from gmmsslm._types import Seed

_SALT = 2**31 - 1


@dataclass(frozen=True, eq=False, repr=False)
class Draws(Record):
    """Rows ``Y`` (n×p), their classes ``clust``, and those as an n×g indicator matrix ``Z``."""

    Y: Any
    Z: Any
    clust: Any

    def _tidy(self) -> pd.DataFrame:
        return pd.DataFrame(self.Y).assign(clust=np.asarray(self.clust))

    def __repr__(self) -> str:
        table = self._tidy().to_string(float_format="{:.4g}".format, max_rows=10, max_cols=8)
        return f"Draws: {len(self.Y)} rows in Y, with their classes in clust and Z\n{table}"


def rmix(
    n: int,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    *,
    paralist: Any = None,
    rng: Seed = None,
) -> Draws:
    """Draw n independent rows from a mixture; pandas out if the features have names.

    Parameters
    ----------
    n : int
        The number of rows.
    pi : (g,) array, optional
        The class proportions. A Series names the classes.
    mu : (p, g) array, optional
        The class means.
    sigma : (p, p, g) array, or (p, p) if common, optional
        The covariances.
    paralist : a fit, parameters or a dict, optional
        The whole model. Any part given beside it replaces its own.
    rng : seed or Generator, optional
        The source of randomness.

    Returns
    -------
    Draws

    See Also
    --------
    rlabel, simulate

    Examples
    --------
    >>> rows = gm.rmix(4, [0.5, 0.5], [-10, 10], 1, rng=0)
    >>> rows.Y.shape, bool(((rows.Y[:, 0] > 0) == (rows.clust == 2)).all())
    ((4, 1), True)
    """
    parameters = read_parameters(pi, mu, sigma, paralist)
    rows, codes = parameters.rule.draw((whole("n", n, 0),), np.random.default_rng(rng))
    index = None if parameters.features is None else pd.RangeIndex(len(codes))
    features = Features(rows, parameters.features, index, parameters.levels)
    indicators = np.eye(parameters.g, dtype=int)[codes]
    return Draws(
        features.table(),
        features.by_row(indicators, columns=parameters.classes),
        features.by_row(parameters.classes.take(codes), "clust"),
    )


def rlabel(
    dat: Any,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    xi: Any = None,
    *,
    paralist: Any = None,
    mechanism: str | None = None,
    clust: Any = None,
    rng: Seed = None,
) -> Any:
    """Draw which labels are missing: 1 for missing, 0 for kept, each row with its own chance q.

    Hard rows lose their labels when ξ₁ > 0, except for two classes with a common p×p ``sigma``,
    where the covariate is the squared discriminant and they do so when ξ₁ < 0. That is R's rule;
    ``mechanism`` chooses as in `gmmsslm`, and a full fit brings its own. Those that depend on the
    class need the rows' classes in ``clust``, and a fit's covariates must be columns of ``dat``.

    A seed gives a stream of its own, so the seed of `rmix` can be used again. A Generator is used
    as it is.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features. Columns are matched by name where the model has names.
    pi : (g,) array, optional
        The class proportions. A Series names the classes.
    mu : (p, g) array, optional
        The class means.
    sigma : (p, p, g) array, or (p, p) if common, optional
        The covariances.
    xi : array, optional
        The mechanism's parameters: by default its intercept and slope.
    paralist : a fit, parameters or a dict, optional
        The whole model. Any part given beside it replaces its own.
    mechanism : str, optional
        As in `gmmsslm`.
    clust : labels, or the name of a column of ``dat``, optional
        The rows' classes.
    rng : seed or Generator, optional
        The source of randomness.

    Returns
    -------
    Series or (n,) array

    See Also
    --------
    rmix, get_entropy

    References
    ----------
    Ahfock and McLachlan (2020), An apparent paradox, Statistics and Computing 30.

    Examples
    --------
    >>> gm.rlabel([0, 5], [0.5, 0.5], [-1, 1], [1, 1], xi=[30, 10], rng=0)
    array([1, 0])
    """
    parameters = read_parameters(pi, mu, sigma, paralist, xi, mechanism)
    xi = require_xi(parameters)
    if clust is None:
        if has_class_dependent_missingness(parameters):
            raise ValueError(
                f"Under mechanism={parameters.mechanism!r} a missing label depends on the class. "
                "Give clust."
            )
        features, codes = read_rows(dat, parameters), None
    else:
        study = read_judged(dat, clust, parameters, "clust")
        features, labels = study.features, study.labels
        require_complete(labels, "clust")
        codes = labels.codes
    log_tau = posterior(parameters.rule.scores(features.rows))[2]
    chances = missing_probabilities_by_class(
        parameters.spec, xi, log_tau, covariates_in(dat, parameters)
    )
    q = chances[0] if len(chances) == 1 else chances[codes, np.arange(features.n)]
    return features.by_row((_own_stream(rng).random(len(q)) < q).astype(int), "missing")


def _own_stream(rng: Any) -> np.random.Generator:
    """A seed shared with `rmix` must not give the uniforms that chose the rows' classes."""
    if isinstance(rng, np.random.SeedSequence):
        rng = np.random.SeedSequence(rng.entropy, spawn_key=(*rng.spawn_key, _SALT))
    elif isinstance(rng, Integral | Sequence | np.ndarray):
        rng = np.random.SeedSequence(rng, spawn_key=(_SALT,))  # type: ignore[arg-type]
    return np.random.default_rng(rng)
