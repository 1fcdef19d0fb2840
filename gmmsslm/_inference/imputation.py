"""Plausible truths: every row's true class, drawn many times given an audit.

This is multiple imputation for verification bias (Harel and Zhou 2006). The unlabelled rows start
from the imputation model, and the labelled ones from their labels. In each of the two strata a
softmax regression on the audited rows corrects that start. It has a term in the direction of every
figure that is reported, so that the audit can overrule the start there.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array, chunks
from gmmsslm._core.posterior import posterior
from gmmsslm._inference.softmax_posterior import SoftmaxRegression
from gmmsslm._inputs.study import Study

_FLOOR = 0.01  # the share of the uniform distribution that is mixed into any probabilities
# Prior standard deviations. They were tuned on the sets that docs/assessing.md names.
_START, _LOG_TAU, _ANSWER = 0.4, 0.2, 0.25  # of terms that the classes share
_SHIFT, _OWN_ANSWER, _RANK, _BEND = 0.4, 0.4, 0.35, 0.2  # of each class's own terms
_RANK_GAP = 1.0  # of the difference between two classifiers' ranks, which is small
_MANY_CLASSES, _LABELLED = 1.4, 1.5  # factors on those
# The log odds that a label is right are 4 ± 2.5, and ± 0.7 for each class, beside the features'.
_TRUST, _TRUST_SD, _OWN_TRUST, _FEATURES_SAY = 4.0, 2.5, 0.7, 0.6
# Shrinking to the start makes estimates better, and intervals too short where the start is wrong.
# So once there is an audit, the draws have priors so many times as wide.
_WIDER, _WIDE_SHARE = 2.5, 0.15
_UNAUDITED = 1.2  # the same for the ranges of no audit


class ClassData(NamedTuple):
    """What is known of the rows, each part (n,). Classes are codes from 0, and −1 is unknown."""

    labels: Array  # as given
    known: Array  # true classes
    audited: Array  # which of the known are a random sample
    weights: Array
    units: Array  # the independent units, as codes from 0
    copies: Array  # how many independent rows each stands for


def rows_of(study: Study, units: Array | None) -> ClassData:
    """Its late classes are known, and none is audited. Sampling weights sum to Kish's size."""
    weights, n = study.counts, study.n
    copies = np.maximum(weights, 1) if units is None and not study.design.is_survey else np.ones(n)
    return ClassData(
        labels=study.as_given().labels.codes,
        known=np.where(study.labels.verified, study.labels.codes, -1),
        audited=np.zeros(n, dtype=bool),
        weights=weights * weights.sum() / (weights @ weights)
        if study.design.is_survey
        else weights,
        units=np.arange(n) if units is None else units,
        copies=copies,
    )


class Predictions(NamedTuple):
    """What one classifier makes of the rows."""

    tau: Array  # (g, n)
    answers: Array  # how often it gives each class (g, n); never any where it failed


class ImputedClasses(NamedTuple):
    draws: Array  # classes (S, n); one draw if no class is in doubt
    chances: Array  # the best estimate (g, n)


class Stratum(NamedTuple):
    """The labelled rows, or the unlabelled ones, with the terms of their regression."""

    places: Array  # among all rows (m,)
    offset: Array  # (g, m)
    shared: Array  # terms with one coefficient, each times its prior sd (s, g, m)
    own: Array  # terms with a coefficient for each class, likewise (t, g, m)
    wider: Array  # the prior sds for draws (s + t·g,)

    def design(self, part: Array) -> Array:
        terms, g = self.own.shape[:2]
        apart = self.own[..., part][:, None] * np.eye(g, dtype=np.float32)[:, :, None]
        return np.concatenate([self.shared[..., part], apart.reshape(terms * g, g, -1)])

    def regression(self, rows: ClassData) -> SoftmaxRegression:
        """On the audited rows, which count for their effective number."""
        part = np.flatnonzero(rows.audited[self.places])
        chosen, offset = self.places[part], self.offset[:, part]
        weights, truth = rows.weights[chosen], one_hot(rows.known[chosen], len(offset))
        counts = truth * weights * weights.sum() / (weights @ weights or 1)  # Kish
        found = SoftmaxRegression(offset, self.design(part), counts, np.ones(len(self.wider)))
        # How many more of its own group each audited row has beside it than a random one would.
        units, fraction = rows.units[chosen], (len(part) - 1) / max(len(self.places) - 1, 1)
        mates = np.bincount(units)[units] - 1
        excess = mates - fraction * (np.bincount(rows.units[self.places])[units] - 1)
        if excess.sum() <= 0:
            return found
        fitted = posterior(offset + np.tensordot(found.mode()[0], found.design, 1))[1]
        count = len(np.unique(units[mates > 0]))  # few groups show little: add two with ½
        likeness = (count * _likeness(truth - fitted, units) + 1) / (count + 2)
        return found._replace(counts=counts / (1 + likeness * excess.mean()))

    def unknown(self, rows: ClassData, draws: int) -> Iterator[Array]:
        """The rows whose class is not known, in blocks that fit the cache."""
        part = np.flatnonzero(rows.known[self.places] < 0)
        return (part[block] for block in chunks(len(part), draws * len(self.offset), 64))


