"""A fit as the JSON object of the current version. docs/file-format.md describes it."""

import base64
import json
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._families.mixture import Mixture
from gmmsslm._inputs.data import Data
from gmmsslm._model.cautions import cautions
from gmmsslm._model.comparison import fingerprint, missingness_test
from gmmsslm._model.fit import Fit, Unavailable, training_data
from gmmsslm._model.inference import covariance_of
from gmmsslm._model.parameters import classes_last
from gmmsslm._storage.names import encode_index, encode_name
from gmmsslm._warnings import FitError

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


def encode_fit(fit: Fit, data: bool, covariances: bool) -> dict[str, Any]:
    blocks = {block.name: classes_last(block) for block in fit._rule.blocks()}
    is_plain = isinstance(fit._rule, Mixture)
    path = fit.density_path
    document = {
        "format": FORMAT,
        "version": VERSION,
        "spec": fit._spec._asdict(),
        "classes": encode_index(fit.classes),
        "features": encode_index(fit.features),
        "levels": [encode_index(levels) for levels in fit._levels.values()],
        # R reads these three as a Gaussian mixture, so nothing else may pass for one.
        **(blocks if is_plain else {}),
        "blocks": {} if is_plain else blocks,
        "xi": fit._xi,
        **{name: fit[name] for name in SCALARS},
        "n_blank": fit.n_blank,
        "status": fit._status.name.lower(),
        "objective_value": fit._objective_value,
        "control": fit._control._asdict(),
        "density_path": None if path is None else encode_table(path),
        "derived": _encode_derived(fit),
    }
    if not covariances and len(to_json(document)) > _MOST_BYTES:
        for name in MATRICES:
            if isinstance(matrix := fit._derived.get(name), np.ndarray) and matrix.ndim == 2:
                document["derived"][name] = {"variances": np.diag(matrix)}
    return document | {"data": _encode_data(training_data(fit, "data=True")) if data else None}


def encode_table(table: pd.DataFrame) -> dict[str, list[Any]]:
    return {name: encode_name(tuple(column)) for name, column in table.items()}


def _encode_derived(fit: Fit) -> dict[str, Any]:
    """Work out now all that would need the rows later."""
    fingerprint(fit)
    cautions(fit)
    for sandwich in (None, True):
        with suppress(FitError):
            covariance_of(fit, sandwich)
    if fit.type == "full":
        with suppress(FitError):
            missingness_test(fit)
    return {name: _encode_result(name, value) for name, value in fit._derived.items()}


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


def _encode_data(data: Data) -> dict[str, Any]:
    rows: Any = data.features.rows.T
    return {
        "rows": np.where(np.isnan(rows), None, rows) if np.isnan(rows.sum()) else rows,
        "index": encode_index(data.features.index),
        "codes": data.labels.codes,
        "weights": data.weights,
    }
