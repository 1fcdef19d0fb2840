"""Three classes of the HAM10000 dermatoscopic images."""

from collections.abc import Hashable
from pathlib import Path

import pandas as pd

from gmmsslm._inputs.arguments import listing, whole
from gmmsslm._warnings import warn
from gmmsslm.datasets._csv import read_table
from gmmsslm.datasets._dataset import Dataset, partly_labelled
from gmmsslm.datasets._files import PathLike, data_folder, fetch, find_file, walk
from gmmsslm.datasets._images import Pictures, conflicts, is_image, pixel_table, read_pictures
from gmmsslm.datasets._sparse_lda import sparse_lda

_ROWS = 1356
_CLASSES = ("bkl", "df", "vasc")
_DIAGNOSES = (*_CLASSES, "akiec", "bcc", "mel", "nv")
_CONFIRMATIONS = ("histo", "confocal", "consensus", "follow_up")

_METADATA = "HAM10000_metadata.csv"
_METADATA_NAMES = (_METADATA, "HAM10000_metadata.tab", "HAM10000_metadata")
_ARCHIVES = ("HAM10000_images_part_1.zip", "HAM10000_images_part_2.zip")
_SERVER = "https://dataverse.harvard.edu/api/access/datafile/"
_DOWNLOADS = {
    _METADATA: ("4338392?format=original", "md5:8f85fb1aa29d80a2797247e434deb79d"),
    _ARCHIVES[0]: ("3172585", "md5:4639bfa73ab251610530a97c898e6e46"),
    _ARCHIVES[1]: ("3172584", "md5:da43d6cc50f6613013be07e8986b384b"),
}


def load_skin_lesion(
    path: PathLike | None = None, *, n_features: int | None = 4, download: bool = False
) -> Dataset:
    """Load 1356 skin lesion images, of which the 888 confirmed by histopathology are labelled.

    The images are from HAM10000 (Tschandl, Rosendahl and Kittler 2018,
    doi:10.1038/sdata.2018.161), which is for non-commercial use only (CC BY-NC 4.0).

    Parameters
    ----------
    path : path, optional
        The folder with ``HAM10000_metadata.csv`` and the images, loose or in zip archives, at any
        depth. By default ``skin_lesion`` in ``GMMSSLM_DATA``, else in the user's cache.
    n_features : int or None
        How many of the 32×32×3 pixels `sparse_lda` selects. As in the paper it sees every row's
        true label, which flatters a later cross-validation. None gives all pixels, from 0 to 1,
        in columns such as ``r03_c17_red``.
    download : bool
        Get absent files (2.8 GB in all) from Harvard Dataverse.

    Returns
    -------
    Dataset
        Indexed by image, with classes bkl, df and vasc. `groups` is the lesion that it shows.

    Examples
    --------
    >>> try:
    ...     skin = load_skin_lesion("an/empty/folder")
    ... except FileNotFoundError as error:
    ...     print(error)
    There is no HAM10000_metadata.csv in ... takes 2.8 GB ... pass download=True, or save ...
    """
    if n_features is not None:
        whole("n_features", n_features)
    folder = data_folder(path, "skin_lesion")
    cases = _read_cases(folder, download)
    dat = _read_pixels(folder, cases.index, download)
    if n_features is not None:
        dat = sparse_lda(dat, cases["dx"], n_features).transform(dat)
    return partly_labelled(dat, cases["dx"], cases["dx_type"] == "histo", cases["lesion_id"])


def _read_cases(folder: Path, download: bool) -> pd.DataFrame:
    if download and find_file(folder, _METADATA_NAMES) is None:
        _download(folder, _METADATA)
    file = find_file(folder, _METADATA_NAMES)
    if file is None:
        raise _absent(_METADATA, folder)
    table = read_table(file, ["lesion_id", "image_id", "dx", "dx_type"])
    cases = pd.DataFrame(
        {
            "image_id": table.names("image_id").str.upper(),
            "lesion_id": table.names("lesion_id").str.upper(),
            "dx": table.choices("dx", _DIAGNOSES),
            "dx_type": table.choices("dx_type", _CONFIRMATIONS),
        }
    )
    table.refuse_repeats(cases[["image_id"]])
    cases = cases[cases["dx"].isin(_CLASSES)].set_index("image_id")
    count = f"{file.path} lists {len(cases)} images of {listing(_CLASSES)}, not the usual {_ROWS}."
    if cases.empty:
        raise ValueError(f"{count} Get the file again.")
    if len(cases) != _ROWS:
        warn(f"{count} Unless you edited it, get the file again.")
    return cases


def _read_pixels(folder: Path, images: pd.Index, download: bool) -> pd.DataFrame:
    pictures = _find_pictures(folder, images)
    if download and len(pictures) < len(images):
        for archive in _ARCHIVES:
            _download(folder, archive)
        pictures = _find_pictures(folder, images)
    absent = [image for image in images if image not in pictures]
    if absent:
        raise _absent(f"image {listing(absent, 5, str)}", folder)
    if different := conflicts(pictures):
        raise ValueError(
            f"Different files claim to be image {listing(different, 3, str)}. "
            f"Keep one edition of the images in {folder}."
        )
    return pixel_table(pictures, images, "RGB")


def _find_pictures(folder: Path, images: pd.Index) -> Pictures:
    def shown(path: Path) -> list[Hashable]:
        name = path.stem.upper()
        return [name] if is_image(path) and name in images else []

    return read_pictures(walk(folder), shown, "RGB")


def _download(folder: Path, name: str) -> None:
    address, checksum = _DOWNLOADS[name]
    fetch(_SERVER + address, checksum, folder / name)


def _absent(what: str, folder: Path) -> FileNotFoundError:
    return FileNotFoundError(
        f"There is no {what} in {folder}. HAM10000 takes 2.8 GB and is licensed for "
        "non-commercial use only (CC BY-NC 4.0). Either pass download=True, or save "
        f"{listing(_DOWNLOADS, show=str)} from https://doi.org/10.7910/DVN/DBW86T in that folder."
    )