def one_hot(codes: Array, g: int) -> Array:
    return 1.0 * (codes == np.arange(g)[:, None])


def log_floored(tau: Array) -> Array:
    return np.log((1 - _FLOOR) * tau + _FLOOR / len(tau))


def _likeness(residuals: Array, units: Array) -> float:
    """The correlation of residuals (g, m) between the rows of a unit, from 0 to 1."""
    squares = (residuals**2).sum(0)
    products = sum((np.bincount(units, x) ** 2).sum() for x in residuals) - squares.sum()
    most = (np.bincount(units)[units] - 1) @ squares
    return float(np.clip(products / most, 0, 1)) if most > 1e-6 else 0.0


def _directions(view: Predictions, places: Array) -> Array:
    """log τ_k, [the answer is k], and the row's rank by τ_k on (−1, 1): (3, g, m)."""
    tau = view.tau[:, places]
    ranks = (2 * pd.DataFrame(tau.T).rank().to_numpy().T - 1) / len(places) - 1
    return np.array([log_floored(tau), view.answers[:, places], ranks], np.float32)


def _stratum(
    places: Array, rows: ClassData, imputed: Array, views: list[Predictions], extra: Any
) -> Stratum:
    g, labels = len(imputed), rows.labels[places]
    offset, is_labelled = log_floored(imputed[:, places]), labels[0] >= 0
    log_tau, answer, rank = first = _directions(views[0], places)
    shared = [_LOG_TAU * log_tau, _ANSWER * answer]
    own = [_SHIFT + 0 * rank, _OWN_ANSWER * (answer - answer.mean(1, keepdims=True))]
    own += [_RANK * rank, _BEND * (3 * rank**2 - 1) / 2]
    own += [column[places] + 0 * rank for column in extra]
    for view in views[1:]:  # by its differences, so that a like classifier changes little
        log_tau, answer, rank = _directions(view, places) - first
        shared += [_LOG_TAU * log_tau, _ANSWER * answer]
        own += [_OWN_ANSWER * answer, _RANK_GAP * rank]
    start, scale = _START * offset, 1.0
    if is_labelled:
        label, scale = one_hot(labels, g), _LABELLED
        offset = _FEATURES_SAY * offset + (_TRUST + np.log(g - 1)) * label
        start = _TRUST_SD / scale * label
        own.append(_OWN_TRUST / scale * label)
    # A class that only the audit finds starts from its share there.
    found = one_hot(rows.known[places][rows.audited[places]], g)
    for k in np.flatnonzero(found.any(1) & ~imputed.any(1)):
        offset[k] = posterior(offset)[0] + np.log(found[k].sum() / (1 + (1 - found[k]).sum()))
    wider = np.full(1 + len(shared) + g * len(own), _WIDER / scale)
    wider[0] = 1 if is_labelled else _WIDER
    terms = scale * np.array([start, *shared], np.float32)
    scale *= _MANY_CLASSES if g > 2 else 1
    return Stratum(places, offset, terms, scale * np.array(own, np.float32), wider)


