"""Simulating a grid of designs on any number of workers, with finished cells kept on disk.

A cell is one design of the grid. Its seed and the name of its checkpoint file are hashes of its
inputs. Any change in what is hashed would change every simulated table and orphan saved cells.
"""

from __future__ import annotations

import hashlib
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias, TypedDict

import pandas as pd

from gmmsslm._estimators.named import Methods
from gmmsslm._inference.model_checks import warn_if_not_the_classes
from gmmsslm._inference.performance_measures import grid_column
from gmmsslm._inputs.arguments import listing, whole_number
from gmmsslm._inputs.options import default_mechanism
from gmmsslm._resampling.runner import run, spawn_seeds
from gmmsslm._results.fitted import Fitted
from gmmsslm._results.paralist import paraextract, read_parameters
from gmmsslm._results.parameters import require_gaussian
from gmmsslm._simulation.efficiency import RATIOS, SCALARS, simulate_efficiency
from gmmsslm._storage.atomic import write_text
from gmmsslm._types import FilePath, Numbers, Seed, Unpack
from gmmsslm._warnings import warn

_MODEL_KEYS = ("pi", "mu", "sigma", "xi", "paralist")
# A design may have its own value of these arguments of `simulate_efficiency`.
_CELL_ARGUMENTS = ("n", "missing_rate")
# A design with one of these keys would seem to choose a model that is not simulated.
_UNSIMULATED_KEYS = ("family", "df", "transform", "covariance", "shrinkage", "density_weight")
# The number of hexadecimal digits that are kept of a hash.
_HASH_DIGITS = 32


Design: TypeAlias = Mapping[str, Any] | Fitted


class EfficiencyOptions(TypedDict, total=False):
    """The keywords of `simulate_efficiency` that `simulate_grid` passes on for every design."""

    methods: Methods | None
    intervals: Literal["wald", "calibrated"]
    missing: Callable[..., Numbers] | None
    missing_rate: float | None
    holdout: float | None
    start: Literal["data", "truth"]
    starts: int | None
    prior: float | None
    iter_max: int


class _Cell(NamedTuple):
    """One call of `simulate_efficiency`."""

    arguments: dict[str, Any]
    seed: str  # in hexadecimal


def simulate_grid(
    designs: Design | Iterable[Design] | pd.DataFrame,
    n: int = 200,
    B: int = 1000,
    *,
    checkpoint: FilePath | None = None,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
    **options: Unpack[EfficiencyOptions],
) -> pd.DataFrame:
    """Run `simulate_efficiency` for each of several designs, and tabulate the results.

    Parameters
    ----------
    designs : list of dicts or fits, pandas.DataFrame, or one dict or fit
        The models to simulate from. A design is a fit, or a dict with the keys ``pi``, ``mu``,
        ``sigma`` and ``xi``. A dict may instead have a whole model as ``paralist``, and any of
        those four keys then replaces that part of it. A dict may also have its own ``n``,
        ``mechanism`` and ``missing_rate``. Any other keys become columns of the result.

        Under the log entropy, hard rows lose their labels if ξ₁ > 0. But for two classes with a
        common covariance, the default mechanism uses the squared discriminant, and hard rows lose
        their labels if ξ₁ < 0. So ``sigma=1`` and ``sigma=[1, 1]`` give different mechanisms.
    n : int, default 200
        The number of rows in a sample, for the designs that do not have their own.
    B : int, default 1000
        The number of samples for each design.
    checkpoint : str or path, optional
        A folder in which the result for each design is saved as soon as it is ready. A later call
        with the same design, options and seed reads that result instead of simulating it again.
        Empty the folder after you upgrade the package.
    rng : int, numpy.random.Generator or None, default 0
        The seed or source of the random numbers. A design's samples depend on this and on the
        design itself, but not on its place in the grid.
    n_jobs : int, default 1
        The number of joblib workers that share the designs. Inside
        ``joblib.parallel_config(backend="dask")``, ``n_jobs=-1`` sends them to the cluster.
    progress : bool, default False
        Whether to show a progress bar, which counts the designs.
    **options
        Further keywords of `simulate_efficiency`, which hold for all designs.

    Returns
    -------
    pandas.DataFrame
        A row for each design, with its other keys and the ratios of `simulate_efficiency`. With
        ``methods``, their measures are in columns such as ``excess[full]`` and
        ``coverage[full: xi1]``, and `tidy` reshapes the table to have a row for each design, method
        and term. With a ``holdout``, the columns ``true_*`` have the ratios from the true error
        rates of the same fits.

    See Also
    --------
    simulate_efficiency : Simulate one design.

    Examples
    --------
    >>> model = {"pi": [0.5, 0.5], "sigma": 1, "xi": [1, -0.5]}
    >>> designs = [{"delta": delta, "mu": [0, delta], **model} for delta in (1, 2)]
    >>> gm.simulate_grid(designs, B=50)[["delta", "missing"]].round(1).to_numpy().tolist()
    [[1.0, 0.6], [2.0, 0.3]]

    When the classes are further apart, fewer rows are hard to classify, and the proportion of
    missing labels falls from 60% to 30%.
    """
    design_list = _read_designs(designs)
    descriptions = _describe_designs(design_list)
    root_entropy = spawn_seeds(rng, 1)[0].entropy
    common_arguments: dict[str, Any] = {**options, "B": B}

    keys = []
    cells = {}  # identical designs have the same key, and are simulated only once
    for design in design_list:
        cell = _make_cell(design, n, common_arguments, root_entropy)
        key = _key_of(cell, common_arguments, checkpoint)
        keys.append(key)
        cells[key] = cell

    rows = _run_cells(cells, checkpoint, n_jobs, progress)
    table = descriptions.join(pd.DataFrame([rows[key] for key in keys]))
    if isinstance(designs, pd.DataFrame):
        return table.set_axis(designs.index)
    return table


