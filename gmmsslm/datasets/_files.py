"""Where a set's files are: its folder, and the files in it and in its archives."""

import os
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from gmmsslm._extras import require

PathLike = str | os.PathLike[str]

# zipfile raises RuntimeError for a password or an unknown compression method.
_ARCHIVE_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


@dataclass(frozen=True)
class File:
    """A file on disk, or in an archive that `path` treats as a folder."""

    path: Path
    read: Callable[[], bytes]


def data_folder(path: PathLike | None, name: str) -> Path:
    """`path`, else the subfolder `name` of GMMSSLM_DATA, else of the user's cache."""
    if path is None:
        root = os.environ.get("GMMSSLM_DATA") or require("pooch", "datasets").os_cache("gmmsslm")
        path = Path(root, name)
    folder = Path(path).expanduser()
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Give the folder that holds it, {folder.parent}.")
    return folder


def walk(folder: Path) -> Iterator[File]:
    """Every file in a folder or archive, outer ones first. Read each before asking for the next."""
    for path in [folder] if folder.is_file() and _is_archive(folder) else _paths(folder):
        yield from _walk_archive(path, path) if _is_archive(path) else [File(path, path.read_bytes)]


def find_file(folder: Path, names: Collection[str]) -> File | None:
    """The first file below `folder` with one of `names`, in any letter case."""
    wanted = {name.casefold() for name in names}
    for file in walk(folder):
        if file.path.name.casefold() in wanted:
            content = file.read()  # now, while its archive is open
            return File(file.path, partial(bytes, content))
    return None


def fingerprint(folder: Path) -> list[tuple[str, int, int, int]]:
    """What changes when a file below `folder` comes, goes or is written."""
    stats = ((path, path.stat()) for path in _paths(folder) if path.exists())
    return [(str(path), x.st_size, x.st_mtime_ns, x.st_ctime_ns) for path, x in stats]


def _paths(folder: Path) -> Iterator[Path]:
    """The files that are not hidden: in each folder the plain ones, then the archives."""
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        paths = [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        yield from sorted(paths, key=_is_archive)


def _is_archive(path: Path) -> bool:
    return path.suffix.casefold() == ".zip"


def _walk_archive(path: Path, source: Path | IO[bytes]) -> Iterator[File]:
    try:
        with zipfile.ZipFile(source) as archive:
            for member in archive.infolist():
                inner = path / member.filename.lstrip("/")
                if member.is_dir() or inner.name.startswith("."):
                    continue
                if _is_archive(inner):
                    with archive.open(member) as nested:
                        yield from _walk_archive(inner, nested)
                else:
                    yield File(inner, partial(_read_member, archive, member, inner))
    except _ARCHIVE_FAULTS as error:
        raise _damaged(path, error) from error


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> bytes:
    try:
        return archive.read(member)
    except _ARCHIVE_FAULTS as error:
        raise _damaged(path, error) from error


def _damaged(path: Path, error: Exception) -> ValueError:
    return ValueError(
        f"{path} cannot be read ({error}). The archive may be damaged or incomplete: "
        "delete it and get it again."
    )
