"""Fitting the first paper's three estimators."""

from dataclasses import replace
from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array, moments
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import Rule
from gmmsslm._core.spec import Spec
from gmmsslm._estimators.density_path import choose_density_weight
from gmmsslm._estimators.fit_checks import (
    check_determined,
    check_ending,
    require_every_class,
    require_more_rows_than_features,
    warn_of_unseen_cells,
)
from gmmsslm._families.shared.mixture import from_moments
from gmmsslm._families.shared.whitening import has_blanks, whiten
from gmmsslm._families.table import rule_from
from gmmsslm._fitting.search import Control, estimate
from gmmsslm._fitting.votes import estimate_with_votes
from gmmsslm._inputs.arguments import Seed, check_sizes, choice, listing, whole
from gmmsslm._inputs.features import locate_columns
from gmmsslm._inputs.labels import recoded
from gmmsslm._inputs.options import TYPES, read_control, read_spec
from gmmsslm._inputs.reading import read_study
from gmmsslm._inputs.study import Study, naming_degenerate_columns, read_training
from gmmsslm._results.fit import Fit, fitted_xi
from gmmsslm._results.given import gaussian_parameters, read_parameters, read_xi
from gmmsslm._results.parameters import (
    Parameters,
    describe,
    feature_names,
    numbered_classes,
    reordered,
)
from gmmsslm._warnings import warn


