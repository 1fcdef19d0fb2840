"""Signs that the model does not suit the data. The checks are cheap enough for every fit."""

from typing import Any

import numpy as np
from scipy.special import chdtrc, logit, ndtri

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._core.rule import optional
from gmmsslm._families.shared.class_sums import min_reliable_labels
from gmmsslm._fitting.likelihoods import missing_probabilities_by_class
from gmmsslm._inference.calibration import count_draws
from gmmsslm._inference.mechanism_tests import clear_slope, misfit_test
from gmmsslm._inference.score_test import with_squares
from gmmsslm._inputs.arguments import listing
from gmmsslm._inputs.study import Study, label_counts
from gmmsslm._labels.table import mechanism_of
from gmmsslm._results.fitted import can_derive, feature_names, training_data
from gmmsslm._results.likelihood_fit import LikelihoodFit, require_fit
from gmmsslm._warnings import ModelWarning, is_collecting, warn

_FALSE_ALARMS = 0.003  # at most, of each of the six checks
_SUSPICIOUS = 0.04  # a p-value that is worth the refit of Hausman's test
# Shares of a class's variance, from which far rows are named if a check fails, and in any case.
_SOME_LEVERAGE, _MOST_LEVERAGE = 0.15, 0.5
_CERTAIN = -0.01  # a log-likelihood of all labels that no finite rule reaches
_FEW_IN_ALL = 75
_MOST_TESTED = 20_000  # rows, in which any departure that matters shows
_MOST_TIES = 0.8

_BY_CLASS = (
    "The missing labels look class-dependent, which biases pi and can pass for hard rows. Use "
    'mechanism="class" if compare_mechanisms gives it no caution and a better held-out score, '
    "and otherwise autofit."
)
_WRONG_SIGN = (
    "xi1 has the wrong sign for labels that are missing because rows are hard. Either the "
    "mechanism is another, or the fitted classes are wrong: see compare_mechanisms, or try autofit."
)
_SEPARABLE = (
    "The rule separates the labelled classes perfectly, so its coefficients are infinite and these "
    "values arbitrary. Keep the ridge, with prior=1, or use fewer features."
)
_OLDER = "The model failed a check when this fit was saved. Fit it again to see which."


def _far_rows(fit: LikelihoodFit, study: Study) -> tuple[float, str]:
    """Cells beyond the reach of every Gaussian class: their share of one's variance, and which."""
    ellipses = optional(fit.rule, "ellipses", study.features.rows)
    # Heavy tails make room for far rows, and a density weight leaves no variances to go by.
    if ellipses is None or hasattr(ellipses[0], "df") or fit.density_weight < 1:
        return 0, ""
    classes, rows = ellipses
    sd = np.sqrt(classes.sigma.diagonal(0, 1, 2))  # (g or 1, p)
    sizes = fit.n * (np.ones(1) if len(sd) == 1 else classes.pi)  # the rows behind each variance
    # A small class stretches to hold a far row, which then lies nearly √size deviations out.
    stretched = np.sqrt(0.9 * sizes).clip(3.5)[:, None]
    reach = np.minimum(-ndtri(_FALSE_ALARMS / 2 / max(rows.size, 1)), stretched) * sd
    lowest, highest = (classes.mu - reach).min(0), (classes.mu + reach).max(0)
    is_far = (rows < lowest[:, None]) | (rows > highest[:, None])  # (p, n)
    found = [(0.0, "")]
    for j in np.flatnonzero(is_far.any(1)):
        far = np.flatnonzero(is_far[j] & (study.counts > 0))
        tau = posterior(fit.rule.scores(study.features.rows[:, far]))[1]
        squares = tau * ((rows[j, far] - classes.mu[:, j, None]) / sd[:, j, None]) ** 2
        shares = squares @ study.counts[far] / sizes
        if shares.max() > _SOME_LEVERAGE:
            far = far[np.argsort(-squares.sum(0))]
            column = np.delete(np.arange(fit.p), list(fit.levels))[j]
            names = far.tolist() if study.features.index is None else study.features.index[far]
            text = (
                f"Column {feature_names(fit)[column]!r} is far from every class in row "
                f"{listing(names, 3)}, as far as {study.features.rows[column, far[0]]:.4g}. That "
                f"makes up {min(shares.max(), 1):.0%} of a class's variance. "
                'Correct or drop such rows, or use family="t".'
            )
            found.append((shares.max(), text))
    return max(found)


