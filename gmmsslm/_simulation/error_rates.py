"""The true error rate of a classifier, when the distribution of the rows is known."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._estimators.external import ExternalFit, ExternalMethod
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._inputs.arguments import generator_of, listing, whole_number
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.tables import read_rows
from gmmsslm._record import Record
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.paralist import Model, as_fitted, read_parameters
from gmmsslm._results.parameters import Parameters, reordered
from gmmsslm._simulation.integration import (
    FEWEST_POINTS,
    Nodes,
    error_at_nodes,
    nodes_under,
    true_errors,
)
from gmmsslm._types import Seed, Values


class Predictor(Protocol):
    """A fitted classifier with the interface of scikit-learn."""

    def predict(self, rows: Any, /) -> Values:
        """Return the class of each row."""


def true_error(
    rule: Model | Predictor | Callable[..., Values],
    truth: Model,
    *,
    points: int = 2**16,
    rng: Seed = 0,
) -> float:
    """Compute a classifier's error rate on rows from a known mixture, without a test sample.

    The error rate is E[1 − τ_c(y)], where c is the class that `rule` predicts for the row y, and
    τ_c(y) is the true posterior probability of that class. It is exact for a linear rule between
    two Gaussian classes, and otherwise comes from quasi-Monte Carlo integration.

    The points of the integration depend only on `truth`, `points` and `rng`. So the difference
    between two rules is far more accurate than either error rate.

    Parameters
    ----------
    rule : fit, Parameters, dict, scikit-learn classifier or callable
        A fitted classifier, or a function that takes a table of rows and returns their classes.
    truth : fit, Parameters or dict
        The true model, which must have a density. Unless it is Gaussian, the points are random
        draws from it.
    points : int, default 65536
        The number of points for each class.
    rng : int, numpy.random.Generator or None, default 0
        The seed or source of the random numbers.

    Returns
    -------
    float
        The probability that `rule` misclassifies a new row.

    See Also
    --------
    erate : The error rate on labelled rows.
    errorrate : R's formula for a linear rule.

    Examples
    --------
    >>> truth = {"pi": [0.5, 0.5], "mu": [-1, 1], "sigma": [1, 1]}
    >>> round(gm.true_error(truth, truth), 4)
    0.1587

    The error of the true model's own rule is the Bayes error, so no classifier misclassifies
    fewer than 15.87% of such rows.
    """
    true_model = read_parameters(paralist=truth)
    points = whole_number("points", points, FEWEST_POINTS)
    nodes = nodes_under(true_model, points, generator_of(rng))
    return error_of_model(_as_classifier(rule, true_model), true_model, nodes)


def _as_classifier(rule: Model | Predictor | Callable[..., Values], truth: Parameters) -> Fitted:
    """Return ``rule`` as a fitted model. The user's own classifier gets the truth's names."""
    if isinstance(rule, Record | Mapping):
        return as_fitted(rule)
    if hasattr(rule, "predict"):
        model: object = rule
    elif callable(rule):
        model = SimpleNamespace(predict=rule)
    else:
        return as_fitted(rule)  # this raises the error that says what is accepted
    return ExternalFit(
        classes=truth.classes,
        features=truth.features,
        levels=truth.levels,
        recipe=ExternalMethod(rule),
        model=model,
        width=truth.p,
    )


def error_of_model(model: Fitted, truth: Parameters, nodes: Nodes) -> float:
    """Return a model's true error rate. Its classes and features are matched by their names."""
    has_same_width = truth.p in (model.p, model.p + len(model.ignored))
    if not has_same_width or model.g > truth.g:
        raise ValueError(
            f"rule has p = {model.p} features and g = {model.g} classes, but truth has "
            f"p = {truth.p} and g = {truth.g}. Give a rule for the same features and classes."
        )
    class_positions = _positions(model.classes, truth.classes, "classes")

    parameters = model.abilities.parameters
    if (
        parameters is not None
        and isinstance(parameters.rule, Mixture)
        and isinstance(truth.rule, Mixture)
        and (model.p, model.g) == (truth.p, truth.g)
    ):
        if model.features is not None and truth.features is not None:
            feature_positions = _positions(model.features, truth.features, "features")
            parameters = reordered(parameters, "feature", feature_positions.argsort())
        parameters = reordered(parameters, "class", class_positions.argsort())
        return float(true_errors(parameters.rule.select(None), truth.rule, nodes)[0])

    index = None if truth.features is None else pd.RangeIndex(len(nodes.weights))
    table = Features(nodes.rows, truth.features, index, truth.levels).table()
    rows = read_rows(table, model, "truth")
    predicted = model.classify(rows, model.scores(rows))
    return error_at_nodes(np.where(predicted < 0, -1, class_positions[predicted]), nodes)


def _positions(rule_names: pd.Index, true_names: pd.Index, kind: str) -> Array:
    """Find each of the rule's classes or features among those of the truth."""
    positions = pd.Index(true_names.tolist()).get_indexer(rule_names.tolist())
    if positions.min() < 0:
        raise ValueError(
            f"The {kind} of rule are {listing(rule_names)}, but those of truth are "
            f"{listing(true_names)}. Use the same names in truth: give pi as a Series, and mu as "
            "a DataFrame of features by classes."
        )
    return positions
