"""A fit as the JSON object of the current version. docs/file-format.md describes it."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._estimators.autofit.average import AutoFit
from gmmsslm._estimators.gmmsslm_result import Fit
from gmmsslm._estimators.heavy_tails import TMixture
from gmmsslm._estimators.selection import Selection
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._inputs.json_names import encode_index, encode_name
from gmmsslm._results.fitted import Fitted, training_data
from gmmsslm._results.parameters import Parameters, classes_last
from gmmsslm._storage.derived import MATRICES, RESULTS, encode_derived
from gmmsslm._storage.recipes import encode_recipe
from gmmsslm._verbs.distances import reach

FORMAT, VERSION = "gmmsslm-fit", 2
SCALARS = ("type", "loglik", "iteration", "starts", "collapsed", "n", "n_unlabelled")

_MOST_BYTES = 5_000_000


def to_json(document: dict[str, Any]) -> str:
    return json.dumps(
        document, default=lambda array: array.tolist(), allow_nan=False, separators=(",", ":")
    )


def encode(model: Fitted, data: bool, covariances: bool) -> dict[str, Any]:
    if type(model) not in _ENCODERS:
        raise ValueError(f"The file cannot hold {model.title}. Pickle the result instead.")
    document = {"format": FORMAT, "version": VERSION, "recipe": encode_recipe(model.recipe)}
    document |= _ENCODERS[type(model)](model, data, covariances)
    return document | {"data": training_data(model, "data=True").stored() if data else None}


def _encode_average(average: AutoFit, data: bool, covariances: bool) -> dict[str, Any]:
    """Only the best member is ever summarised, so the others keep just what predicting needs."""
    best, *others = average.members
    label_prob = average.derived.label_probabilities.value
    bare = [_without_rows(member) for member in others]
    return {
        "members": [encode(best, data, covariances), *(encode(x, False, False) for x in bare)],
        "weights": average.weights,
        **({} if average.recalibration is None else {"mending": average.recalibration._asdict()}),
        "table": encode_table(average.table.reset_index()),
        "n": average.n,
        "n_unlabelled": average.n_unlabelled,
        "label_prob": encode_name(tuple(label_prob)) if data and label_prob is not None else None,
    }


def _without_rows(member: Fitted) -> Fitted:
    """Drop a member's training rows, but keep what `predict` needs to warn of far rows."""
    if isinstance(member, Parameters):
        reach(member)  # which is then among its derived results
    return replace(member, study=None)


def _encode_selection(selection: Selection, data: bool, covariances: bool) -> dict[str, Any]:
    return {
        "best": encode(selection.best, data, covariances),
        "table": encode_table(selection.table),
        "criterion": selection.criterion,
        "path": None if selection.path is None else encode_table(selection.path),
    }


def _encode_other(model: Parameters, data: bool, covariances: bool) -> dict[str, Any]:
    """Parameters without a likelihood fit's record, as from `lda`."""
    facts = Parameters._glance(model)
    return _encode_parameters(model) | {"t_mixture": None, "facts": facts, "reach": reach(model)}


def _encode_t_mixture(model: TMixture, data: bool, covariances: bool) -> dict[str, Any]:
    ending = {"loglik": model.loglik, "convergence": model.convergence}
    return _encode_other(model, data, covariances) | {"t_mixture": ending}


def _encode_parameters(parameters: Parameters) -> dict[str, Any]:
    blocks = {block.name: classes_last(block) for block in parameters.rule.blocks()}
    is_plain = isinstance(parameters.rule, Mixture)
    covariates = [
        [encode_name(x.name), encode_index(x.levels), x.centre] for x in parameters.covariates
    ]
    return {
        "spec": parameters.spec._asdict(),
        "classes": encode_index(parameters.classes),
        "features": encode_index(parameters.features),
        "levels": [encode_index(levels) for levels in parameters.levels.values()],
        # R reads these three as a Gaussian mixture, so nothing else may pass for one.
        **(blocks if is_plain else {}),
        "blocks": {} if is_plain else blocks,
        "xi": parameters._xi,
        "covariates": covariates,
        "ignored": parameters.ignored,
    }


def _encode_fit(fit: Fit, data: bool, covariances: bool) -> dict[str, Any]:
    path = fit.density_path
    document: dict[str, Any] = _encode_parameters(fit) | {
        "raters": fit.raters and _encode_panel(fit.panel) | fit.raters._asdict(),
        **{name: fit[name] for name in SCALARS},
        "n_blank": fit.n_blank,
        "n_late": fit.n_late,
        "n_unseen": fit.n_unseen,
        "n_units": fit.n_units,
        "status": fit.status.name.lower(),
        "objective_value": fit.objective_value,
        "control": fit.control._asdict(),
        "density_path": None if path is None else encode_table(path),
        "derived": encode_derived(fit),
    }
    if not covariances and len(to_json(document)) > _MOST_BYTES:
        for name in MATRICES:
            if (
                isinstance(matrix := RESULTS[name].of(fit.derived).value, np.ndarray)
                and matrix.ndim == 2
            ):
                document["derived"][name] = {"variances": np.diag(matrix)}
    return document


def _encode_panel(panel: Any) -> dict[str, Any]:
    return {
        "names": encode_index(panel.raters),
        "only_answers": encode_name(panel.single_class_raters),
    }


def encode_table(table: pd.DataFrame) -> dict[str, list[Any]]:
    return {name: encode_name(tuple(column)) for name, column in table.items()}


_ENCODERS: dict[type[Fitted], Callable[[Any, bool, bool], dict[str, Any]]] = {
    Fit: _encode_fit,
    Parameters: _encode_other,
    TMixture: _encode_t_mixture,
    AutoFit: _encode_average,
    Selection: _encode_selection,
}
