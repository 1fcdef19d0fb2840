"""Predictions from a model's class scores (g, n).

Each function returns a Series or a DataFrame with the user's index if the rows came as pandas, and
otherwise an array.
"""

from typing import Any

import numpy as np

from gmmsslm._core.arrays import Array
from gmmsslm._core.posterior import log_entropy, posterior
from gmmsslm._inputs.features import Features
from gmmsslm._results.fitted import Fitted


def probabilities(model: Fitted, features: Features, scores: Array) -> Any:
    """Return the posterior probabilities τ_k = exp(a_k) / Σ_l exp(a_l), (n, g)."""
    tau = posterior(scores)[1]
    return features.by_row(tau.T, columns=model.classes)


def log_probabilities(model: Fitted, features: Features, scores: Array) -> Any:
    """Return log τ_k, (n, g), which stays accurate where τ_k would underflow to zero."""
    log_tau = posterior(scores)[2]
    return features.by_row(log_tau.T, columns=model.classes)


def entropies(model: Fitted, features: Features, scores: Array) -> Any:
    """Return the entropy −Σ_k τ_k log τ_k of each row, (n,)."""
    log_tau = posterior(scores)[2]
    return features.by_row(np.exp(log_entropy(log_tau)), "entropy")


def classes(model: Fitted, features: Features, scores: Array) -> Any:
    """Return the label of each row's predicted class, (n,)."""
    codes = model.classify(features, scores)
    return features.by_row(model.classes.take(codes), "class")


# These functions, by the value of `predict`'s argument ``type`` that asks for each.
OUTPUTS = {
    "class": classes,
    "prob": probabilities,
    "log_prob": log_probabilities,
    "entropy": entropies,
}