def gmmsslm(
    dat: Any,
    zm: Any = None,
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
    covariance: str | None = None,
    shrinkage: float = 0.0,
    transform: str | None = None,
    family: str | None = None,
    mechanism: str | None = None,
    covariates: Any = None,
    late: Any = None,
    votes: Any = None,
    starts: int | None = None,
    prior: float | None = None,
    weights: Any = None,
    sampling_weights: Any = None,
    groups: Any = None,
    density_weight: float | str = 1.0,
    rng: Seed = 0,
    na_values: Any = None,
) -> Fit:
    """Fit a Gaussian mixture classifier to partly labelled rows by maximum likelihood.

    The full likelihood says that a label is missing with probability
    q = 1 / (1 + exp(−ξ₀ − ξ₁t)), where t is the row's log entropy or, for two classes with a
    common covariance, its squared discriminant.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        Numeric features, and factors of dtype ``category``. Blank cells are taken as missing at
        random.
    zm : labels, or the name of a column of ``dat``
        Only gaps (None, NaN, NA or blank text) are unlabelled.
    pi, mu, sigma, paralist : optional
        A start, which means one run from there. The shape of ``sigma`` selects ``ncov``.
    xi : array, optional
        A start for ξ. Without one, or if it is worse than no mechanism, a logistic regression
        gives one.
    type : {"full", "ign", "com"}
        Model the mechanism, ignore it, or fit completely labelled rows.
    iter_max : int
        The most Newton steps of one run.
    rel_tol : float
        A run ends when a Newton step would gain less than this per row.
    ncov : {1, 2}, optional
        1 for a common covariance; 2, the default, for one per class.
    covariance : str, optional
        In place of ``ncov``, one of mclust's 14 forms, from "EII" to "VVV". The letters say whether
        the classes' volume, shape and orientation are equal, varying or those of the identity.
    shrinkage : float in [0, 1]
        Pulls covariances towards their diagonals, so that a fit exists with few labels for its
        features.
    transform : {"power"}, optional
        Fit the classes after a Yeo–Johnson power of each feature, which removes skew.
    family : {"gaussian", "t", "skew_t", "logistic"}, optional
        The shape of the classes; Gaussian unless a start says otherwise. Each t class has its
        own degrees of freedom ``df``, and ``sigma`` is then its scale matrix. "skew_t" adds
        slants ``alpha``. "logistic" has no density, only a rule: linear at ``ncov=1`` and
        quadratic at 2.
    mechanism : str, optional
        Why labels are missing, for a full fit. The default is R's rule, as above. "entropy",
        "margin" and "constant" make t log entropy, the squared discriminant or nothing. "class"
        gives each class its own ξ₀, and "class+entropy" has t too. "mixed" loses a share of labels
        at random and the rest by entropy. "agreement" says P(label k) = s·τ_k^R.
    covariates : names of columns of ``dat``, or a table, optional
        Numbers or text, such as site or year, that enter the chance of a gap but not the classes.
    late : labels, on all or a part of the index, optional
        Classes found for unlabelled rows after a first round. They count as labels for the
        classes, and as gaps for the mechanism.
    votes : the result of `as_votes`, or a table with a column per rater, optional
        Fit a hidden class behind both the features and the votes, with a confusion matrix for each
        rater and no mechanism. ``zm`` is then optional, for rows whose class is certain.
    starts : int, optional
        How many starts to run from. By default three (two for "ign"), and eight if those
        disagree or a class has few labels, unless the data are wide. They never vary by run.
    prior : float, optional
        Pseudo-observations per class, each spread like the whole data. They keep covariances
        proper when a class has few labels. For "logistic" it is the ridge, by default 1.
    weights : numbers, or the name of a column of ``dat``, optional
        Frequency weights: the same as repeating rows.
    sampling_weights : numbers, or the name of a column of ``dat``, optional
        Inverse chances of being sampled, on any scale. Standard errors are then design-based.
    groups : values, or the name of a column of ``dat``, optional
        Marks the rows of one patient or lesion. The estimates stay as they are; standard errors,
        the test of the mechanism, the bootstrap and folds allow for the dependence.
    density_weight : float in (0, 1], or "cv"
        The weight on the claim that the features are a Gaussian mixture. Lower it when the
        unlabelled rows mislead. "cv" chooses it by how well held-out labels and gaps are
        predicted, and keeps the scores in ``density_path``.
    rng : seed or Generator
        Draws the folds of ``density_weight="cv"``; nothing else is random.
    na_values : a value or a list, optional
        Further codes for a missing label, such as 99 or "Refused".

    Returns
    -------
    Fit

    References
    ----------
    Ahfock and McLachlan (2020), An apparent paradox, Statistics and Computing 30.

    Lyu (2023), Analysis of estimating the Bayes rule for Gaussian mixture models with a specified
    missing-data mechanism, arXiv:2210.13785.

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
    data = read_study(
        dat,
        zm,
        weights=weights,
        late=late,
        covariates=covariates,
        votes=votes,
        groups=groups,
        sampling_weights=sampling_weights,
        na_values=na_values,
    )
    type, start = _type_for(data, type, mechanism, density_weight), None
    if any(given is not None for given in (pi, mu, sigma, paralist)):
        if starts not in (None, 1):
            raise ValueError("Given parameters mean one run. Leave out starts, or the parameters.")
        start = read_parameters(pi, mu, sigma, paralist, None, mechanism)
        if ncov not in (None, start.ncov):
            raise ValueError(f"ncov={ncov!r}, but the shape of sigma means ncov={start.ncov}.")
        data, start = align_start(data, start)
        covariance, family = covariance or start.covariance, family or start.family
        transform = transform or start.spec.transform
        mechanism = start.spec.mechanism if type == "full" else mechanism
    spec = read_spec(
        type,
        len(data.labels.classes),
        ncov=ncov,
        covariance=covariance,
        shrinkage=shrinkage,
        transform=transform,
        family=family,
        mechanism=mechanism,
        prior=prior,
        density_weight=density_weight,
    )
    spec = data.for_spec(spec)
    control = read_control(starts, iter_max, rel_tol)
    check_determined(data, type, spec, has_start=start is not None)
    warn_of_unseen_cells(data, spec)
    path = None
    if isinstance(density_weight, str):
        with naming_degenerate_columns(data):
            spec, path = choose_density_weight(data, spec, control, np.random.default_rng(rng))
    fit = fit_data(data, type, spec, control, start, read_xi(xi, spec, data.labels.classes))
    return fit if path is None else replace(fit, density_path=path)


def _type_for(data: Study, type: str, mechanism: Any, density_weight: Any) -> str:
    if data.votes is not None:
        if mechanism is not None or data.described or data.late is not None:
            raise ValueError(
                "With votes, the raters' model takes the place of a mechanism. Leave out mechanism "
                "and covariates, and put late labels in zm."
            )
        if isinstance(density_weight, str):
            raise ValueError("With votes, give density_weight as a number.")
        return "ign"
    if data.described and type != "full":
        raise ValueError(
            f"covariates enter the chance of a gap, which type={type!r} does not model."
        )
    return type


def fit_data(
    data: Study,
    type: str,
    spec: Spec,
    control: Control,
    start: Parameters | None = None,
    xi: Array | None = None,
) -> Fit:
    """Fit checked data. Types other than "full" only echo ``xi``, as R does."""
    rule = None if start is None else _starting_rule(start, spec).select(None)
    first_xi, raters = xi, None
    if xi is None and start is not None and start.spec.covariates == spec.covariates:
        first_xi = start._xi
    with naming_degenerate_columns(data):
        if data.votes is None:
            found = estimate(data.sample(), spec, control, rule, first_xi)
        else:
            found, raters = estimate_with_votes(
                data.sample(), data.votes.matrix, spec, control, rule
            )
    status = check_ending(found, data, spec)
    blank = has_blanks(data.features.rows[None])
    return Fit(
        spec,
        _with_proportions(found.rule.select(0), spec, data),
        xi if found.xi is None else found.xi[0],
        data.labels.classes,
        data.features.columns,
        type=type,
        loglik=float(found.loglik[0]),
        iteration=int(found.iterations[0]),
        starts=int(found.starts[0]),
        collapsed=int(found.collapsed[0]),
        n=total_count(data.counts),
        n_unlabelled=total_count(data.counts[data.unlabelled]),
        n_late=0 if data.late is None else total_count(data.counts[data.late]),
        n_blank=total_count(np.isnan(data.features.rows).sum(0) * data.counts) if blank else 0,
        n_units=None if data.units is None else len(np.unique(data.units[data.counts > 0])),
        density_path=None,
        levels=data.features.levels,
        covariates=data.described,
        ignored=data.ignored,
        raters=raters,
        rater_names=None if data.votes is None else data.votes.raters,
        status=status,
        objective_value=float(found.objective_value[0]),
        control=control,
        study=data,
    )


def _starting_rule(start: Parameters, spec: Spec) -> Rule:
    """The start's blocks as a rule of the spec, which must have no others."""
    values = {block.name: block.values for block in start.rule.blocks()}
    if "sigma" in values and spec.common != start.spec.common:
        pooled = np.einsum("k,kij->ij", values["pi"], values["sigma"])
        values["sigma"] = pooled[None].repeat(1 if spec.common else start.g, axis=0)
    try:
        return rule_from(spec, values)
    except KeyError as absent:
        raise ValueError(
            f"The start has {describe(start.spec)}, and so no {absent} for a fit of "
            f"{describe(spec)}. Leave the start out."
        ) from None


