"""The model by which an audit imputes the true classes that are not known.

An audit is a verification sample: the true classes of some randomly chosen rows. The rows form two
strata, those without a label and those with one. In each stratum, the true class y_i of row i
follows a multinomial logistic regression with an offset,

    P(y_i = k) ∝ exp(o_ki + Σ_s β_s x_ski + Σ_t γ_tk u_tki),

which is fitted to the audited rows of that stratum. Each term x_s has one coefficient β_s that the
classes share, and each term u_t has a coefficient γ_tk for each class. The coefficients have
independent normal priors with mean 0. So without an audit the offset alone decides, and a large
audit overrules it.

Notation. There are g classes. p_ki is the held-out probability of class k under a preliminary
classifier, usually `autofit`. For an unlabelled row, p is conditional on its being unlabelled,
and is raised to the power 1.2 and normalised. For a row with votes it is conditional on those.
τ_ki is the held-out probability under the classifier that is being assessed, and d_ki
is 1 if that classifier predicts class k. r_ki is the rank of τ_ki among the rows of the stratum,
scaled to (−1, 1). z_ki is 1 if the row is labelled k. L(p) = log(0.99 p + 0.01 / g) is a logarithm
that stays finite.

The offset is

    o_ki = L(p_ki)                                    in the unlabelled stratum,
    o_ki = 0.6 L(p_ki) + (4 + log(g − 1)) z_ki        in the labelled stratum.

A class that only the audit finds has no p. Its offset gives it the odds a / (1 + b), where a of the
stratum's audited rows are of that class and b are not.

The terms, and the prior standard deviations of their coefficients, are these. There is a term in
the direction of each metric that `assess` reports, so that the audit can correct that metric.

    term                   coefficient      unlabelled   labelled   corrects
    L(p_ki)                shared, β        0.4          -          how sure the offset is
    z_ki                   shared, β        -            2.5        how often labels are right
    L(τ_ki)                shared, β        0.2          0.3        the Brier score
    1                      per class, γ     0.4          0.6        the prevalence
    d_ki − mean of d_k     per class, γ     0.4          0.6        the error, sensitivity and PPV
    r_ki                   per class, γ     0.35         0.525      the AUC
    z_ki                   per class, γ     -            0.7        which labels are right

A comparator adds three terms, which are its differences Δ from the first classifier. So does the
first classifier's rule for new rows, if that differs from its rule for the rows in hand.

    ΔL(τ_ki)               shared, β        0.2          0.3
    Δd_ki                  per class, γ     0.4          0.6
    Δr_ki                  per class, γ     1            1.5

These narrow priors suit the estimates, but make intervals too short when the offset is wrong. So
there is a second, wide prior. It multiplies the standard deviations by 2.5 in the unlabelled
stratum. In the labelled stratum it multiplies them by 5/3, except that of the shared coefficient of
z, which does not change. ``imputation.py`` says how the two priors are used.

The model is this package's own. It resembles the multiple imputation for verification bias of Harel
and Zhou (2006). Its constants were tuned on the data sets that docs/benchmarks.md names.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array, chunks
from gmmsslm._core.posterior import posterior
from gmmsslm._inference.softmax_posterior import SoftmaxRegression
from gmmsslm._inputs.study import Study

# The weight of the uniform distribution in L(p).
_UNIFORM_WEIGHT = 0.01

# The offset of the labelled stratum: the weight of L(p), and the log odds that a label is right.
_FEATURES_WEIGHT = 0.6
_LABEL_LOG_ODDS = 4.0

# The prior standard deviations of the coefficients β, which the classes share.
_SD_OFFSET = 0.4
_SD_LABEL = 2.5
_SD_LOG_PROBABILITY = 0.2
# Those of the coefficients γ, of which each class has its own.
_SD_CLASS_INTERCEPT = 0.4
_SD_CLASS_PREDICTION = 0.4
_SD_CLASS_RANK = 0.35
_SD_CLASS_RANK_DIFFERENCE = 1.0  # larger, because two classifiers' ranks differ little
_SD_CLASS_LABEL = 0.7

# Factors on the standard deviations.
_LABELLED_FACTOR = 1.5  # in the labelled stratum, except for the terms in z
_WIDE_FACTOR = 2.5  # for the wide prior

# The fewest rows in a chunk. It is small because each row is scored under many draws.
_MIN_CHUNK_ROWS = 64


class ClassData(NamedTuple):
    """What is known about each row's class. Every part is (n,), and the code −1 means unknown."""

    labels: Array  # the label as it was first given
    known: Array  # the true class
    audited: Array  # whether the row belongs to the random verification sample
    audit_weights: Array  # an audited row's relative weight in that sample
    weights: Array
    sampling_weights: Array  # the weights again if they are sampling weights, and otherwise 1
    units: Array  # the code of the row's independently sampled unit
    frequencies: Array  # how many independent rows the row stands for


