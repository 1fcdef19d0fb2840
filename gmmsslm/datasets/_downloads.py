"""Downloading the public files of a data set, and telling the user how to get missing ones."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill
from typing import NamedTuple

from gmmsslm._extras import require
from gmmsslm._version import __version__

GITHUB = "https://raw.githubusercontent.com"
# The number of times that a failed download is tried again.
_RETRIES = 3
# An attempt fails if the server sends nothing for this many seconds.
_TIMEOUT = 30


class Source(NamedTuple):
    """A published file.

    Attributes
    ----------
    name : str
        The name under which the file is saved.
    size : str
        Its size as messages show it, such as "3 kB".
    url : str
        Where it is published.
    checksum : str or None
        Its hash, such as "md5:8f85...". With None the download is not checked.
    """

    name: str
    size: str
    url: str
    checksum: str | None


def missing_files_error(
    folder: Path, sources: Iterable[Source], note: str = ""
) -> FileNotFoundError:
    """Make one error that lists all the files that a loader lacks, and ends with `note`."""
    lines = [f"These files are not in {folder}:"]
    for source in sources:
        lines.append(f"  {source.name} ({source.size})")
        lines.append(f"    {source.url}")
        if os.path.lexists(folder / source.name):
            lines.append("    This name is taken, and is never overwritten. Move that file away.")
    remedy = (
        "Pass download=True to get them, or save them there. If you have them elsewhere, pass that "
        "folder as path, or set the environment variable GMMSSLM_DATA to a folder that has them "
        f"in a subfolder for each data set, such as skin_lesion or interneuron. {note}"
    )
    lines.append(fill(remedy, width=80))
    return FileNotFoundError("\n".join(lines))


def fetch(source: Source, folder: Path, progress: bool = True) -> None:
    """Download a file into `folder`, unless that has a file of this name, whatever its contents.

    The file appears under its name only when it is complete and its checksum is right. `progress`
    says whether to show a progress bar and pooch's messages.
    """
    destination = folder / source.name
    if os.path.lexists(destination):
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # pooch replaces any file whose checksum differs, so it works in a hidden folder of its own.
        with TemporaryDirectory(prefix=".download-", dir=folder) as scratch:
            _download(source, Path(scratch), progress)
            if not os.path.lexists(destination):  # It may have been saved during the download.
                Path(scratch, source.name).rename(destination)
    except OSError as error:
        raise OSError(
            f"{source.name} could not be saved in {folder} from {source.url} ({error}). "
            "The files that did arrive are kept, so repeat the call to continue."
        ) from error


def _download(source: Source, folder: Path, progress: bool) -> None:
    """Download a file into an empty folder, and check its checksum."""
    require("tqdm", "datasets")  # pooch needs it for the progress bar.
    pooch = require("pooch", "datasets")
    store = pooch.create(
        folder,
        base_url="",
        registry={source.name: source.checksum},
        urls={source.name: source.url},
        retry_if_failed=_RETRIES,
    )
    # Harvard Dataverse refuses the default User-Agent of the requests library.
    headers = {"User-Agent": f"gmmsslm/{__version__}"}
    downloader = pooch.HTTPDownloader(progressbar=progress, headers=headers, timeout=_TIMEOUT)

    logger = pooch.get_logger()
    was_disabled = logger.disabled
    if not progress:
        logger.disabled = True
    try:
        store.fetch(source.name, downloader=downloader)
    except ValueError as error:
        raise ValueError(
            f"The download of {source.name} from {source.url} has the wrong checksum, and was not "
            "kept. Repeat the call. If this happens again, the published file may have changed: "
            "download it by hand, check it, and save it in the data set's folder."
        ) from error
    finally:
        logger.disabled = was_disabled
    _set_default_permissions(folder, source.name)


def _set_default_permissions(folder: Path, name: str) -> None:
    """Give a downloaded file the permissions that any new file in `folder` would get.

    pooch leaves it with the private permissions of a temporary file. Creating an empty file shows
    what the user's umask allows.
    """
    empty_file = folder / f".{name}.mode"
    empty_file.touch()
    shutil.copymode(empty_file, folder / name)
    empty_file.unlink()