def _with_proportions(rule: Rule, spec: Spec, data: Study) -> Rule:
    """A rule without a density implies proportions only through the rows: their mean posterior."""
    if rule.has_density:
        return rule
    pi = posterior(rule.scores(data.features.rows))[1] @ data.counts / data.counts.sum()
    return rule_from(spec, {block.name: block.values for block in rule.blocks()} | {"pi": pi})


def total_count(counts: Array) -> float:
    total = round(float(counts.sum()), 9)  # scaled sampling weights sum to n only within rounding
    return int(total) if total.is_integer() else total


def align_start(data: Study, start: Parameters) -> tuple[Study, Parameters]:
    """The data coded by the start's classes, and the start in the data's column order."""
    features, labels = data.features, data.labels
    if start.p != features.p:
        raise ValueError(f"mu has {start.p} rows, but dat has {features.p} feature columns.")
    if start.levels or features.levels:
        start_levels = {j: levels.tolist() for j, levels in start.levels.items()}
        levels = {j: levels.tolist() for j, levels in features.levels.items()}
        if start_levels != levels or feature_names(start) != list(features.table()):
            raise ValueError(
                "With factors, a start needs dat's columns and levels, in their order."
            )
    elif start.features is not None and features.columns is not None:
        order = np.argsort(locate_columns(features.table(), start.features.tolist(), "dat"))
        start = reordered(start, "feature", order)
    # A start without class names serves any g labels, taken in their sorted order.
    unnamed = start.classes.equals(numbered_classes(start.g))
    fits_as_is = set(labels.classes) <= set(start.classes)
    if data.votes is not None and not (
        unnamed or start.classes.tolist() == labels.classes.tolist()
    ):
        raise ValueError("With votes, a start needs their classes, in their order.")
    if data.votes is None and (fits_as_is or not (unnamed and len(labels.classes) == start.g)):
        labels = recoded(labels, start.classes, "zm")
    return data._replace(labels=labels), start


def initialvalue(
    dat: Any, zm: Any, g: int | None = None, ncov: int = 2, *, na_values: Any = None
) -> Parameters:
    """Estimate the mixture from the labelled rows alone, as a start for `gmmsslm`.

    These are the maximum-likelihood proportions, means and covariances (divisor n). A covariance
    that would be singular gets one pseudo-observation's worth of the whole data's, with a warning.

    Parameters
    ----------
    dat : DataFrame or (n, p) array
        Numeric features.
    zm : labels with gaps, or the name of a column of ``dat``
        None, NaN, NA and blank text are unlabelled.
    g : int, optional
        The number of classes; checked if given.
    ncov : {1, 2}
        1 for a common covariance, and 2 for one per class.
    na_values : a value or a list, optional
        Further codes for a missing label.

    Returns
    -------
    Parameters

    Examples
    --------
    >>> gm.initialvalue([0, 2, 5, 9, 4], ["a", "a", "b", "b", None]).sigma.ravel().round(6)
    array([1., 4.])
    """
    data = read_training(dat, zm, na_values=na_values)
    common = choice("ncov", ncov, (1, 2)) == 1
    if g is not None and set(data.labels.classes) <= set(range(1, whole("g", g, 2) + 1)):
        data = data._replace(labels=recoded(data.labels, numbered_classes(int(g)), "zm"))
    require_every_class(data, "Label rows of every class.")
    check_sizes(g=(g, len(data.labels.classes)))
    require_more_rows_than_features(data)
    with naming_degenerate_columns(data):
        white, whitening = whiten(data.sample())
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
    return gaussian_parameters(estimate, data.labels.classes, data.features.columns)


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
    parameters = read_parameters(paralist=object)
    return parameters._changed(_xi=fitted_xi(object)) if isinstance(object, Fit) else parameters