def _key_of(cell: _Cell, options: dict[str, Any], checkpoint: FilePath | None) -> str:
    """Return the name of a cell's results, which is also that of its checkpoint file."""
    # The methods' columns depend on the names of the classes and the features.
    terms = cell.arguments["paralist"].estimates().index
    if checkpoint is None:
        return _hash(cell.seed, terms)
    key = _hash(cell.seed, options)
    if all(cell.arguments.get(name) is None for name in ("methods", "missing", "missing_rate")):
        return key
    if _read_checkpoint(Path(checkpoint).expanduser() / f"{key}.json", has_holdout=False) is None:
        return _hash(cell.seed, options, terms)
    warn(
        "A design was read from a checkpoint of an earlier version, which has no measures for each "
        "term. To get them, give a new folder as checkpoint."
    )
    return key


def _read_designs(designs: Design | Iterable[Design] | pd.DataFrame) -> list[Mapping[str, Any]]:
    """Check the argument ``designs``, and return it as a list of dicts."""
    given: list[Any]
    if isinstance(designs, pd.DataFrame):
        given = designs.to_dict("records")
    elif isinstance(designs, Fitted | Mapping):
        given = [designs]
    else:
        given = list(designs)
    design_list = [{"paralist": one} if isinstance(one, Fitted) else one for one in given]
    if not design_list or not all(isinstance(design, Mapping) for design in design_list):
        raise ValueError("designs must be a list of fits, or of dicts with pi, mu, sigma and xi.")
    return design_list


def _describe_designs(designs: list[Mapping[str, Any]]) -> pd.DataFrame:
    """Tabulate the designs' keys other than the model's, and refuse those that would mislead."""
    rows = []
    for design in designs:
        rows.append({key: value for key, value in design.items() if key not in _MODEL_KEYS})
    descriptions = pd.DataFrame(rows)

    arguments = inspect.signature(simulate_efficiency).parameters
    reserved = {*SCALARS, *arguments, *_UNSIMULATED_KEYS} - set(_CELL_ARGUMENTS)
    refused = [key for key in descriptions if key in reserved]
    if refused:
        raise ValueError(
            f"A design cannot have the key {listing(refused)}, which would not be simulated. "
            "Options hold for the whole grid, so pass them to simulate_grid. Rename any other key."
        )
    return descriptions