def class_data(study: Study, units: Array | None) -> ClassData:
    """Collect what a study knows: its late classes are known, but none counts as audited.

    Sampling weights are scaled to sum to Kish's effective sample size, (Σw)² / Σw².
    """
    weights = study.counts
    frequencies = np.ones(study.n)
    if study.design.is_survey:
        weights = weights * weights.sum() / (weights @ weights)
    elif units is None:
        frequencies = np.maximum(weights, 1)
    audit_weights = np.ones(study.n)
    if study.labels.sheet_weights is not None:
        was_drawn = study.labels.sheet_weights > 0
        audit_weights[was_drawn] = study.labels.sheet_weights[was_drawn]
    return ClassData(
        labels=study.labels.as_given().codes,
        known=np.where(study.labels.verified, study.labels.codes, -1),
        audited=np.zeros(study.n, dtype=bool),
        audit_weights=audit_weights,
        weights=weights,
        sampling_weights=weights if study.design.is_survey else np.ones(study.n),
        units=np.arange(study.n) if units is None else units,
        frequencies=frequencies,
    )


class Predictions(NamedTuple):
    """One classifier's held-out predictions for all rows."""

    tau: Array  # the class probabilities τ, (g, n)
    # d: the proportion of the repeats that predicted each class, (g, n). A failed fit has none.
    predicted: Array


class Stratum(NamedTuple):
    """The regression of one stratum of m rows.

    Each term is stored multiplied by its prior standard deviation, so that every coefficient has
    the prior N(0, 1), or N(0, widening²) under the wide prior.
    """

    positions: Array  # of its rows among all rows, (m,)
    offset: Array  # o, (g, m)
    shared_terms: Array  # x, (s, g, m)
    class_terms: Array  # u, (t, g, m)
    widening: Array  # (s + t·g,)

    def design(self, rows: Array) -> Array:
        """Return the design (s + t·g, g, rows) of some of its rows, for β and then γ."""
        t, g = self.class_terms.shape[:2]
        # The coefficient γ_tk enters only the score of class k.
        only_own_class = np.eye(g, dtype=np.float32)[:, :, None]  # (g, g, 1)
        by_class = self.class_terms[..., rows][:, None] * only_own_class  # (t, g, g, rows)
        return np.concatenate([self.shared_terms[..., rows], by_class.reshape(t * g, g, -1)])

    def regression(self, data: ClassData) -> SoftmaxRegression:
        """Return the regression on the audited rows, under the narrow prior.

        Together these rows count for Kish's effective sample size, divided by the design effect of
        any groups that were audited together.
        """
        audited = np.flatnonzero(data.audited[self.positions])
        positions = self.positions[audited]
        weights = data.weights[positions] * data.audit_weights[positions]
        indicators = one_hot(data.known[positions], len(self.offset))  # (g, audited)
        counts = indicators * weights * weights.sum() / (weights @ weights or 1)
        regression = SoftmaxRegression(
            offset=self.offset[:, audited],
            design=self.design(audited),
            counts=counts,
            sd=np.ones(len(self.widening)),
        )
        design_effect = _design_effect(
            regression,
            indicators,
            audited_units=data.units[positions],
            stratum_units=data.units[self.positions],
        )
        return regression._replace(counts=counts / design_effect)

    def unknown_rows(self, data: ClassData, draws: int) -> Iterator[Array]:
        """Yield its rows of unknown class, in chunks whose scores fit in the processor's cache."""
        unknown = np.flatnonzero(data.known[self.positions] < 0)
        for chunk in chunks(len(unknown), draws * len(self.offset), _MIN_CHUNK_ROWS):
            yield unknown[chunk]


