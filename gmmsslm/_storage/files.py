"""Saving a fit to a JSON file, and loading it. docs/file-format.md describes the format."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gmmsslm._results.fitted import Fitted
from gmmsslm._results.paralist import Model, as_fitted
from gmmsslm._storage.atomic import write_text
from gmmsslm._storage.version_1 import read_version_1
from gmmsslm._storage.version_2 import read_version_2
from gmmsslm._storage.writer import FORMAT, VERSION, encode, to_json
from gmmsslm._types import FilePath
from gmmsslm._warnings import warn

_READERS: dict[int, Callable[[dict[str, Any]], Fitted]] = {1: read_version_1, 2: read_version_2}
# File name extensions which suggest that the user expects some format other than JSON.
_OTHER_FORMATS = (".rds", ".rda", ".rdata", ".pkl", ".pickle", ".joblib", ".csv", ".xlsx", ".gz")


def write_fit(fit: Model, path: FilePath, *, data: bool = False, covariances: bool = False) -> None:
    """Save a fit as a JSON file.

    The numbers are saved exactly. By default the training rows are left out. The loaded fit can
    still predict new rows, and give its summary, its tests, its default confidence intervals and
    its criteria in `compare`. Anything that refits the model or plots its rows needs ``data=True``.

    Parameters
    ----------
    fit : Fit, AutoFit, Selection, Parameters, TMixture, Assessment or dict
        The model to save. For a result of `assess`, the file keeps the classifier, its threshold or
        costs, and its positive class. It keeps no metrics, audit or held-out predictions.
    path : str or path-like
        The file to write. An existing file is either replaced completely or left as it was, and it
        keeps its permissions.
    data : bool, default False
        Whether to save the training rows. They are left out by default, because they may be
        patients' data.
    covariances : bool, default False
        Whether to save the whole matrices of `vcov`, however large they are. By default, if they
        would make the file larger than 5 MB, it keeps only what the standard errors need.

    Returns
    -------
    None

    See Also
    --------
    read_fit : Load the file again.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], ["a", "a", "b", "b"], type="com")
    >>> gm.write_fit(fit, "fit.json")

    The file ``fit.json`` now holds the estimates, but not the four training rows.
    """
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    document = encode(as_fitted(fit), with_rows=data, with_covariances=covariances)
    document["checksum"] = _checksum(to_json(document))
    write_text(path, to_json(document))
    if path.suffix.lower() in _OTHER_FORMATS:
        warn(
            f"{path.name} was written as JSON, although its name suggests another format. Give it "
            "the extension .json. R can read it with jsonlite::fromJSON."
        )


# The class of the result depends on the file. A union would make a type checker reject even
# ``read_fit(path).pi``, so the result is Any, as that of ``pickle.load`` is.
def read_fit(path: FilePath) -> Any:
    """Load a fit that was saved by `write_fit`.

    Parameters
    ----------
    path : str or path-like
        The file to read. It may have been written by this release or by any earlier one.

    Returns
    -------
    Fit, AutoFit, Selection, Parameters, TMixture or saved rule
        The model that was saved. A result of `assess` comes back as a rule for `predict` and for
        ``assess(rule, newdata=...)``. Its parts are ``model``, ``threshold``, ``costs`` and
        ``positive``.

    Raises
    ------
    ValueError
        If the file is truncated or damaged, is not a saved fit, or has a newer format. A checksum
        shows whether any value has changed since the file was written.

    See Also
    --------
    write_fit : Save a fit.

    Examples
    --------
    >>> fit = gm.gmmsslm([0, 2, 5, 9], ["a", "a", "b", "b"], type="com")
    >>> gm.write_fit(fit, "fit.json")
    >>> loaded = gm.read_fit("fit.json")
    >>> gm.predict(loaded, [1, 8]).tolist()
    ['a', 'b']

    The loaded fit classifies new rows, although the file does not hold the training rows.
    """
    try:
        stored = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is not a complete JSON file: it is truncated, or was not written by write_fit "
            f"({error})."
        ) from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise ValueError(f"{path} is JSON, but not a fit written by write_fit.")

    version = stored.get("version")
    if type(version) is not int or version < 1:  # isinstance would accept True
        raise ValueError(
            f"{path} is damaged: the key 'version' is missing or is not a version number."
        )
    if version not in _READERS:
        raise ValueError(
            f"{path} has format version {version}, and this gmmsslm reads up to {VERSION}. "
            "A newer release wrote it: upgrade gmmsslm."
        )
    has_checksum = "checksum" in stored
    checksum = stored.pop("checksum", None)
    try:
        model = _READERS[version](stored)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}.") from None

    # This check comes last, because the reader's own checks can name the key at fault.
    if has_checksum and checksum != _checksum(json.dumps(stored)):
        raise ValueError(
            f"{path} is damaged: its contents do not match the key 'checksum', so they have "
            "changed since they were saved. If you edited the file on purpose, delete that key."
        )
    return model


def _checksum(text: str) -> str:
    """Hash JSON text, whatever its spacing, its order of keys and its way of writing 1.0."""
    values = json.loads(text, parse_int=float)
    canonical_text = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical_text.encode()).hexdigest()
