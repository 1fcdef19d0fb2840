"""Simulating many designs, on any workers, with finished cells kept on disk."""

import hashlib
import inspect
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from gmmsslm._inputs.arguments import listing, whole
from gmmsslm._resampling.runner import run, spawn_seeds
from gmmsslm._results.paralist import read_parameters
from gmmsslm._simulation.efficiency import simulate_efficiency
from gmmsslm._storage.atomic import write_text
from gmmsslm._types import Seed

_MODEL = ("pi", "mu", "sigma", "xi")
_RATIOS = ("full_vs_com", "full_vs_com_se", "full_vs_ign", "full_vs_ign_se")


def _listed(array: Any) -> Any:
    if not hasattr(array, "tolist"):
        raise ValueError(
            "A checkpoint cannot tell whether your own function or classifier has changed. Give "
            "methods as names or dicts of options, and no missing; or leave checkpoint out."
        )
    return array.tolist()


def _digest(*values: Any) -> str:
    text = json.dumps(values, default=_listed, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _cell(design: dict[str, Any], seed: int) -> dict[str, float]:
    result = simulate_efficiency(**design, rng=seed)
    row = {name: result[name] for name in ("missing", *_RATIOS, "failed")}
    if result.methods is not None:
        row |= {
            f"{key}[{name}]": float(x)
            for name, line in result.methods.iterrows()
            for key, x in line.items()
        }
    if result.true is not None:
        row |= {f"true_{name}": result.true[name] for name in _RATIOS}
    return row


def _saved(path: Path, has_holdout: bool) -> dict[str, float] | None:
    """A finished cell; None if its file is absent, cut short or holds something else."""
    names = ["missing", *_RATIOS, "failed", *(f"true_{x}" for x in _RATIOS * has_holdout)]
    with suppress(FileNotFoundError, LookupError, TypeError, ValueError):
        row = json.loads(path.read_bytes())
        if all(isinstance(row[name], Real) for name in names):
            return {name: x for name, x in row.items() if name in names or name.endswith("]")}
    return None


def simulate_grid(
    designs: Iterable[Mapping[str, Any]] | pd.DataFrame,
    n: int = 200,
    B: int = 1000,
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    rng: Seed = 0,
    n_jobs: int = 1,
    progress: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """`simulate_efficiency` for every design, as a table with a row for each.

    Parameters
    ----------
    designs : dicts, or a DataFrame
        Each has ``pi``, ``mu``, ``sigma``, ``xi`` and optionally its own ``n``, ``mechanism`` and
        ``missing_rate``. Other keys become columns of the result.
    n, B, progress
        As in `simulate_efficiency`.
    checkpoint : folder, optional
        Every finished cell is saved there, and a later call with the same design, options and
        seed reads it instead of running it.
    rng
        A cell's draws depend on this and on its own design, not on its place in the grid.
    n_jobs
        Cells go to joblib's workers. Inside ``joblib.parallel_config(backend="dask")``,
        ``n_jobs=-1`` sends them to the cluster.
    **options
        For `simulate_efficiency`. With a ``holdout`` the columns ``true_*`` give the same fits
        scored without it.

    Returns
    -------
    DataFrame
        A row per design, with its other keys and the ratios of `simulate_efficiency`. With
        ``methods`` it has their figures too, as ``excess[name]``, ``pi_coverage[name]`` and so on.

    See Also
    --------
    simulate_efficiency

    Examples
    --------
    >>> model = {"pi": [0.5, 0.5], "sigma": 1, "xi": [1, -0.5]}
    >>> designs = [{"delta": delta, "mu": [0, delta], **model} for delta in (1, 2)]
    >>> gm.simulate_grid(designs, B=50)[["delta", "missing"]].round(1).to_numpy().tolist()
    [[1.0, 0.6], [2.0, 0.3]]
    """
    cells = designs.to_dict("records") if isinstance(designs, pd.DataFrame) else list(designs)
    if not cells or not all(isinstance(cell, Mapping) for cell in cells):
        raise ValueError("designs must be a list of dicts, each with pi, mu, sigma and xi.")
    described = pd.DataFrame([{k: v for k, v in cell.items() if k not in _MODEL} for cell in cells])
    taken = {"missing", "failed", *_RATIOS, *inspect.signature(simulate_efficiency).parameters}
    taken |= {"family", "df", "transform", "covariance", "shrinkage", "density_weight"}
    if reserved := [key for key in described if key in taken and key not in ("n", "missing_rate")]:
        raise ValueError(
            f"A design cannot have the key {listing(reserved)}, which would not be simulated. "
            "Options hold for the whole grid: pass them to simulate_grid. Rename the rest."
        )
    root, options = spawn_seeds(rng, 1)[0].entropy, {**options, "B": B}
    jobs, keys = {}, []
    for cell in cells:
        own = {
            name: cell[name]
            for name in ("mechanism", "missing_rate")
            if not pd.isna(cell.get(name))
        }
        given = {name: cell.get(name) for name in _MODEL} | {"mechanism": own.get("mechanism")}
        model, size = read_parameters(paralist=given), whole("n", cell.get("n", n))
        truth, rate = model.rule, {name: x for name, x in own.items() if name == "missing_rate"}
        # Seeds and checkpoints hang on exactly these arrays, in this nesting.
        seed = _digest(root, [[truth.pi, truth.mu, truth.sigma], model.xi], size, *own.values())
        design = options | rate | {"paralist": model, "n": size}
        keys.append(seed if checkpoint is None else _digest(seed, options))
        jobs[keys[-1]] = (design, int(seed, 16))

    rows = {}
    if checkpoint is not None:
        folder = Path(checkpoint).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        has_holdout = options.get("holdout") is not None
        rows = {key: row for key in jobs if (row := _saved(folder / f"{key}.json", has_holdout))}
    left = [key for key in jobs if key not in rows]
    for key, row in zip(left, run(_cell, [jobs[x] for x in left], n_jobs, progress), strict=True):
        rows[key] = row
        if checkpoint is not None:
            write_text(folder / f"{key}.json", json.dumps(row))
    table = described.join(pd.DataFrame([rows[key] for key in keys]))
    return table.set_axis(designs.index) if isinstance(designs, pd.DataFrame) else table
