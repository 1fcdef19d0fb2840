"""Where a set's files are: its folder, the files in it and in its archives, and downloads."""

import os
import shutil
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import IO

from gmmsslm._extras import require

PathLike = str | os.PathLike[str]

_RETRIES = 3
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
    if folder.is_file() and _is_archive(folder):
        yield from _walk_archive(folder, folder)
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        paths = [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        yield from (File(path, path.read_bytes) for path in paths if not _is_archive(path))
        for path in filter(_is_archive, paths):
            yield from _walk_archive(path, path)


def find_file(folder: Path, names: Collection[str]) -> File | None:
    """The first file below `folder` with one of `names`, in any letter case."""
    wanted = {name.casefold() for name in names}
    for file in walk(folder):
        if file.path.name.casefold() in wanted:
            content = file.read()  # now, while its archive is open
            return File(file.path, partial(bytes, content))
    return None


def fetch(url: str, checksum: str, target: Path) -> None:
    """Download to `target`, which appears only once it is whole and has the checksum."""
    require("tqdm", "datasets")
    pooch, name = require("pooch", "datasets"), target.name
    # Harvard Dataverse refuses the default User-Agent of requests.
    agent = {"User-Agent": f"gmmsslm/{version('gmmsslm')}"}
    store = pooch.create(
        target.parent, "", registry={name: checksum}, urls={name: url}, retry_if_failed=_RETRIES
    )
    store.fetch(name, downloader=pooch.HTTPDownloader(progressbar=True, headers=agent))
    # pooch leaves its temporary file's private mode; a new file shows what the umask allows.
    probe = target.with_name(f".{name}.mode")
    probe.touch()
    shutil.copymode(probe, target)
    probe.unlink()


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
