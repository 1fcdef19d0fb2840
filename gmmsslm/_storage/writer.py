"""A fit as the JSON object of the current version. docs/file-format.md describes it."""

import base64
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
from gmmsslm._inputs.study import Study
from gmmsslm._results.fitted import Fitted, Unavailable, training_data
from gmmsslm._results.parameters import Parameters, classes_last
from gmmsslm._storage.derived import MATRICES, worked_out
from gmmsslm._storage.recipes import encode_recipe
from gmmsslm._verbs.distances import reach

FORMAT, VERSION = "gmmsslm-fit", 2
SCALARS = ("type", "loglik", "iteration", "starts", "collapsed", "n", "n_unlabelled")

# Up to this many coefficients a covariance is written as numbers that people can read.
_MOST_READABLE = 60
_MOST_BYTES = 5_000_000


def to_json(document: dict[str, Any]) -> str:
    return json.dumps(
        document, default=lambda array: array.tolist(), allow_nan=False, separators=(",", ":")
    )


def encode(model: Fitted, data: bool, covariances: bool) -> dict[str, Any]:
    if model.kind not in _ENCODERS:
        raise ValueError(f"The file cannot hold {model.title}. Pickle the result instead.")
    document = {"format": FORMAT, "version": VERSION, "recipe": encode_recipe(model.recipe)}
    document |= _ENCODERS[model.kind](model, data, covariances)
    return document | {"data": _encode_data(training_data(model, "data=True")) if data else None}


def _encode_average(average: AutoFit, data: bool, covariances: bool) -> dict[str, Any]:
    """Only the best member is ever summarised, so the others keep just what predicting needs."""
    best, *others = average.members
    bare = [replace(x, study=None, derived={"reach": reach(x), **x.derived}) for x in others]
    return {
        "members": [encode(best, data, covariances), *(encode(x, False, False) for x in bare)],
        "weights": average.weights,
        **({} if average.recalibration is None else {"mending": average.recalibration._asdict()}),
        "table": encode_table(average.table.reset_index()),
        "n": average.n,
        "n_unlabelled": average.n_unlabelled,
        "label_prob": encode_name(tuple(average.derived["label_prob"])) if data else None,
    }


def _encode_selection(selection: Selection, data: bool, covariances: bool) -> dict[str, Any]:
    return {
        "best": encode(selection.best, data, covariances),
        "table": encode_table(selection.table),
        "criterion": selection.criterion,
        "path": None if selection.path is None else encode_table(selection.path),
    }


def _encode_other(model: Parameters, data: bool, covariances: bool) -> dict[str, Any]:
    """Parameters without a likelihood fit's record, as from `lda`."""
    facts = Parameters.facts(model)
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
        "derived": {name: _encode_result(name, x) for name, x in worked_out(fit).items()},
    }
    if not covariances and len(to_json(document)) > _MOST_BYTES:
        for name in MATRICES:
            if isinstance(matrix := fit.derived.get(name), np.ndarray) and matrix.ndim == 2:
                document["derived"][name] = {"variances": np.diag(matrix)}
    return document


def _encode_panel(panel: Any) -> dict[str, Any]:
    return {
        "names": encode_index(panel.raters),
        "only_answers": encode_name(panel.single_class_raters),
    }


def encode_table(table: pd.DataFrame) -> dict[str, list[Any]]:
    return {name: encode_name(tuple(column)) for name, column in table.items()}


def _encode_result(name: str, value: Any) -> Any:
    if isinstance(value, Unavailable):
        return {"unavailable": value.reason}
    if name not in MATRICES:
        return value
    if value.ndim == 1:
        return {"variances": value}
    if len(value) <= _MOST_READABLE:
        return value
    triangle = value[np.triu_indices(len(value))].astype("<f8")
    return {"triangle": base64.b64encode(triangle.tobytes()).decode()}


def _encode_data(data: Study) -> dict[str, Any]:
    rows: Any = data.features.rows.T
    votes = None if data.votes is None else data.votes.matrix.tocoo()
    return {
        "rows": np.where(np.isnan(rows), None, rows) if np.isnan(rows.sum()) else rows,
        "index": encode_index(data.features.index),
        "columns": encode_index(data.features.columns),
        "levels": [[j, encode_index(levels)] for j, levels in data.features.levels.items()],
        "ignored": data.ignored,
        "sources": {
            key: encode_name(tuple(x) if pd.api.types.is_list_like(x) else x)
            for key, x in data.sources.items()
        },
        "folds": data.folds,
        "unseen": data.unseen,
        "hidden_class": encode_name(data.hidden_class),
        "codes": data.labels.codes,
        "weights": data.weights,
        "late": data.late,
        "checked": data.checked,
        "groups": data.groups,
        "is_survey": data.is_survey,
        "covariates": data.covariates,
        "votes": None if votes is None else [votes.row, votes.col, votes.data],
    }


_ENCODERS: dict[str, Callable[[Any, bool, bool], dict[str, Any]]] = {
    "fit": _encode_fit,
    "parameters": _encode_other,
    "t_mixture": _encode_t_mixture,
    "average": _encode_average,
    "selection": _encode_selection,
}
