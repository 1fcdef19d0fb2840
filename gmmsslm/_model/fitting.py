"""Fitting the first paper's three estimators."""

from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array, moments
from gmmsslm._families.mixture import Mixture, from_moments
from gmmsslm._families.whitening import whiten
from gmmsslm._fitting.search import estimate
from gmmsslm._inputs.arguments import Seed, check_sizes, choice, listing, whole
from gmmsslm._inputs.data import Data, read_training
from gmmsslm._inputs.features import locate_columns, refuse_degenerate
from gmmsslm._inputs.labels import recoded
from gmmsslm._model.density_path import choose_density_weight
from gmmsslm._model.fit import Fit, fitted_xi
from gmmsslm._model.fit_checks import (
    check_determined,
    check_ending,
    require_every_class,
    require_more_rows_than_features,
)
from gmmsslm._model.options import TYPES, read_control, read_model
from gmmsslm._model.parameters import Parameters, numbered_classes, read_parameters, read_xi
from gmmsslm._warnings import warn


def gmmsslm(
    dat: Any,
    zm: Any,
    pi: Any = None,
    mu: Any = None,
    sigma: Any = None,
    paralist: Any = None,
    xi: Any = None,
    type: str = "full",
    iter_max: int = 500,
    *,
    rel_tol: float = 1e-9,
    ncov: int | None = None,
    starts: int | None = None,
    prior: float | None = None,
    weights: Any = None,
    density_weight: float | str = 1.0,
    rng: Seed = 0,
) -> Fit:
    """Fit a Gaussian mixture classifier to partly labelled rows by maximum likelihood.

    The full likelihood says that a label is missing with probability
    q = 1 / (1 + exp(−ξ₀ − ξ₁t)), where t is the row's log entropy or, for two classes with a
    common covariance, its squared discriminant.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        Numeric features.
    zm : labels, or the name of a column of ``dat``
        Only gaps (None, NaN, NA or blank text) are unlabelled.
    pi, mu, sigma, paralist : optional
        A start, which means one climb from there. The shape of ``sigma`` selects ``ncov``.
    xi : (2,), optional
        A start for ξ. Without one, or if it is worse than no mechanism, a logistic regression
        gives one.
    type : {"full", "ign", "com"}
        Model the mechanism, ignore it, or fit completely labelled rows.
    iter_max : int
        The most Newton steps of one climb.
    rel_tol : float
        A climb ends when a Newton step would gain less than this per row.
    ncov : {1, 2}, optional
        1 for a common covariance; 2, the default, for one per class.
    starts : int, optional
        How many starts to climb from. By default three (two for "ign"), and eight if those
        disagree or a class has few labels, unless the data are wide. They never vary by run.
    prior : float, optional
        Pseudo-observations per class, each spread like the whole data. They keep covariances
        proper when a class has few labels.
    weights : numbers, or the name of a column of ``dat``, optional
        Frequency weights: the same as repeating rows.
    density_weight : float in (0, 1], or "cv"
        The weight on the claim that the features are a Gaussian mixture. Lower it when the
        unlabelled rows mislead. "cv" chooses it by how well held-out labels and gaps are
        predicted, and keeps the scores in ``density_path``.
    rng : seed or Generator
        Draws the folds of ``density_weight="cv"``; nothing else is random.

    Returns
    -------
    Fit

    Examples
    --------
    >>> truth = {"pi": [0.5, 0.5], "mu": [[0, 2]], "sigma": [1, 2]}
    >>> rows = gm.rmix(500, **truth, rng=1)
    >>> hidden = gm.rlabel(rows.Y, **truth, xi=[3, 4], rng=2)
    >>> fit = gm.gmmsslm(rows.Y, np.where(hidden, np.nan, rows.clust))
    >>> fit.convergence, fit.link, fit.mu.round().astype(int).tolist()
    (0, 'log entropy', [[0, 2]])
    """
    choice("type", type, TYPES)
    data = read_training(dat, zm, weights)
    start, xi_start = None, read_xi(xi)
    if any(given is not None for given in (pi, mu, sigma, paralist)):
        if starts not in (None, 1):
            raise ValueError(
                "Given parameters mean one climb. Leave out starts, or the parameters."
            )
        parameters = read_parameters(pi, mu, sigma, paralist, xi)
        if ncov not in (None, parameters.ncov):
            raise ValueError(f"ncov={ncov!r}, but the shape of sigma means ncov={parameters.ncov}.")
        data, start = _align_start(data, parameters)
        ncov, xi_start = parameters.ncov, parameters._xi
    model = read_model(type, ncov, prior, density_weight)
    control = read_control(starts, iter_max, rel_tol)
    check_determined(data, type, has_start=start is not None)

    path = None
    try:
        if isinstance(density_weight, str):
            model, path = choose_density_weight(data, model, control, np.random.default_rng(rng))
        found = estimate(data.sample(), model, control, start, xi_start)
    except np.linalg.LinAlgError:
        refuse_degenerate(data.features.take(data.counts > 0))
    status = check_ending(found, data, model)
    missing = data.labels.codes < 0
    return Fit(
        found.mixture.select(0),
        read_xi(xi) if found.xi is None else found.xi[0],
        data.labels.classes,
        data.features.columns,
        type=type,
        loglik=float(found.loglik[0]),
        iteration=int(found.iterations[0]),
        starts=int(found.starts[0]),
        collapsed=int(found.collapsed[0]),
        n=_total(data.counts),
        n_unlabelled=_total(data.counts[missing]),
        density_path=path,
        _status=status,
        _objective_value=float(found.objective_value[0]),
        _model=model,
        _control=control,
        _data=data,
    )


