"""Public files: getting them, and saying how to."""

import shutil
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from textwrap import fill
from typing import NamedTuple

from gmmsslm._extras import require

GITHUB = "https://raw.githubusercontent.com"
_RETRIES = 3


class Source(NamedTuple):
    """A file's name here, its size in words, and where it is published."""

    name: str
    size: str
    url: str
    checksum: str | None


def absent(folder: Path, sources: Iterable[Source], note: str = "") -> FileNotFoundError:
    """One message for everything that a loader lacks."""
    lines = "".join(f"  {source.name} ({source.size})\n    {source.url}\n" for source in sources)
    remedy = (
        "Pass download=True to get them, or save them there. If you have them elsewhere, pass that "
        "folder as path, or set the environment variable GMMSSLM_DATA to a folder that has them "
        f"in a subfolder for each data set, such as skin_lesion or interneuron. {note}"
    )
    return FileNotFoundError(f"These files are not in {folder}:\n{lines}{fill(remedy, 80)}")


def fetch(source: Source, folder: Path, progress: bool = True) -> None:
    """Download a file, unless it is there. It appears only once whole, with the right checksum."""
    require("tqdm", "datasets")
    pooch, name = require("pooch", "datasets"), source.name
    # Harvard Dataverse refuses the default User-Agent of requests.
    agent = {"User-Agent": f"gmmsslm/{version('gmmsslm')}"}
    registry, urls = {name: source.checksum}, {name: source.url}
    store = pooch.create(folder, "", registry=registry, urls=urls, retry_if_failed=_RETRIES)
    log = pooch.get_logger()
    was_disabled, log.disabled = log.disabled, log.disabled or not progress
    try:
        store.fetch(name, downloader=pooch.HTTPDownloader(progressbar=progress, headers=agent))
    except OSError as error:
        raise OSError(
            f"{name} could not be saved in {folder} from {source.url} ({error}). "
            "The files that did arrive are kept: repeat the call to go on."
        ) from error
    finally:
        log.disabled = was_disabled
    # pooch leaves its temporary file's private mode; a new file shows what the umask allows.
    probe = folder / f".{name}.mode"
    probe.touch()
    shutil.copymode(probe, folder / name)
    probe.unlink()
