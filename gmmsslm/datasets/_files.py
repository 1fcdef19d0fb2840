"""Finding the files of a data set: in the package, in a folder, or inside zip archives."""

import os
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

import pandas as pd

from gmmsslm._extras import require
from gmmsslm._types import FilePath

_PACKAGE_FOLDER = Path(__file__).parents[1]
# zipfile raises RuntimeError if an archive needs a password or has an unknown compression method.
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


@dataclass(frozen=True)
class File:
    """A file on disk or inside a zip archive.

    Attributes
    ----------
    path : pathlib.Path
        Where the file is. An archive counts as a folder, as in ``images.zip/7.png``.
    read : callable
        A function of no arguments that returns the file's bytes.
    """

    path: Path
    read: Callable[[], bytes]


def bundled_table(name: str) -> pd.DataFrame:
    """Read one of the tables that come with the package.

    An installed package has them in its folder ``_tables``, and a clone of the project in ``data``.
    """
    folder = _PACKAGE_FOLDER / "_tables"
    if not folder.is_dir():
        folder = _PACKAGE_FOLDER.parent / "data"
    return pd.read_csv(folder / f"{name}.csv")


def user_cache_folder() -> Path:
    """Return the package's folder in the user's cache, such as ``~/.cache/gmmsslm`` on Linux."""
    return require("pooch", "datasets").os_cache("gmmsslm")


def data_folder(path: FilePath | None, name: str) -> Path:
    """Return the folder from which the data set `name` is read.

    This is `path` if it is given. Otherwise it is the subfolder `name` of the folder in the
    environment variable GMMSSLM_DATA or, if that is not set, of the user's cache.
    """
    if path is None:
        root = os.environ.get("GMMSSLM_DATA") or user_cache_folder()
        path = Path(root, name)
    folder = Path(path).expanduser()
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Give the folder that holds it, {folder.parent}.")
    return folder


def walk(folder: Path) -> Iterator[File]:
    """Yield every file in a folder or zip archive, at any depth, including those inside archives.

    Files on disk come in the order of `visible_paths`. Read each file before asking for the next
    one, because an archive is closed once its last file has been passed.
    """
    if folder.is_file() and _is_archive(folder):
        yield from _walk_archive(folder, folder)
        return
    for path in visible_paths(folder):
        if _is_archive(path):
            yield from _walk_archive(path, path)
        else:
            yield File(path, path.read_bytes)


def find_file(folder: Path, names: Collection[str]) -> File | None:
    """Return the first file below `folder` that has one of the `names`, in any letter case."""
    wanted_names = {name.casefold() for name in names}
    for file in walk(folder):
        if file.path.name.casefold() in wanted_names:
            content = file.read()  # It must be read now, while its archive is open.
            return File(file.path, partial(bytes, content))
    return None


def contains_file(folder: Path, is_wanted: Callable[[Path], bool]) -> bool:
    """Say whether `is_wanted` accepts the path of any file below `folder`."""
    return any(is_wanted(file.path) for file in walk(folder))


def visible_paths(folder: Path) -> Iterator[Path]:
    """Yield the paths of the files on disk below `folder`, leaving out hidden files and folders.

    In each folder the ordinary files come first, then the zip archives, and then the subfolders.
    Each of the three is sorted by name.
    """
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        # Changing this list in place tells os.walk which subfolders to visit, and in what order.
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        paths = [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        yield from sorted(paths, key=_is_archive)


def _is_archive(path: Path) -> bool:
    """Say whether the name is that of a zip archive."""
    return path.suffix.casefold() == ".zip"


def _walk_archive(path: Path, source: Path | IO[bytes]) -> Iterator[File]:
    """Yield the files of the archive at `path`, and of any archives inside it.

    `source` is what zipfile opens: the path itself, or a stream if this archive is inside another.
    """
    try:
        with zipfile.ZipFile(source) as archive:
            for member in archive.infolist():
                member_path = path / member.filename.lstrip("/")
                if member.is_dir() or member_path.name.startswith("."):
                    continue
                if _is_archive(member_path):
                    with archive.open(member) as stream:
                        yield from _walk_archive(member_path, stream)
                else:
                    read = partial(_read_member, archive, member, member_path)
                    yield File(member_path, read)
    except _ARCHIVE_ERRORS as error:
        raise _damaged_archive_error(path, error) from error


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> bytes:
    """Read one file of an open archive. `path` names the file in an error message."""
    try:
        return archive.read(member)
    except _ARCHIVE_ERRORS as error:
        raise _damaged_archive_error(path, error) from error


def _damaged_archive_error(path: Path, error: Exception) -> ValueError:
    """Make the error for an archive, or a file in one, that cannot be read."""
    return ValueError(
        f"{path} cannot be read ({error}). The archive may be damaged or incomplete: "
        "delete it and get it again."
    )