def _total(counts: Array) -> float:
    total = float(counts.sum())
    return int(total) if total.is_integer() else total


def _align_start(data: Data, start: Parameters) -> tuple[Data, Mixture]:
    """The data coded by the start's classes, and the start in the data's column order."""
    features, labels, (pi, mu, sigma) = data.features, data.labels, start._mixture
    if start.p != features.p:
        raise ValueError(f"mu has {start.p} rows, but dat has {features.p} feature columns.")
    if start.features is not None and features.columns is not None:
        order = np.argsort(locate_columns(features.table(), start.features.tolist(), "dat"))
        mu, sigma = mu[:, order], sigma[:, order][:, :, order]
    # A start without class names serves any g labels, taken in their sorted order.
    unnamed = start.classes.equals(numbered_classes(start.g))
    fits_as_is = set(labels.classes) <= set(start.classes)
    if fits_as_is or not (unnamed and len(labels.classes) == start.g):
        labels = recoded(labels, start.classes, "zm")
    return data._replace(labels=labels), Mixture(pi, mu, sigma).select(None)


def initialvalue(dat: Any, zm: Any, g: int | None = None, ncov: int = 2) -> Parameters:
    """Estimate the mixture from the labelled rows alone, as a start for `gmmsslm`.

    These are the maximum-likelihood proportions, means and covariances (divisor n). A covariance
    that would be singular gets one pseudo-observation's worth of the whole data's, with a warning.

    Examples
    --------
    >>> gm.initialvalue([0, 2, 5, 9, 4], ["a", "a", "b", "b", None]).sigma.ravel().round(6)
    array([1., 4.])
    """
    data = read_training(dat, zm)
    common = choice("ncov", ncov, (1, 2)) == 1
    if g is not None and set(data.labels.classes) <= set(range(1, whole("g", g, 2) + 1)):
        data = data._replace(labels=recoded(data.labels, numbered_classes(int(g)), "zm"))
    require_every_class(data, "Label rows of every class.")
    check_sizes(g=(g, len(data.labels.classes)))
    require_more_rows_than_features(data)
    try:
        white, whitening = whiten(data.sample())
    except np.linalg.LinAlgError:
        refuse_degenerate(data.features)
    sums = moments(white.rows, white.labelled)
    mixture = from_moments(sums, common)
    singular = np.linalg.eigvalsh(mixture.sigma[0])[:, 0] < 1e-12
    if singular.any():
        which = "the classes" if common else f"class {listing(data.labels.classes[singular])}"
        warn(
            f"The labelled rows of {which} give a singular covariance, so one pseudo-observation "
            "of the whole data's covariance was added."
        )
        counts = sums[0, :, 0, 0].sum(keepdims=True) if common else sums[0, :, 0, 0]
        share = (singular / (counts + 1))[:, None, None]
        mixture.sigma[0] += share * (np.eye(data.features.p) - mixture.sigma[0])
    estimate = whitening.undo(mixture).select(0)
    return Parameters(estimate, None, data.labels.classes, data.features.columns)


def paraextract(object: Any) -> Parameters:
    """The parameters of a fit: ``pi``, ``mu``, ``sigma`` and, for a full fit, ``xi``.

    Examples
    --------
    >>> list(gm.paraextract(gm.gmmsslm([0, 2, 5, 9], [1, 1, 2, 2], type="com")))
    ['pi', 'mu', 'sigma']
    """
    parameters = read_parameters(None, None, None, object)
    xi = fitted_xi(object) if isinstance(object, Fit) else parameters._xi
    return Parameters(parameters._mixture, xi, parameters.classes, parameters.features)
