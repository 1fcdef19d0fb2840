"""The reader of version 2: a `Spec` and named blocks. It refuses unknown keys."""

import base64
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._core.rule import Block
from gmmsslm._core.scales import SCALES
from gmmsslm._core.spec import Spec
from gmmsslm._families.covariance import FORMS
from gmmsslm._families.table import FAMILIES, rule_from
from gmmsslm._fitting.newton import Status
from gmmsslm._inputs.arguments import listing, numbers
from gmmsslm._inputs.data import Data
from gmmsslm._inputs.features import Features
from gmmsslm._inputs.labels import Labels
from gmmsslm._labels.table import MECHANISMS
from gmmsslm._model.fit import Fit, Unavailable
from gmmsslm._model.given import read_covariance, read_proportions, read_xi
from gmmsslm._model.inference import coef
from gmmsslm._model.options import TYPES, read_control
from gmmsslm._model.parameters import Parameters, axis_labels
from gmmsslm._storage.names import decode_index
from gmmsslm._storage.section import DamageError, Section, count, one_of, optional, real, shaped
from gmmsslm._storage.writer import MATRICES

_ENDINGS = {status.name.lower(): status for status in Status if status != Status.COLLAPSED}


def read_version_2(stored: dict[str, Any]) -> Fit:
    file = Section(stored)
    file.unread -= {"format", "version"}
    parameters = _read_parameters(file)
    type = file.read("type", one_of, TYPES)
    if (type == "full") != (parameters._spec.mechanism is not None):
        raise DamageError("the keys 'type' and 'spec' disagree about the mechanism")
    if type == "full" and parameters._xi is None:
        raise DamageError("the key 'xi' is null, but the fit is of type 'full'")
    n = file.read("n", real, 0)
    fit = Fit(
        **{x.name: getattr(parameters, x.name) for x in fields(Parameters) if x.name != "_data"},
        type=type,
        loglik=file.read("loglik", real, -np.inf),
        **{name: file.read(name, count) for name in ("iteration", "starts", "collapsed")},
        n=n,
        n_unlabelled=file.read("n_unlabelled", real, 0, n * (1 + 1e-12), "[]"),
        n_blank=file.read("n_blank", real, 0, np.inf, "[)", absent=0),
        density_path=file.read("density_path", optional, pd.DataFrame),
        _status=_ENDINGS[file.read("status", one_of, _ENDINGS)],
        _objective_value=file.read("objective_value", real, -np.inf),
        _control=file.read("control", lambda options: read_control(**options)),
        _data=file.read("data", optional, _read_data, parameters),
    )
    fit._derived.update(file.read("derived", _read_derived, fit))
    file.finish()
    return fit


def _read_spec(stored: Any) -> Spec:
    section = Section(stored)
    spec = Spec(
        family=section.read("family", one_of, FAMILIES),
        covariance=section.read("covariance", one_of, FORMS),
        shrinkage=section.read("shrinkage", real, 0, 1, "[]", absent=0.0),
        transform=section.read("transform", optional, one_of, ["power"], absent=None),
        levels=section.read("levels", lambda counts: tuple(map(count, counts)), absent=()),
        mechanism=section.read("mechanism", optional, one_of, MECHANISMS),
        prior=section.read("prior", real, 0, np.inf, "[)"),
        density_weight=section.read("density_weight", real, 0, 1, "[]"),
    )
    section.finish()
    return spec


def read_names(stored: Any) -> pd.Index:
    names = decode_index(stored)
    if not names.is_unique:
        raise ValueError("a name is repeated")
    return names


def _read_parameters(file: Section) -> Parameters:
    spec = file.read("spec", _read_spec)
    classes = file.read("classes", read_names)
    features = file.read("features", optional, read_names)
    section = file.read("blocks", Section)
    section = section if section.stored else file
    keys = [key for key in section.stored if section is not file or key in ("pi", "mu", "sigma")]
    stored = {key: section.read(key, lambda value: numbers("it", value)) for key in keys}
    levels = file.read("levels", _read_levels, spec, absent={})
    if spec.levels and all(spec.levels):  # JSON loses the shape of an empty block
        shapes = {
            "mu": (0, len(classes)),
            "slope": (0, len(classes)),
            "quadratic": (0, 0, len(classes)),
        }
        shapes["sigma"] = (0, 0) if spec.common else shapes["quadratic"]
        stored |= {key: np.empty(shape) for key, shape in shapes.items() if key in stored}
    try:
        rule = rule_from(spec, {name: _classes_first(name, x, spec) for name, x in stored.items()})
        blocks, p = rule.blocks(), rule.p
    except (LookupError, ValueError) as error:
        raise DamageError(f"its blocks do not make a rule ({error})") from None
    if set(stored) != {block.name for block in blocks}:
        raise DamageError(f"the key 'blocks' must hold {listing(block.name for block in blocks)}")
    if len(classes) != len(rule.pi) or (features is not None and len(features) != p):
        raise DamageError(
            "its names do not match its parameters, in the key 'classes' or 'features'"
        )
    parameters = Parameters(spec, rule, None, classes, features, _levels=levels)
    for block in blocks:
        section.read(block.name, _check_block, block, parameters)
    return replace(parameters, _xi=file.read("xi", read_xi, spec, classes))


