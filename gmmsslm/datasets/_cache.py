"""A cache on disk for arrays that are slow to prepare, such as reduced images.

The arrays are kept in the user's cache and not beside the data, because a data folder may be
read-only.
"""

import hashlib
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gmmsslm._version import __version__
from gmmsslm.datasets._files import user_cache_folder, visible_paths


def cached(
    name: str, inputs: object, prepare: Callable[[], Mapping[str, Any]]
) -> Mapping[str, Any]:
    """Return the result of ``prepare()``, from the cache if that is up to date.

    Parameters
    ----------
    name : str
        The name of the cache file, without its suffix. The file holds only the latest result.
    inputs : object
        Everything that the result depends on. The key of the cache is a hash of its `repr` and of
        the package's version. Even a change of type, as from a list to a tuple, changes the key.
    prepare : callable
        A function that computes the result, as named values that NumPy can save. A value that is
        read from the cache is always an array, even if it was saved as a list or a string.
    """
    path = user_cache_folder() / "prepared" / f"{name}.npz"
    description = ascii((__version__, inputs))
    key = hashlib.sha256(description.encode()).hexdigest()

    # A damaged file can raise many types of error, among them that of the zip format's checksum.
    with suppress(Exception), np.load(path) as stored:
        if stored["key"] == key:
            return dict(stored)

    arrays = prepare()
    with suppress(OSError):  # If the cache cannot be written, loading is only slower.
        _save(path, key, arrays)
    return arrays


def fingerprint(folder: Path) -> list[tuple[str, int, int, int]]:
    """Describe the files below `folder`, such that adding, removing or writing one shows.

    Each file has a plain tuple of its path, its size, and its times of modification and of status
    change. The `repr` of this list is part of the cache's keys.
    """
    entries = []
    for path in visible_paths(folder):
        if not path.exists():  # A symbolic link may point to nothing.
            continue
        status = path.stat()
        entries.append((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return entries


def _save(path: Path, key: str, arrays: Mapping[str, Any]) -> None:
    """Write a temporary file and then rename it, so that no reader sees half a file."""
    temporary_path = path.with_name(f"{uuid.uuid4().hex}.npz")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        np.savez(temporary_path, key=key, **arrays)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
