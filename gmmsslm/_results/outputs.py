"""What a model's scores (g, n) give for some rows, with the caller's index and classes."""

from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import log_entropy, posterior
from gmmsslm._inputs.features import Features
from gmmsslm._results.fitted import Fitted


def probabilities(model: Fitted, features: Features, scores: Array) -> Any:
    return features.by_row(posterior(scores)[1].T, columns=model.classes)


def log_probabilities(model: Fitted, features: Features, scores: Array) -> Any:
    return features.by_row(posterior(scores)[2].T, columns=model.classes)


def entropies(model: Fitted, features: Features, scores: Array) -> Any:
    return features.by_row(np.exp(log_entropy(posterior(scores)[2])), "entropy")


def classes(model: Fitted, features: Features, scores: Array) -> Any:
    return features.by_row(model.classes.take(model.classify(features, scores)), "class")


OUTPUTS = {
    "class": classes,
    "prob": probabilities,
    "log_prob": log_probabilities,
    "entropy": entropies,
}