def _make_cell(
    design: Mapping[str, Any], default_n: int, common_arguments: dict[str, Any], entropy: object
) -> _Cell:
    """Check one design, and derive its seed from its own values and the grid's ``entropy``."""
    # A DataFrame of designs has NaN where a design lacks an optional key.
    optional = {}
    for name in ("mechanism", "missing_rate"):
        if not pd.isna(design.get(name)):
            optional[name] = design[name]

    whole = design.get("paralist")
    if isinstance(whole, Fitted):
        warn_if_not_the_classes(whole)
        whole = paraextract(whole)
    pi, mu, sigma, xi = (design.get(name) for name in ("pi", "mu", "sigma", "xi"))
    if whole is None:
        parts = {"pi": pi, "mu": mu, "sigma": sigma, "xi": xi}
        model = read_parameters(paralist=parts | {"mechanism": optional.get("mechanism")})
    else:
        model = read_parameters(pi, mu, sigma, whole, xi, optional.get("mechanism"))
        require_gaussian(model, "simulate_grid")
        if model.mechanism != default_mechanism(model.spec, model.g):
            optional = {"mechanism": model.mechanism} | optional
    n = whole_number("n", design.get("n", default_n))

    arguments = common_arguments | {"paralist": model, "n": n}
    if "missing_rate" in optional:
        arguments["missing_rate"] = optional["missing_rate"]

    # Seeds and checkpoints depend on exactly these values, in this order and nesting.
    classes = [model.rule.pi, model.rule.mu, model.rule.sigma]
    seed = _hash(entropy, [classes, model.xi], n, *optional.values())
    return _Cell(arguments, seed)


def _hash(*values: object) -> str:
    """Return a hash of the values, in hexadecimal, which is the same in every process."""
    text = json.dumps(values, default=_as_list, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:_HASH_DIGITS]


def _as_list(value: object) -> object:
    """Convert an array for JSON. Any other object that JSON lacks is the user's own code."""
    if not hasattr(value, "tolist"):
        raise ValueError(
            "A checkpoint cannot tell whether your own function or classifier has changed. Give "
            "methods as names or dicts of options, and leave out missing; or leave out checkpoint."
        )
    return value.tolist()


def _run_cells(
    cells: dict[str, _Cell], checkpoint: FilePath | None, n_jobs: int, progress: bool
) -> dict[str, dict[str, float]]:
    """Return each cell's row of results, from its checkpoint if it has one or by simulation."""
    rows = {}
    folder = None
    if checkpoint is not None:
        folder = Path(checkpoint).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        for key, cell in cells.items():
            has_holdout = cell.arguments.get("holdout") is not None
            saved_row = _read_checkpoint(folder / f"{key}.json", has_holdout)
            if saved_row is not None:
                rows[key] = saved_row

    unfinished = [key for key in cells if key not in rows]
    results = run(_simulate_cell, [cells[key] for key in unfinished], n_jobs, progress)
    for key, row in zip(unfinished, results, strict=True):
        rows[key] = row
        if folder is not None:
            write_text(folder / f"{key}.json", json.dumps(row))
    return rows


def _simulate_cell(arguments: dict[str, Any], seed: str) -> dict[str, float]:
    """Run `simulate_efficiency`, and flatten its result into one row."""
    result = simulate_efficiency(**arguments, rng=int(seed, 16))
    row = {name: result[name] for name in SCALARS}
    if result.methods is not None:
        for method, metrics in result.methods.iterrows():
            for metric, value in metrics.items():
                row[f"{metric}[{method}]"] = float(value)
    if result.estimates is not None:
        for measures in result.estimates.to_dict("records"):
            method = measures.pop("method")
            term = measures.pop("term")
            for measure, value in measures.items():
                row[grid_column(measure, method, term)] = float(value)
    if result.true is not None:
        for name in RATIOS:
            row[f"true_{name}"] = result.true[name]
    return row


def _read_checkpoint(path: Path, has_holdout: bool) -> dict[str, float] | None:
    """Read a finished cell. Return None if its file is absent, incomplete or of another kind."""
    required: list[str] = list(SCALARS)
    if has_holdout:
        required += [f"true_{name}" for name in RATIOS]
    try:
        row = json.loads(path.read_bytes())
        is_complete = all(isinstance(row[name], Real) for name in required)
    except (FileNotFoundError, LookupError, TypeError, ValueError):
        return None
    if not is_complete:
        return None
    # The columns of the methods have names such as "excess[ign]".
    return {name: value for name, value in row.items() if name in required or name.endswith("]")}
