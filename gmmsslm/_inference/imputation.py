"""Multiple imputation of the true classes that are not known, given an audit.

``imputation_model.py`` states the regression and its two priors. It is used in two ways:

- For estimates, each row gets a probability of each class. The coefficients are an average of the
  posterior modes under the narrow and the wide prior, weighted by the two priors' posterior
  probabilities. So an offset that the audit contradicts has little influence.
- For intervals, the coefficients are drawn many times from their posterior under the wide prior,
  and each time a class is drawn for every row. A stratum with no audited row has no posterior, and
  draws from its narrow prior with 1.2 times the standard deviations.
"""

from typing import NamedTuple

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import posterior
from gmmsslm._inference.imputation_model import (
    ClassData,
    Predictions,
    Stratum,
    intraclass_correlation,
    one_hot,
    strata,
)
from gmmsslm._inference.softmax_posterior import SoftmaxRegression

# These two were tuned on the data sets that docs/benchmarks.md names.
# The prior probability that the wide prior is the right one.
_WIDE_PRIOR_PROBABILITY = 0.15
# A stratum with no audited row draws from the narrow prior, made this many times as wide.
_UNAUDITED_FACTOR = 1.2

# The product of two uniform numbers is scaled by this, so that its fractional part is uniform.
_SCRAMBLE = 1e4


class ImputedClasses(NamedTuple):
    """The true classes of all rows, as far as they can be known."""

    draws: Array  # S imputations, (S, n); just one if every class is known
    probabilities: Array  # each row's probability of each class, (g, n)


def _classes_in_hand(data: ClassData) -> Array:
    """Return each row's true class if it is known, or else its label, or else −1."""
    return np.where(data.known >= 0, data.known, data.labels)


def _mode_and_log_evidence(regression: SoftmaxRegression) -> tuple[Array, float]:
    """Return the posterior mode, and the log marginal likelihood by Laplace's approximation.

    With I the information at the mode, that is log density(mode) − ½ log det I − Σ log sd.
    """
    mode, information = regression.mode()
    log_volume = -np.linalg.slogdet(information)[1] / 2 - np.log(regression.sd).sum()
    return mode, regression.log_density(mode[None])[0] + log_volume


def _estimate_coefficients(stratum: Stratum, data: ClassData) -> Array:
    """Average the posterior modes under the two priors, by how well each explains the audit."""
    narrow = stratum.regression(data)
    wide = narrow._replace(sd=stratum.widening)
    narrow_mode, narrow_evidence = _mode_and_log_evidence(narrow)
    wide_mode, wide_evidence = _mode_and_log_evidence(wide)

    log_prior = np.log([1 - _WIDE_PRIOR_PROBABILITY, _WIDE_PRIOR_PROBABILITY])
    _, weights, _ = posterior(log_prior + np.array([narrow_evidence, wide_evidence]))
    return weights @ np.array([narrow_mode, wide_mode])


def expected_classes(data: ClassData, imputed_strata: list[Stratum], g: int) -> Array:
    """Return each row's probability of each true class, (g, n)."""
    probabilities = one_hot(_classes_in_hand(data), g)
    for stratum in imputed_strata:
        coefficients = _estimate_coefficients(stratum, data)
        for rows in stratum.unknown_rows(data, len(coefficients)):
            scores = stratum.offset[:, rows] + np.tensordot(
                coefficients, stratum.design(rows), axes=1
            )
            _, tau, _ = posterior(scores)
            probabilities[:, stratum.positions[rows]] = tau
    return probabilities


def _sharing_probability(data: ClassData, preliminary: Array) -> float:
    """Return the probability that a row is drawn with its group's random number, and not its own.

    Two rows of one group and stratum then share a number with probability ρ, the intraclass
    correlation of the residuals among the rows whose class is in hand. So the imputed rows of a
    group are about as alike as those.
    """
    codes = _classes_in_hand(data)
    in_hand = codes >= 0
    residuals = one_hot(codes, len(preliminary)) - preliminary  # (g, n)
    return np.sqrt(intraclass_correlation(residuals[:, in_hand], data.units[in_hand]))


def _draw_coefficients(
    stratum: Stratum, data: ClassData, size: int, rng: np.random.Generator
) -> Array:
    """Draw the coefficients (size, d) from their posterior, or with no audit from their prior."""
    regression = stratum.regression(data)
    has_audit = regression.counts.size > 0
    sd = stratum.widening if has_audit else _UNAUDITED_FACTOR * regression.sd
    return regression._replace(sd=sd).draw(size, rng).astype(np.float32)


def _invert_distribution(scores: Array, uniform: Array) -> Array:
    """Turn uniform numbers (S, m) into classes, given the classes' ``scores`` (g, S, m)."""
    cumulative = np.exp(scores - scores.max(axis=0))
    for k in range(1, len(cumulative)):  # in place, which is quicker than cumsum on this axis
        cumulative[k] += cumulative[k - 1]
    is_past_class = cumulative[:-1] < uniform * cumulative[-1]
    return is_past_class.sum(axis=0, dtype=np.int8)


def _draw_classes(
    data: ClassData,
    imputed_strata: list[Stratum],
    preliminary: Array,
    size: int,
    rng: np.random.Generator,
) -> Array:
    """Return ``size`` imputations (size, n), or a single one if there is nothing to impute."""
    n_draws = size if imputed_strata else 1
    draws = np.tile(_classes_in_hand(data).astype(np.int8), (n_draws, 1))
    sharing = _sharing_probability(data, preliminary)
    for stratum in imputed_strata:
        coefficients = _draw_coefficients(stratum, data, size, rng)
        # A group's random number in a draw is the fractional part of the product of these two.
        # That way no array of draws by groups has to be stored.
        by_group = rng.random(data.units.max() + 1)
        by_draw = _SCRAMBLE * rng.random((size, 1))
        for rows in stratum.unknown_rows(data, size):
            positions = stratum.positions[rows]
            scores = coefficients @ stratum.design(rows).swapaxes(0, 1)  # (g, size, rows)
            scores += stratum.offset[:, None, rows].astype(np.float32)
            uniform = rng.random(scores.shape[1:], np.float32)
            if sharing > 0:
                product = by_draw * by_group[data.units[positions]]
                uses_own_number = rng.random(uniform.shape, np.float32) > sharing
                uniform = np.where(uses_own_number, uniform, product - np.floor(product))
            draws[:, positions] = _invert_distribution(scores, uniform)
    return draws


def impute_classes(
    data: ClassData, preliminary: Array, classifiers: list[Predictions], size: int, seed: int
) -> ImputedClasses:
    """Impute every unknown class ``size`` times.

    ``preliminary`` (g, n) holds the probabilities p that give the regression its offset. They are
    zero for a class that only the audit has found.
    """
    # The classes are put in order of size, so that the draws do not depend on their names.
    order = preliminary.sum(axis=1).argsort().astype(np.int8)
    new_codes = np.append(order.argsort(), -1)  # the code −1 reads the last entry
    data = data._replace(labels=new_codes[data.labels], known=new_codes[data.known])
    preliminary = preliminary[order]
    classifiers = [Predictions(tau[order], predicted[order]) for tau, predicted in classifiers]

    imputed_strata = strata(data, preliminary, classifiers)
    draws = _draw_classes(data, imputed_strata, preliminary, size, np.random.default_rng(seed))
    probabilities = expected_classes(data, imputed_strata, len(order))

    for draw in draws:  # back to the original codes, one draw at a time to save memory
        draw[:] = order.take(draw)
    return ImputedClasses(draws, probabilities[new_codes[:-1]])
