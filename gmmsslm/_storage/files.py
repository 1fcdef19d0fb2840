"""Fits as JSON files. docs/file-format.md describes the format."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gmmsslm._results.paralist import as_fitted
from gmmsslm._storage.atomic import write_text
from gmmsslm._storage.version_1 import read_version_1
from gmmsslm._storage.version_2 import read_version_2
from gmmsslm._storage.writer import FORMAT, VERSION, encode, to_json
from gmmsslm._warnings import warn

_READERS: dict[int, Callable[[Any], Any]] = {1: read_version_1, 2: read_version_2}
_OTHER_FORMATS = (".rds", ".rda", ".rdata", ".pkl", ".pickle", ".joblib", ".csv", ".xlsx", ".gz")


def write_fit(
    fit: Any, path: str | os.PathLike[str], *, data: bool = False, covariances: bool = False
) -> None:
    """Save a fit as JSON, with exact numbers and all that `summary` and `compare` need.

    Parameters
    ----------
    fit : any fitted model
    path : str or path
        An existing file is replaced whole or not at all, and keeps its permissions.
    data : bool
        Keep the training rows. They are left out by default, since they may be patients' data.
    covariances : bool
        Keep the whole matrices of `vcov` however large they are. By default a file that they
        would take past 5 MB keeps only the standard errors.

    Returns
    -------
    None

    See Also
    --------
    read_fit

    Examples
    --------
    >>> gm.write_fit(gm.gmmsslm([0, 2, 5, 9], list("aabb"), type="com"), "fit.json")
    """
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    write_text(path, to_json(encode(as_fitted(fit), data, covariances)))
    if path.suffix.lower() in _OTHER_FORMATS:
        warn(
            f"{path.name} holds JSON, whatever its name says. Name it .json; R reads it with "
            "jsonlite::fromJSON."
        )


def read_fit(path: str | os.PathLike[str]) -> Any:
    """Load a fit saved by `write_fit`.

    Parameters
    ----------
    path : str or path
        A file of any version.

    Returns
    -------
    Fit, AutoFit, Selection, Parameters or TMixture
        The model that was saved.

    See Also
    --------
    write_fit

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
    version = stored.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f"{path} is damaged: the key 'version' is missing or no version number.")
    if version not in _READERS:
        raise ValueError(
            f"{path} has format version {version}, and this gmmsslm reads up to {VERSION}. "
            "A newer release wrote it: upgrade gmmsslm."
        )
    try:
        return _READERS[version](stored)
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}.") from None