def one_hot(codes: Array, g: int) -> Array:
    """Return the indicators (g, n) of class codes. The column of the code −1 is zero."""
    return 1.0 * (codes == np.arange(g)[:, None])


def log_floored(tau: Array) -> Array:
    """Return L(τ) = log(0.99 τ + 0.01 / g) of probabilities (g, n)."""
    return np.log((1 - _UNIFORM_WEIGHT) * tau + _UNIFORM_WEIGHT / len(tau))


def intraclass_correlation(residuals: Array, units: Array) -> float:
    """Estimate the correlation of residuals e (g, m) between the rows of a unit, within [0, 1].

    With m_i the size of row i's unit, it is Σ_{i≠j in one unit} e_i·e_j / Σ_i (m_i − 1) e_i·e_i.
    """
    squares = (residuals**2).sum(axis=0)  # (m,)
    squared_unit_sums = sum((np.bincount(units, of_class) ** 2).sum() for of_class in residuals)
    cross_products = squared_unit_sums - squares.sum()
    if_identical = (np.bincount(units)[units] - 1) @ squares
    if if_identical <= 1e-6:
        return 0.0
    return float(np.clip(cross_products / if_identical, 0, 1))


def _design_effect(
    regression: SoftmaxRegression, indicators: Array, audited_units: Array, stratum_units: Array
) -> float:
    """Return the design effect 1 + ρ·c of auditing several rows of one group.

    c is the mean number of other audited rows in an audited row's group, less the number that a
    simple random sample would have. ρ is the intraclass correlation of the regression's residuals.
    """
    sampling_fraction = (len(audited_units) - 1) / max(len(stratum_units) - 1, 1)
    others_audited = np.bincount(audited_units)[audited_units] - 1
    others_in_group = np.bincount(stratum_units)[audited_units] - 1
    excess = others_audited - sampling_fraction * others_in_group
    if excess.sum() <= 0:
        return 1.0

    beta, _ = regression.mode()
    _, fitted, _ = posterior(regression.offset + np.tensordot(beta, regression.design, axes=1))
    correlation = intraclass_correlation(indicators - fitted, audited_units)
    # A few groups say little about ρ, so two imaginary groups with ρ = ½ are added.
    n_groups = len(np.unique(audited_units[others_audited > 0]))
    correlation = (n_groups * correlation + 1) / (n_groups + 2)
    return float(1 + correlation * excess.mean())


def _classifier_terms(classifier: Predictions, positions: Array) -> Array:
    """Return L(τ), d and r for the m rows of a stratum, (3, g, m)."""
    tau = classifier.tau[:, positions]
    ranks = pd.DataFrame(tau.T).rank().to_numpy().T  # from 1 to m, with ties averaged
    scaled_ranks = (2 * ranks - 1) / len(positions) - 1
    terms = [log_floored(tau), classifier.predicted[:, positions], scaled_ranks]
    return np.array(terms, np.float32)  # single precision makes the draws quicker


