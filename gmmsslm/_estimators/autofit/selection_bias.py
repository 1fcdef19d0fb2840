"""Guarding `autofit` against labels that are missing at random on one side of the features.

Rejected loan applicants and patients below a cut-off are examples. Whether such a row gets a label
depends on its features and not on its class. A logistic regression on the labelled rows is then
unbiased. LDA and QDA on those rows are biased, and so is a model of the missing labels, which moves
its class boundary to wherever the labels stop. The held-out scores do not show that, because no
label is there to contradict it.

So the probability s_i that row i gets a label is estimated from its features alone, by a linear and
by a quadratic logistic regression. The strength of the selection is their cross-validated

    R² = 1 − Σ_i c_i (1 − s_i − m_i)² / Σ_i c_i (m̄ − m_i)²,

where m_i is 1 if the label is missing and c_i is the row's weight. The reference model is missing
at random: the linear s, times the class probabilities of the discriminative candidates. The stacked
candidates *beat* it if their outcome score (see ``stacking.py``) is better by a standard error.

    selection                                                     candidates that get the weight
    linear R² ≥ 1/3, and the reference is not beaten              the discriminative ones
    quadratic R² ≥ 1/2, and either linear R² ≥ 1/3 or the stack   the discriminative ones
        predicts the labels worse, by a standard error
    linear R² ≥ 1/6, and the reference is not beaten              half to the supervised ones
    otherwise                                                     all, as stacked

In the second line the features all but determine which rows are labelled, and a flexible model
beats the reference merely by tracing that region. The rule is this package's own. Its thresholds
were chosen on the data sets of docs/benchmarks.md, and on the simulated designs that it names.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Rule
from gmmsslm._estimators.autofit.candidate_fits import NoFit, fit_candidate
from gmmsslm._estimators.autofit.candidates import selection_models
from gmmsslm._inputs.observed_labels import ObservedLabels
from gmmsslm._inputs.study import Study
from gmmsslm._results.recipe import Candidate
from gmmsslm._types import Assumption
from gmmsslm._warnings import collecting

# Which candidates get the weight. This is the right-hand column of the table above.
Guard = Literal["discriminative", "half supervised", "none"]

_NOTICEABLE_R_SQUARED = 1 / 6
_STRONG_R_SQUARED = 1 / 3
_DETERMINISTIC_R_SQUARED = 1 / 2
_CLEAR_Z = 1.0


class LabelSelection(NamedTuple):
    """How well the features alone predict which rows get a label."""

    p_labelled: Array  # the held-out s of the linear regression, (n,)
    linear: float = 0.0  # its R²
    quadratic: float = 0.0
    # The larger of the two R² for predicting which rows nobody was asked to label.
    of_unseen: float = 0.0

    @property
    def may_bias(self) -> bool:
        """Whether the selection is strong enough for any guard to apply."""
        return (
            self.linear >= _NOTICEABLE_R_SQUARED
            or self.quadratic >= _DETERMINISTIC_R_SQUARED
            or self.of_unseen >= _STRONG_R_SQUARED
        )


def _held_out_r_squared(
    model: Candidate, is_selected: Array, study: Study, folds: Array
) -> tuple[Array, float]:
    """Regress an indicator (n,) on the features. Return its held-out probabilities, and R²."""
    proportion = np.average(is_selected, weights=study.counts)
    fitted = np.full(study.n, proportion)
    if not 0 < proportion < 1:
        return fitted, 0.0
    labels = ObservedLabels(is_selected.astype(np.int8), pd.Index([False, True]))
    with collecting():  # any doubt about the features has been raised by the candidates
        fit = fit_candidate(model, replace(study, labels=labels), folds)
    if not isinstance(fit, NoFit):
        fitted = np.where(np.isnan(fit.tau[1]), proportion, fit.tau[1])
    mean_squared_error = np.average((fitted - is_selected) ** 2, weights=study.counts)
    return fitted, float(1 - mean_squared_error / (proportion * (1 - proportion)))


def measure_selection(study: Study, folds: Array, powers: Callable[[], Rule]) -> LabelSelection:
    """Cross-validate the regressions for having a label, in the given folds (1, n)."""
    labels = study.labels
    p_labelled = np.ones(study.n)
    if labels.hidden_class is not None or not (labels.missing.any() or labels.unlabelled.any()):
        return LabelSelection(p_labelled)

    as_if_complete = replace(
        study, labels=ObservedLabels(1 * labels.asked, pd.Index([False, True]))
    )
    models = [recipe.as_candidate(as_if_complete, powers) for recipe in selection_models(study)]
    asked = labels.asked
    asked_rows = study.take(asked)
    fits = [
        _held_out_r_squared(model, ~labels.missing[asked], asked_rows, folds[:, asked])
        for model in models
    ]
    p_labelled[asked], linear = fits[0]
    _, quadratic = fits[-1]  # which is the linear one again if the features are many
    of_unseen = max(_held_out_r_squared(model, asked, study, folds)[1] for model in models)
    return LabelSelection(p_labelled, linear, quadratic, of_unseen)


def choose_guard(
    selection: LabelSelection, outcome_z: float, label_z: float, assume: Assumption | None
) -> Guard:
    """Apply the table of the module's docstring.

    The two z say by how many standard errors the stacked candidates score better than the reference
    model, on the outcomes and on the labels. If the user assumes that labels are missing at random,
    any noticeable selection leaves only the discriminative candidates.
    """
    is_strong = selection.linear >= _STRONG_R_SQUARED
    is_deterministic = selection.quadratic >= _DETERMINISTIC_R_SQUARED
    if selection.of_unseen >= _STRONG_R_SQUARED:
        return "discriminative"
    if is_deterministic and (is_strong or label_z <= -_CLEAR_Z):
        return "discriminative"
    if selection.linear < _NOTICEABLE_R_SQUARED:
        return "none"
    if assume == "MAR":
        return "discriminative"
    if outcome_z >= _CLEAR_Z:
        return "none"
    return "discriminative" if is_strong else "half supervised"
