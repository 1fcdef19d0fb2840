"""Fits as JSON files. docs/file-format.md describes the format."""

import json
import os
import uuid
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._fitting.likelihood import Model
from gmmsslm._fitting.newton import Status
from gmmsslm._fitting.search import Control
from gmmsslm._inputs.arguments import choice, numbers, vector
from gmmsslm._inputs.data import Data
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import Labels
from gmmsslm._model.cautions import cautions
from gmmsslm._model.comparison import fingerprint, missingness_test
from gmmsslm._model.fit import Fit, Unavailable, require_fit, training_data
from gmmsslm._model.inference import covariance_of
from gmmsslm._model.options import TYPES
from gmmsslm._model.parameters import read_parameters
from gmmsslm._warnings import FitError

FORMAT, VERSION = "gmmsslm-fit", 1
_SCALARS = ("type", "loglik", "iteration", "starts", "collapsed", "n", "n_unlabelled")


def write_text(path: Path, text: str) -> None:
    """Write beside the target and rename, so a reader sees the old file or the whole new one."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _encode_name(name: Any) -> Any:
    name = name.item() if isinstance(name, np.number | np.bool_) else name
    if isinstance(name, tuple):
        return [_encode_name(part) for part in name]
    if pd.isna(name):
        return None
    if isinstance(name, date):
        return {"timestamp" if isinstance(name, pd.Timestamp) else "date": name.isoformat()}
    if isinstance(name, pd.Interval):
        return {"interval": [_encode_name(name.left), _encode_name(name.right), name.closed]}
    if isinstance(name, str | int | float):
        return name
    raise ValueError(
        f"The name {name!r} is a {type(name).__name__}, which the file cannot hold. "
        "Use text or numbers for classes, columns and the index, or pickle the fit."
    )


def _decode_name(name: Any) -> Any:
    if isinstance(name, list):
        return tuple(map(_decode_name, name))
    if not isinstance(name, dict):
        return name
    if "interval" in name:
        return pd.Interval(*map(_decode_name, name["interval"]))
    return date.fromisoformat(name["date"]) if "date" in name else pd.Timestamp(name["timestamp"])


def _encode_index(index: pd.Index | None) -> Any:
    if index is None:
        return None
    ordered = index.ordered if isinstance(index, pd.CategoricalIndex) else None
    values, names = _encode_name(tuple(index)), _encode_name(tuple(index.names))
    return {"values": values, "names": names, "ordered": ordered}


def _decode_index(stored: Any) -> Any:
    if stored is None:
        return None
    values, names = list(_decode_name(stored["values"])), _decode_name(stored["names"])
    if len(names) > 1:
        return pd.MultiIndex.from_tuples(values, names=names)
    index = pd.Index(values, name=names[0], tupleize_cols=False)
    if stored["ordered"] is None:
        return index
    return pd.CategoricalIndex(index, index.dropna().unique(), stored["ordered"])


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
    return {
        name: {"unavailable": value.reason} if isinstance(value, Unavailable) else value
        for name, value in fit._derived.items()
    }


def _encode_data(data: Data) -> dict[str, Any]:
    return {
        "rows": data.features.rows.T,
        "index": _encode_index(data.features.index),
        "codes": data.labels.codes,
        "weights": data.weights,
    }


def write_fit(fit: Fit, path: str | os.PathLike[str], *, data: bool = False) -> None:
    """Save a fit as JSON, with exact numbers and all that `summary` and `compare` need.

    The training rows are left out unless ``data=True``, since they may be patients' data. The
    write is atomic: an existing file is replaced whole or not at all.

    Examples
    --------
    >>> gm.write_fit(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com"), "fit.json")
    """
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    density_path = require_fit(fit).density_path
    document = {
        "format": FORMAT,
        "version": VERSION,
        "classes": _encode_index(fit.classes),
        "features": _encode_index(fit.features),
        **{name: np.asarray(fit[name]) for name in ("pi", "mu", "sigma", "xi")},
        **{name: fit[name] for name in (*_SCALARS, "prior", "density_weight")},
        "status": fit._status.name.lower(),
        "height": fit._objective_value,
        "control": fit._control._asdict(),
        "density_path": None if density_path is None else _encode_table(density_path),
        "derived": _encode_derived(fit),
        "data": _encode_data(training_data(fit, "data=True")) if data else None,
    }
    write_text(path, json.dumps(document, default=lambda array: array.tolist(), allow_nan=False))


def _encode_table(table: pd.DataFrame) -> dict[str, list[Any]]:
    return {name: list(_encode_name(tuple(column))) for name, column in table.items()}


def _decode(stored: dict[str, Any]) -> Fit:
    parameters = read_parameters(None, None, None, stored)
    # The check renormalises π, which could change its last digit.
    mixture = parameters._mixture._replace(pi=vector("pi", stored["pi"]))
    classes, features = _decode_index(stored["classes"]), _decode_index(stored["features"])
    if len(classes) != parameters.g or (features is not None and len(features) != parameters.p):
        raise ValueError("its names do not match its parameters")
    full = choice("type", stored["type"], TYPES) == "full"
    data = None
    if (rows := stored["data"]) is not None:
        values = np.ascontiguousarray(numbers("rows", rows["rows"]).reshape(-1, parameters.p).T)
        n, weights = values.shape[1], rows["weights"]
        data = Data(
            Features(values, features, _decode_index(rows["index"])),
            Labels(vector("codes", rows["codes"], n).astype(np.int8), classes),
            None if weights is None else vector("weights", weights, n),
        )
    path = stored["density_path"]
    return Fit(
        mixture,
        parameters._xi,
        classes,
        features,
        **{name: stored[name] for name in _SCALARS},
        density_path=None if path is None else pd.DataFrame(path),
        _status=Status[stored["status"].upper()],
        _objective_value=stored["height"],
        _model=Model(parameters.ncov == 1, full, stored["prior"], stored["density_weight"]),
        _control=Control(**stored["control"]),
        _data=data,
        _derived={
            name: Unavailable(value["unavailable"]) if isinstance(value, dict) else value
            for name, value in stored["derived"].items()
        },
    )


def read_fit(path: str | os.PathLike[str]) -> Fit:
    """Load a fit saved by `write_fit`.

    Examples
    --------
    >>> gm.write_fit(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com"), "fit.json")
    >>> gm.predict(gm.read_fit("fit.json"), [1, 8]).tolist()
    ['a', 'b']
    """
    try:
        stored = json.loads(Path(path).expanduser().read_bytes())
    except ValueError as error:
        raise ValueError(
            f"{path} is not a whole JSON file: it is truncated, or was not written by write_fit "
            f"({error})."
        ) from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise ValueError(f"{path} is JSON, but not a fit written by write_fit.")
    if stored.get("version") != VERSION:
        raise ValueError(
            f"{path} has format version {stored.get('version')!r}, and this gmmsslm reads version "
            f"{VERSION}. A newer release wrote it: upgrade gmmsslm."
        )
    try:
        return _decode(stored)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {type(error).__name__} {error}.") from None
