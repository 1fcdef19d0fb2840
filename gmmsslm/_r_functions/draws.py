"""Simulate rows from a mixture, and simulate which of their labels are missing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._fitting.likelihoods import missing_probabilities_by_class
from gmmsslm._inputs.arguments import generator_of, read_seed, whole_number
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.tables import read_rows, read_test_data, require_complete
from gmmsslm._record import Record, as_html, as_text, number_text
from gmmsslm._results.paralist import Model, read_parameters, require_xi
from gmmsslm._results.parameters import covariates_in, has_class_dependent_missingness
from gmmsslm._types import LabelColumn, MechanismName, Numbers, Seed, Table

# The spawn key that separates the random stream of `rlabel` from others with the same seed.
_RLABEL_SPAWN_KEY = 2**31 - 1


@dataclass(frozen=True, eq=False, repr=False)
class Draws(Record):
    """The result of `rmix`: simulated rows and their true classes.

    The attributes are pandas objects if the model's features have names, and otherwise arrays.

    Attributes
    ----------
    Y : DataFrame or (n, p) array
        The features.
    Z : DataFrame or (n, g) array
        The class indicators. Each row has 1 in the column of its class, and 0 elsewhere.
    clust : Series or (n,) array
        Each row's class.
    """

    Y: pd.DataFrame | Array
    Z: pd.DataFrame | Array
    clust: pd.Series | Array

    def _tidy(self) -> pd.DataFrame:
        """Return the features and the classes in one table."""
        return pd.DataFrame(self.Y).assign(clust=np.asarray(self.clust))

    def _heading(self) -> list[str]:
        """Return the sentence above the printed table."""
        return [f"Draws: {len(self.Y)} rows in Y, with their classes in clust and Z."]

    def __repr__(self) -> str:
        """Show the first and last rows."""
        table = self._tidy().to_string(float_format=number_text, max_rows=10, max_cols=8)
        return as_text(self._heading(), table, [])

    def _repr_html_(self) -> str:
        """Return the same printout for a notebook."""
        return as_html(self._heading(), self._tidy(), [])


def rmix(
    n: int,
    pi: Numbers | Model | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    *,
    paralist: Model | None = None,
    rng: Seed = None,
) -> Draws:
    """Simulate rows and their classes from a mixture model.

    Each row belongs to class k with the probability π_k, and its features are then drawn from
    N(μ_k, Σ_k). Here π_k, μ_k and Σ_k are the proportion, the mean and the covariance matrix of
    class k. There are g classes and p features. If ``paralist`` is a fit with other class
    distributions, those are used instead. A logistic fit has none, and is refused.

    Parameters
    ----------
    n : int
        The number of rows to draw.
    pi : (g,) array, optional
        The class proportions, which are positive and sum to 1. The index of a Series names
        the classes. A whole model may be given here in place of ``paralist``.
    mu : (p, g) array, optional
        The class means, with one column for each class. The index of a DataFrame names the
        features. With a single feature, a vector of g means will do.
    sigma : (p, p, g) or (p, p) array, optional
        One covariance matrix for each class, or one that is common to all classes. With a
        single feature, give g variances, or one number for a common variance.
    paralist : fitted model or dict, optional
        The whole model: a fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        Give either this or those three arguments. A parameter that is given as well as
        ``paralist`` replaces that part of it.
    rng : int or numpy.random.Generator, optional
        The seed or the source of the random numbers. By default, each call gives different rows.

    Returns
    -------
    Draws
        The features ``Y``, the classes ``clust``, and the class indicators ``Z``. These are pandas
        objects if the model's features have names, and otherwise arrays.

    See Also
    --------
    rlabel : Simulate which of the labels are missing.
    simulate : Simulate whole data sets from a fit.

    Notes
    -----
    For two classes with one feature, ``sigma=1`` and ``sigma=[1, 1]`` give the same distribution
    here. But they give different missingness mechanisms in `rlabel`, with opposite signs of ξ₁.

    Examples
    --------
    >>> rows = gm.rmix(4, [0.5, 0.5], [-10, 10], 1, rng=0)
    >>> rows.Y.shape, bool(((rows.Y[:, 0] > 0) == (rows.clust == 2)).all())
    ((4, 1), True)

    There are four rows of one feature. The classes are so far apart that the positive values are
    exactly those of class 2.
    """
    parameters = read_parameters(pi, mu, sigma, paralist)
    n = whole_number("n", n, 0)
    rows, codes = parameters.rule.draw((n,), generator_of(rng))
    index = None if parameters.features is None else pd.RangeIndex(n)
    features = Features(rows, parameters.features, index, parameters.levels)
    indicators = np.eye(parameters.g, dtype=int)[codes]  # (n, g)
    return Draws(
        Y=features.table(),
        Z=features.by_row(indicators, columns=parameters.classes),
        clust=features.by_row(parameters.classes.take(codes), "clust"),
    )


def rlabel(
    dat: Table,
    pi: Numbers | Model | None = None,
    mu: Numbers | None = None,
    sigma: Numbers | None = None,
    xi: Numbers | None = None,
    *,
    paralist: Model | None = None,
    mechanism: MechanismName | None = None,
    clust: LabelColumn | None = None,
    rng: Seed = None,
) -> pd.Series | Array:
    """Simulate which labels are missing: 1 for a missing label, and 0 for an observed one.

    The rows lose their labels independently, each with its own probability q. By default

        logit q = ξ₀ + ξ₁t,

    where t measures how hard the row is to classify. As in R, the model decides what t is:

    - For two classes with a common ``sigma``, t is the squared discriminant (log τ₁/τ₂)², where τ_k
      is the posterior probability of class k. It is small for a hard row, so **hard rows lose their
      labels when ξ₁ < 0**.
    - Otherwise t is the log of the entropy (see `get_entropy`). It is large for a hard row, so
      **hard rows lose their labels when ξ₁ > 0**.

    Only the shape of ``sigma`` matters, and not whether its matrices are equal. So with one
    feature, ``sigma=1`` and ``sigma=[1, 1]`` describe the same classes but give different
    mechanisms. To be explicit, give ``mechanism="margin"`` or ``mechanism="entropy"``.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        The features, with one row for each observation. If the model's features have names,
        the columns of a DataFrame are matched to them by name.
        If the mechanism of a fit has covariates, they must also be columns of ``dat``.
    pi : (g,) array, optional
        The class proportions, which are positive and sum to 1. The index of a Series names
        the classes. A whole model may be given here in place of ``paralist``.
    mu : (p, g) array, optional
        The class means, with one column for each class. The index of a DataFrame names the
        features. With a single feature, a vector of g means will do.
    sigma : (p, p, g) or (p, p) array, optional
        One covariance matrix for each class, or one that is common to all classes. With a
        single feature, give g variances, or one number for a common variance.
    xi : array, optional
        The parameters ξ of the mechanism. For the default mechanisms they are (ξ₀, ξ₁), with the
        signs described above. They are required, unless ``paralist`` has them.
    paralist : fitted model or dict, optional
        The whole model: a fit, its parameters, or a dict with the keys "pi", "mu" and "sigma".
        Give either this or those three arguments. A parameter that is given as well as
        ``paralist`` replaces that part of it.
    mechanism : str, optional
        The missingness mechanism, as in `gmmsslm`: "entropy", "margin" (the squared discriminant),
        "constant", "class", "class+entropy", "mixed" or "agreement". By default it is that of
        ``paralist``, if this is a full fit, and otherwise the one described above.
    clust : (n,) labels or str, optional
        The true class of every row, or the name of the column of ``dat`` that holds them. This is
        required for "class", "class+entropy" and "agreement", under which the probability of a
        missing label depends on the class.
    rng : int or numpy.random.Generator, optional
        The seed or the source of the random numbers. A seed starts a different stream here than in
        `rmix`, so it is safe to give both the same seed. A Generator is used as it is. By default,
        each call gives a different result.

    Returns
    -------
    Series or (n,) array
        The missing-label indicators. The result is a Series if ``dat`` is a DataFrame.

    See Also
    --------
    rmix : Simulate the rows.
    get_entropy : The entropy of each row.

    References
    ----------
    Ahfock and McLachlan (2020), An apparent paradox, Statistics and Computing 30.

    Examples
    --------
    The first row lies on the boundary between the classes, and the second is easy to classify.
    With a variance for each class, a positive ξ₁ removes the label of the hard row:

    >>> gm.rlabel([0, 5], [0.5, 0.5], [-1, 1], [1, 1], xi=[30, 10], rng=0)
    array([1, 0])

    With a common variance, it takes a negative ξ₁ to do the same:

    >>> gm.rlabel([0, 5], [0.5, 0.5], [-1, 1], 1, xi=[30, -10], rng=0)
    array([1, 0])
    """
    parameters = read_parameters(pi, mu, sigma, paralist, xi=xi, mechanism=mechanism)
    xi = require_xi(parameters)
    if clust is None:
        if has_class_dependent_missingness(parameters):
            raise ValueError(
                f"Under mechanism={parameters.mechanism!r}, the probability of a missing label "
                "depends on the class. Give the true classes as clust."
            )
        features = read_rows(dat, parameters)
        codes = None
    else:
        study = read_test_data(dat, clust, parameters, "clust")
        require_complete(study.labels, "clust")
        features = study.features
        codes = study.labels.codes

    _, _, log_tau = posterior(parameters.rule.scores(features.rows))
    covariates = covariates_in(dat, parameters)
    q_by_class = missing_probabilities_by_class(parameters.spec, xi, log_tau, covariates)
    # There is a single row of probabilities if they do not depend on the class.
    q = q_by_class[0] if len(q_by_class) == 1 else q_by_class[codes, np.arange(features.n)]
    is_missing = _separate_stream(rng).random(len(q)) < q
    return features.by_row(is_missing.astype(int), "missing")


def _separate_stream(rng: Seed | np.random.SeedSequence | Sequence[int]) -> np.random.Generator:
    """Return a generator that is independent of the one that `rmix` makes from the same seed.

    Otherwise the uniform numbers that chose the rows' classes would also choose their missing
    labels, and the missingness would depend on the class.
    """
    if isinstance(rng, np.random.SeedSequence):
        spawn_key = (*rng.spawn_key, _RLABEL_SPAWN_KEY)
        rng = np.random.SeedSequence(rng.entropy, spawn_key=spawn_key)
    elif isinstance(rng, int | float | np.number):
        rng = np.random.SeedSequence(read_seed(rng), spawn_key=(_RLABEL_SPAWN_KEY,))
    elif isinstance(rng, Sequence | np.ndarray):
        rng = np.random.SeedSequence(rng, spawn_key=(_RLABEL_SPAWN_KEY,))
    return np.random.default_rng(rng)