def strata(
    rows: ClassData, imputed: Array, views: list[Predictions], extra: Any = ()
) -> list[Stratum]:
    """Those in doubt. Labels are taken as right unless some were audited.

    Each class has a further term for each of the ``extra`` columns (n,).
    """
    labelled = rows.labels >= 0
    doubtful = [~labelled, labelled & rows.audited[labelled].any()]
    return [
        _stratum(np.flatnonzero(x), rows, imputed, views, extra)
        for x in doubtful
        if (rows.known[x] < 0).any()
    ]


def in_hand(rows: ClassData) -> Array:
    return np.where(rows.known >= 0, rows.known, rows.labels)


def expected_classes(rows: ClassData, doubtful: list[Stratum], g: int) -> Array:
    """Each row's chance of each class (g, n).

    This averages the modes under the narrow and the wide priors, by how well each explains the
    audit (Laplace's approximation). So a start that the audit contradicts has little pull.
    """
    shares = one_hot(in_hand(rows), g)
    for stratum in doubtful:
        narrow, modes, evidence = stratum.regression(rows), [], []
        for regression in (narrow, narrow._replace(sd=stratum.wider)):
            mode, curvature = regression.mode()
            volume = -np.linalg.slogdet(curvature)[1] / 2 - np.log(regression.sd).sum()
            modes.append(mode)
            evidence.append(regression.log_density(mode[None])[0] + volume)
        beta = posterior(np.log([1 - _WIDE_SHARE, _WIDE_SHARE]) + evidence)[1] @ modes
        for part in stratum.unknown(rows, len(beta)):
            scores = stratum.offset[:, part] + np.tensordot(beta, stratum.design(part), 1)
            shares[:, stratum.places[part]] = posterior(scores)[1]
    return shares


def _draw(
    rows: ClassData, doubtful: list[Stratum], imputed: Array, size: int, rng: np.random.Generator
) -> Array:
    codes = in_hand(rows)
    truths = np.tile(codes.astype(np.int8), (size if doubtful else 1, 1))
    # The rows of a group are as alike in the draws as they are where their classes are in hand.
    residuals = (one_hot(codes, len(imputed)) - imputed)[:, codes >= 0]
    sharing = np.sqrt(_likeness(residuals, rows.units[codes >= 0]))
    for stratum in doubtful:
        regression = stratum.regression(rows)
        sd = stratum.wider if regression.counts.size else _UNAUDITED * regression.sd
        betas = regression._replace(sd=sd).draw(size, rng).astype(np.float32)
        # A group's uniform number in a draw is the fraction of (its own × the draw's own).
        seeds, steps = rng.random(rows.units.max() + 1), 1e4 * rng.random((size, 1))
        for part in stratum.unknown(rows, size):
            places = stratum.places[part]
            scores = betas @ stratum.design(part).swapaxes(0, 1)  # (g, size, rows)
            scores += stratum.offset[:, None, part].astype(np.float32)
            reached = np.exp(scores - scores.max(0))
            for k in range(1, len(reached)):
                reached[k] += reached[k - 1]
            uniform = rng.random(reached.shape[1:], np.float32)
            if sharing > 0.1:
                common = steps * seeds[rows.units[places]]
                is_own = rng.random(uniform.shape, np.float32) > sharing
                uniform = np.where(is_own, uniform, common - np.floor(common))
            truths[:, places] = (reached[:-1] < uniform * reached[-1]).sum(0, truths.dtype)
    return truths


def impute_classes(
    rows: ClassData, imputed: Array, views: list[Predictions], size: int, seed: int
) -> ImputedClasses:
    """``imputed`` (g, n) is the imputation model's probabilities, zero for a class it lacks."""
    # Random numbers meet the classes in the order of their sizes, so that names do not matter.
    order = imputed.sum(1).argsort().astype(np.int8)
    place = np.append(order.argsort(), -1)
    rows = rows._replace(labels=place[rows.labels], known=place[rows.known])
    views = [Predictions(view.tau[order], view.answers[order]) for view in views]
    doubtful = strata(rows, imputed[order], views)
    draws = _draw(rows, doubtful, imputed[order], size, np.random.default_rng(seed))
    for draw in draws:
        draw[:] = order.take(draw)
    return ImputedClasses(draws, expected_classes(rows, doubtful, len(order))[place[:-1]])