def _read_levels(stored: Any, spec: Spec) -> dict[int, pd.Index]:
    levels = [read_names(names) for names in stored]
    if [len(names) for names in levels] != [count for count in spec.levels if count]:
        raise ValueError("the levels are not as many as the spec says")
    return dict(zip(np.flatnonzero(spec.levels).tolist(), levels, strict=True))


def _classes_first(name: str, values: Array, spec: Spec) -> Array:
    """The inverse of `classes_last`. A block without classes is a vector."""
    if name == "sigma" and spec.common:
        return values[None]
    return np.ascontiguousarray(np.moveaxis(values, -1, 0))


def _check_block(stored: Any, block: Block, parameters: Parameters) -> None:
    sizes = [1 if axis == "common" else len(axis_labels(parameters, axis)) for axis in block.axes]
    shaped(block.values, *sizes)
    if block.name == "pi":
        read_proportions("it", block.values)
    elif block.is_matrix and block.scale == "log":
        for matrix in block.values if block.values.size else ():
            read_covariance("it", matrix)
    elif not np.isfinite(_free_values(block)).all():
        raise ValueError("a value is out of range")


def _free_values(block: Block) -> Array:
    with np.errstate(all="ignore"):
        return SCALES[block.scale].to_free(block.values)


def _read_data(stored: Any, parameters: Parameters) -> Data:
    section = Section(stored)
    n = section.read("rows", len)
    rows = section.read("rows", _read_rows, parameters)
    index = section.read("index", optional, decode_index)
    if index is not None and len(index) != n:
        raise DamageError("the key 'index' does not have a value for each row")
    data = Data(
        Features(np.ascontiguousarray(rows.T), parameters.features, index, parameters._levels),
        Labels(section.read("codes", _read_codes, n, parameters.g), parameters.classes),
        section.read("weights", optional, _read_weights, n),
    )
    section.finish()
    return data


def _read_rows(stored: Any, parameters: Parameters) -> Array:
    rows = np.array(stored, dtype=float)  # null becomes NaN
    filled = shaped(np.where(np.isnan(rows), 0, rows), len(rows), parameters.p)
    for j, levels in parameters._levels.items():
        if not np.isin(filled[:, j], np.arange(len(levels))).all():
            raise ValueError(f"column {j} holds no position among its levels")
    return rows


def _read_codes(stored: Any, n: int, g: int) -> Array:
    codes = shaped(stored, n)
    if not np.isin(codes, np.arange(-1, g)).all():
        raise ValueError(f"each must be a whole number from -1 to {g - 1}")
    return codes.astype(np.int8)


def _read_weights(stored: Any, n: int) -> Array:
    weights = shaped(stored, n)
    if weights.min() < 0:
        raise ValueError("one is negative")
    return weights


def _read_derived(stored: Any, fit: Fit) -> dict[str, Any]:
    section, size = Section(stored), len(coef(fit))
    checks: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(MATRICES, partial(_read_matrix, size=size)),
        **dict.fromkeys(("likelihood_ratio", "wald", "gain"), lambda x: real(x, 0, np.inf, "[)")),
        "misfit": lambda errors: errors if errors == [] else shaped(errors, 2).tolist(),
        "fingerprint": lambda digest: bytes.fromhex(digest).hex(),
    }
    derived = {}
    for name in [name for name in stored if name in checks]:
        if isinstance(stored[name], dict) and "unavailable" in stored[name]:
            derived[name] = Unavailable(str(section.read(name)["unavailable"]))
        else:
            derived[name] = section.read(name, checks[name])
        # With the rows at hand, the whole matrix can be worked out again.
        if name in MATRICES and fit._data is not None and np.shape(derived[name]) == (size,):
            del derived[name]
    section.finish()
    return derived


def _read_matrix(stored: Any, size: int) -> Array:
    if not isinstance(stored, dict):
        matrix = shaped(stored, size, size)
    elif "variances" in stored:
        matrix = shaped(stored["variances"], size)
    else:
        first, second = np.triu_indices(size)
        triangle = np.frombuffer(base64.b64decode(stored["triangle"], validate=True), "<f8")
        matrix = np.empty((size, size))
        matrix[first, second] = matrix[second, first] = shaped(triangle, len(first))
    if (matrix if matrix.ndim == 1 else np.diag(matrix)).min() < 0:
        raise ValueError("a variance is negative")
    return matrix