def _spike(fit: LikelihoodFit, study: Study) -> str:
    """A numeric column that is nearly always one value, onto which a class can shrink."""
    rows = study.features.rows
    for j in [j for j in range(fit.p) if fit.rule.has_density and j not in fit.levels]:
        some = rows[j, :: max(1, study.n // 50)]
        values, sizes = np.unique(some, return_counts=True, equal_nan=False)
        if 2 * sizes.max() < len(some):
            continue
        usual = values[sizes.argmax()]
        if (share := study.counts @ (rows[j] == usual) / fit.n) > _MOST_TIES:
            return (
                f"Column {feature_names(fit)[j]!r} is {usual:.4g} in {share:.0%} of the rows. "
                "No class's density can describe that, and it can spoil the rule. Make it a "
                'factor, with astype("category") or pandas.cut, or use autofit.'
            )
    return ""


def _score_tests(study: Study, seen: Array, chance: Array, known: Array, terms: Array) -> Array:
    """p-values for adding each of the terms (d, n) to the log odds of an event, beside ``known``.

    ``seen`` is whether it happened. Fitting the classes only lessens the scores, so the tests are
    conservative. A third of the variance is empirical, so that one rare event cannot decide.
    """
    residual, counts = seen - chance, study.counts
    variance = counts * (2 * chance * (1 - chance) + residual**2) / 3
    weighted = known * variance
    gram = weighted @ known.T + 1e-9 * np.eye(len(known))
    terms = terms - np.linalg.solve(gram, weighted @ terms.T).T @ known
    scores, spread = terms @ (counts * residual), terms**2 @ variance
    if study.units is not None:
        totals = (np.bincount(study.units, x) for x in terms * (counts * residual))
        spread = np.maximum(spread, [x @ x for x in totals])
    return chdtrc(1, scores**2 / (spread + 1e-9))


def _terms(fit: LikelihoodFit, study: Study) -> tuple[Array, list[Any]]:
    """The numeric columns, centred and scaled, then their squares (2p, n); and their names."""
    columns, names = [j for j in range(fit.p) if j not in fit.levels], feature_names(fit)
    terms = with_squares(study.features.rows[columns], study.counts)
    return terms, 2 * [names[j] for j in columns]


def _least(pvalues: Any) -> float:
    """Bonferroni's p-value for all of them."""
    return float(np.min(pvalues, initial=1) * max(np.size(pvalues), 1))


def _is_misfit(fit: LikelihoodFit) -> bool:
    """The quick test first, since calibrating can only raise its p-value."""
    return all((misfit_test(fit, quick) or [1])[-1] < _FALSE_ALARMS for quick in (True, False))


def _departure(fit: LikelihoodFit, study: Study, tau: Array, log_tau: Array) -> str:
    """Where the labels, or which of them are missing, are not as the fit predicts."""
    xi = fit.estimated_xi
    (terms, names), one = _terms(fit, study), np.ones((1, tau.shape[1]))
    classes = range(fit.g == 2, fit.g)  # of two, either tells all
    # Does a missing label depend on a column, or on the class, beyond what the mechanism says?
    missing_by_column = missing_by_class = np.ones(0)
    if xi is not None:
        chances = missing_probabilities_by_class(fit.spec, xi, log_tau, study.covariates.terms)
        q = (tau * chances).sum(0).clip(1e-9, 1 - 1e-9)
        added = terms if len(chances) > 1 else np.vstack([terms, tau[classes]])
        known = np.vstack([one, logit(q)])
        pvalues = _score_tests(study, study.labels.missing, q * study.labels.asked, known, added)
        missing_by_column, missing_by_class = pvalues[: len(terms)], pvalues[len(terms) :]
        if len(chances) > 1:  # a label is then judged given that it was kept, or came late
            tau = tau * np.where(study.labels.missing, chances, 1 - chances) + 1e-300
            tau /= tau.sum(0)
    # Do the labels depend on a column, or have shares, other than as the rule says?
    events = [(study.labels.codes == k, tau[k] * ~study.labels.unlabelled) for k in classes]
    labels_by_column = np.array([_score_tests(study, *x, one, terms) for x in events])
    shares = _least([_score_tests(study, *x, one[:0], one) for x in events])

    by_class, by_column = _least(missing_by_class), _least(missing_by_column)
    if _least(labels_by_column) < _FALSE_ALARMS:
        name = names[labels_by_column.min(0).argmin()]
        finding = f"The rule does not fit the labelled rows along column {name!r}."
    elif by_class < min(by_column, _FALSE_ALARMS):
        return _BY_CLASS
    elif by_column < _FALSE_ALARMS:
        name = names[missing_by_column.argmin()]
        finding = f"Missing labels depend on column {name!r} in a way that the model lacks."
    elif shares < _FALSE_ALARMS:
        finding = "The labelled rows have other shares of the classes than the rule gives them."
    elif min(shares, by_class) < _SUSPICIOUS and _is_misfit(fit):
        finding = "This fit and the ignorable one find different classes (Hausman's test)."
    else:
        return ""
    can_temper = fit.has_density and fit.density_path is None
    remedy = 'density_weight="cv" or autofit' if can_temper else "autofit"
    return (
        f"{finding} The classes' shape or the mechanism is wrong, which can bias pi and the rule. "
        f"Try {remedy}, which held-out rows guide, and see compare_mechanisms."
    )


def _check(fit: LikelihoodFit) -> str:
    study = training_data(fit, "A check")
    if spike := _spike(fit, study):
        return spike
    leverage, far = _far_rows(fit, study)
    if leverage > _MOST_LEVERAGE:
        return far
    if study.n > _MOST_TESTED:
        study = study.take(np.random.default_rng(0).choice(study.n, _MOST_TESTED, replace=False))
    _, tau, log_tau = posterior(fit.rule.scores(study.features.rows))
    departure = _departure(fit, study, tau, log_tau)
    return departure and f"{departure} {far}".rstrip()


def sign_of_misfit(fit: LikelihoodFit) -> str:
    """What the first check to fail has found, with its remedy; or nothing."""
    if not (fit.rule.has_density or fit.prior) and fit.loglik > _CERTAIN:
        return _SEPARABLE
    if not can_derive(fit, fit.derived.misfit_message):
        return _OLDER * any(
            fit.derived.older_checks.get(name) for name in ("misfit", "gain", "by_class")
        )
    if not fit.n_unlabelled or fit.raters is not None:
        return ""
    return str(fit.derived.misfit_message.get(lambda: _check(fit)))


def warn_of_misfit(fit: LikelihoodFit) -> None:
    """A fit without a maximum has had its warning, and resampling judges models for itself."""
    if not (fit.convergence or is_collecting()) and (sign := sign_of_misfit(fit)):
        warn(sign, ModelWarning)


def _labels_by_class(fit: LikelihoodFit) -> list[float]:
    counts = label_counts(training_data(fit, "summary"))[1:]
    return (counts * (fit.n_units or fit.n) / fit.n).tolist()


def _few_labels(fit: LikelihoodFit) -> str:
    """Wald intervals rest on a quadratic likelihood, which so few labels do not give."""
    if not fit.n_unlabelled or fit.convergence or not can_derive(fit, fit.derived.labels_per_class):
        return ""
    counts = fit.derived.labels_per_class.get(lambda: _labels_by_class(fit))
    if min(counts) >= min_reliable_labels(fit.p) and sum(counts) >= _FEW_IN_ALL:
        return ""
    is_calibrated = (
        fit.type == "full" and count_draws(fit) and can_derive(fit, fit.derived.profiles)
    )
    return (
        f"With {sum(counts):.0f} labels, and {min(counts):.0f} in the smallest class, the "
        f"intervals{' of all but xi' if is_calibrated else ''} are likely too short. Compare "
        "them with those of bootstrap_gmmsslm."
    )


def slope_note(fit: LikelihoodFit) -> list[str]:
    """What the data show of hard rows and missing labels."""
    if (sign := clear_slope(fit)) is None:
        return []
    if not sign:
        return ["Hard and easy rows show no clear difference in how often they are unlabelled."]
    side = "more" if sign == mechanism_of(fit.spec, fit.g).expected_xi1_sign else "less"
    slope = "xi1 > 0" if sign > 0 else "xi1 < 0"
    return [f"{slope}: rows that are hard to classify are {side} likely to be unlabelled."]


def cautions(fit: LikelihoodFit) -> list[str]:
    """All that `print` and `summary` tell the reader to be wary of."""
    sign = clear_slope(fit)
    is_reversed = sign and sign != mechanism_of(fit.spec, fit.g).expected_xi1_sign
    found = [sign_of_misfit(fit), _WRONG_SIGN if is_reversed else "", _few_labels(fit)]
    return [f"Caution: {text}" for text in found if text]


def warn_if_not_the_classes(model: Any) -> None:
    """For the tools that take a fit for the truth, and simulate from it."""
    try:
        model = require_fit(model)
    except ValueError:  # parameters that the caller chose are the classes
        return
    if model.density_weight < 1 or sign_of_misfit(model):
        cause = "has density_weight < 1" if model.density_weight < 1 else "draws a caution"
        warn(
            f"This fit {cause}, so its components may not be the classes, and what is simulated "
            "from it may be unlike your data."
        )
