"""A fit as the JSON object of the current version. docs/file-format.md describes it."""

import base64
import json
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._estimators.heavy_tails import TMixture
from gmmsslm._families.shared.mixture import Mixture
from gmmsslm._inference.comparison import fingerprint
from gmmsslm._inference.intervals import covariance_of, has_fractional_weights
from gmmsslm._inference.raters import rater_table
from gmmsslm._inputs.study import Study
from gmmsslm._results.average import AutoFit
from gmmsslm._results.fit import Fit, Unavailable, training_data
from gmmsslm._results.parameters import Parameters, classes_last
from gmmsslm._storage.names import encode_index, encode_name
from gmmsslm._verbs.broom import model_facts
from gmmsslm._verbs.distances import reach
from gmmsslm._verbs.summary import summary
from gmmsslm._warnings import FitError, collecting

FORMAT, VERSION = "gmmsslm-fit", 2
SCALARS = ("type", "loglik", "iteration", "starts", "collapsed", "n", "n_unlabelled")
MATRICES = ("vcov", "sandwich")
# Up to this many coefficients a covariance is written as numbers that people can read.
_MOST_READABLE = 60
_MOST_BYTES = 5_000_000


def to_json(document: dict[str, Any]) -> str:
    return json.dumps(
        document, default=lambda array: array.tolist(), allow_nan=False, separators=(",", ":")
    )


def encode_average(average: AutoFit, data: bool, covariances: bool) -> dict[str, Any]:
    """Only the best member is ever summarised, so the others keep just what predicting needs."""
    best, *others = average.members
    return {
        "format": FORMAT,
        "version": VERSION,
        "members": [
            encode_fit(best, data, covariances),
            *(encode_fit(x, False, False, bare=True) for x in others),
        ],
        "weights": average.rule.weights,
        "table": encode_table(average.table.reset_index()),
        "n": average.n,
        "n_unlabelled": average.n_unlabelled,
        "data": _encode_data(training_data(average, "data=True")) if data else None,
        "label_prob": encode_name(tuple(average._own_label_chances)) if data else None,  # type: ignore[arg-type]
    }


def encode_other(model: Parameters | TMixture, data: bool) -> dict[str, Any]:
    """Parameters without a likelihood fit's record, as from `lda`; or a t mixture."""
    named = model._named if isinstance(model, TMixture) else model
    document = _encode_parameters(named) | {"t_mixture": None, "facts": model_facts(model)}
    if isinstance(model, TMixture):
        # Its sigma holds scale matrices, which must not pass for a Gaussian mixture's in R.
        document["blocks"] = {name: document.pop(name) for name in ("pi", "mu", "sigma")}
        parts = {name: getattr(model._mixture, name) for name in ("root", "slant", "df")}
        document["t_mixture"] = parts | {"loglik": model.loglik, "convergence": model.convergence}
    if data and model.study is None:
        raise ValueError("data=True needs training rows, and this model holds none.")
    return document | {"data": _encode_data(model.study) if data and model.study else None}


def _encode_parameters(parameters: Parameters) -> dict[str, Any]:
    blocks = {block.name: classes_last(block) for block in parameters.rule.blocks()}
    is_plain = isinstance(parameters.rule, Mixture)
    covariates = [
        [encode_name(x.name), encode_index(x.levels), x.centre] for x in parameters.covariates
    ]
    return {
        "format": FORMAT,
        "version": VERSION,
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


def encode_fit(fit: Fit, data: bool, covariances: bool, bare: bool = False) -> dict[str, Any]:
    path = fit.density_path
    document: dict[str, Any] = _encode_parameters(fit) | {
        "raters": fit.raters and {"names": encode_index(fit.rater_names), **fit.raters._asdict()},
        **{name: fit[name] for name in SCALARS},
        "n_blank": fit.n_blank,
        "n_late": fit.n_late,
        "n_units": fit.n_units,
        "status": fit.status.name.lower(),
        "objective_value": fit.objective_value,
        "control": fit.control._asdict(),
        "density_path": None if path is None else encode_table(path),
        "derived": _encode_derived(fit, bare),
    }
    if not covariances and len(to_json(document)) > _MOST_BYTES:
        for name in MATRICES:
            if isinstance(matrix := fit.derived.get(name), np.ndarray) and matrix.ndim == 2:
                document["derived"][name] = {"variances": np.diag(matrix)}
    return document | {"data": _encode_data(training_data(fit, "data=True")) if data else None}


def encode_table(table: pd.DataFrame) -> dict[str, list[Any]]:
    return {name: encode_name(tuple(column)) for name, column in table.items()}


def _encode_derived(fit: Fit, bare: bool) -> dict[str, Any]:
    """Work out now all that would need the rows later."""
    reach(fit)
    if not bare:
        fingerprint(fit)
        has_fractional_weights(fit)
        with collecting():  # saving is no time to warn
            summary(fit)
            for sandwich in (True, fit.density_weight < 1):
                with suppress(FitError):
                    covariance_of(fit, sandwich)
            if fit.raters is not None:
                rater_table(fit)
    return {name: _encode_result(name, value) for name, value in fit.derived.items()}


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
        "codes": data.labels.codes,
        "weights": data.weights,
        "late": data.late,
        "groups": data.groups,
        "is_survey": data.is_survey,
        "covariates": data.covariates,
        "votes": None if votes is None else [votes.row, votes.col, votes.data],
    }