def _metric_terms(
    classifiers: list[Predictions], positions: Array, extra_terms: Sequence[Array] | Array
) -> tuple[list[Array], list[Array]]:
    """Return the terms that both strata have, times their standard deviations in the unlabelled.

    The first list has the terms with one coefficient, and the second those with one per class.
    Each term is (g, m).
    """
    first = _classifier_terms(classifiers[0], positions)
    floored_log, predicted, rank = first
    shared_terms = [_SD_LOG_PROBABILITY * floored_log]
    class_terms = [
        np.full_like(rank, _SD_CLASS_INTERCEPT),
        _SD_CLASS_PREDICTION * (predicted - predicted.mean(axis=1, keepdims=True)),
        _SD_CLASS_RANK * rank,
    ]
    for column in extra_terms:
        class_terms.append(np.broadcast_to(column[positions], rank.shape))
    # A further classifier enters by its differences, so that a similar one changes little.
    for classifier in classifiers[1:]:
        floored_log, predicted, rank = _classifier_terms(classifier, positions) - first
        shared_terms.append(_SD_LOG_PROBABILITY * floored_log)
        class_terms += [_SD_CLASS_PREDICTION * predicted, _SD_CLASS_RANK_DIFFERENCE * rank]
    return shared_terms, class_terms


def _with_new_classes(offset: Array, preliminary: Array, audited_classes: Array) -> Array:
    """Set the offset of each class that only the audit has found, and so has no probability p.

    If a of the stratum's audited rows are of that class and b are not, its odds are a / (1 + b).
    """
    offset = offset.copy()
    indicators = one_hot(audited_classes, len(offset))  # (g, audited)
    is_new = indicators.any(axis=1) & ~preliminary.any(axis=1)
    for k in np.flatnonzero(is_new):
        log_total, _, _ = posterior(offset)
        odds = indicators[k].sum() / (1 + (1 - indicators[k]).sum())
        offset[k] = log_total + np.log(odds)
    return offset


def _stratum(
    positions: Array,
    data: ClassData,
    preliminary: Array,
    classifiers: list[Predictions],
    extra_terms: Sequence[Array] | Array,
) -> Stratum:
    """Build the offset, the terms and the priors of the module's docstring for one stratum."""
    g = len(preliminary)
    labels = data.labels[positions]
    log_p = log_floored(preliminary[:, positions])  # (g, m)
    shared_terms, class_terms = _metric_terms(classifiers, positions, extra_terms)

    # All terms are multiplied by `factor` below, so those in z are divided by it here.
    is_labelled_stratum = labels[0] >= 0
    if is_labelled_stratum:
        factor = _LABELLED_FACTOR
        z = one_hot(labels, g)
        offset = _FEATURES_WEIGHT * log_p + (_LABEL_LOG_ODDS + np.log(g - 1)) * z
        shared_terms.insert(0, _SD_LABEL / factor * z)
        class_terms.append(_SD_CLASS_LABEL / factor * z)
        first_widening = 1.0
    else:
        factor = 1.0
        offset = log_p
        shared_terms.insert(0, _SD_OFFSET * log_p)
        first_widening = _WIDE_FACTOR

    widening = np.full(len(shared_terms) + g * len(class_terms), _WIDE_FACTOR / factor)
    widening[0] = first_widening

    audited_classes = data.known[positions][data.audited[positions]]
    return Stratum(
        positions=positions,
        offset=_with_new_classes(offset, preliminary, audited_classes),
        shared_terms=factor * np.array(shared_terms, np.float32),
        class_terms=factor * np.array(class_terms, np.float32),
        widening=widening,
    )


def strata(
    data: ClassData,
    preliminary: Array,
    classifiers: list[Predictions],
    extra_terms: Sequence[Array] | Array = (),
) -> list[Stratum]:
    """Return the strata that have classes to impute.

    The labels are taken as the true classes, unless some labelled rows were audited.
    ``preliminary`` is p, (g, n). Each of ``extra_terms`` is a column (n,), already multiplied by
    its prior standard deviation, that gets a coefficient γ for each class.
    """
    is_labelled = data.labels >= 0
    memberships = [~is_labelled]
    if data.audited[is_labelled].any():
        memberships.append(is_labelled)
    return [
        _stratum(np.flatnonzero(is_member), data, preliminary, classifiers, extra_terms)
        for is_member in memberships
        if (data.known[is_member] < 0).any()
    ]
