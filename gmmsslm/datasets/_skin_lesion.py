"""Three classes of the HAM10000 dermatoscopic images."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gmmsslm._inputs.arguments import choice, listing, whole
from gmmsslm._warnings import warn
from gmmsslm.datasets._cache import cached
from gmmsslm.datasets._csv import MISSING, read_table
from gmmsslm.datasets._dataset import Dataset
from gmmsslm.datasets._downloads import Source, absent, fetch
from gmmsslm.datasets._files import PathLike, data_folder, find_file, fingerprint, walk
from gmmsslm.datasets._images import SIDE, conflicts, is_image, pixel_table, read_pictures, stacked
from gmmsslm.datasets._sparse_lda import sparse_lda

_ROWS = 1356
_CLASSES = ("bkl", "df", "vasc")
_DIAGNOSES = (*_CLASSES, "akiec", "bcc", "mel", "nv")
_CONFIRMATIONS = ("histo", "confocal", "consensus", "follow_up")
_FACTORS = ["dataset", "sex", "localization"]

_METADATA_NAMES = ("HAM10000_metadata.csv", "HAM10000_metadata.tab", "HAM10000_metadata")
_SERVER = "https://dataverse.harvard.edu/api/access/datafile"
_METADATA = Source(
    _METADATA_NAMES[0],
    "690 kB",
    f"{_SERVER}/4338392?format=original",
    "md5:8f85fb1aa29d80a2797247e434deb79d",
)
_ARCHIVES = [
    Source(f"HAM10000_images_part_{part}.zip", "1.4 GB", f"{_SERVER}/{number}", f"md5:{checksum}")
    for part, number, checksum in [
        (1, 3172585, "4639bfa73ab251610530a97c898e6e46"),
        (2, 3172584, "da43d6cc50f6613013be07e8986b384b"),
    ]
]
_LICENCE = "HAM10000 (doi:10.7910/DVN/DBW86T) is for non-commercial use only (CC BY-NC 4.0)."


def load_skin_lesion(
    path: PathLike | None = None,
    *,
    features: str = "pixels",
    n_features: int | None = 4,
    download: bool = False,
) -> Dataset:
    """Load 1356 skin lesion images, of which the 888 confirmed by histopathology are labelled.

    The images are from HAM10000 (Tschandl, Rosendahl and Kittler 2018,
    doi:10.1038/sdata.2018.161), which is for non-commercial use only (CC BY-NC 4.0).

    Parameters
    ----------
    path : path, optional
        The folder with ``HAM10000_metadata.csv`` and the images, loose or in zip archives, at any
        depth. By default ``skin_lesion`` in ``GMMSSLM_DATA``, else in the user's cache.
    features : {"pixels", "colour"}
        "colour" gives the mean red, green and blue of the central 16×16 pixels and of the rim
        around them. They use no label, and classify better than the paper's four pixels.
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
        `covariates` has the ``clinic``, which explains the missing labels, and the patient's
        ``sex`` and ``age`` and the lesion's ``localization``.

    Examples
    --------
    >>> try:
    ...     skin = load_skin_lesion("an/empty/folder")
    ... except FileNotFoundError as error:
    ...     print(error)
    These files are not in ... HAM10000_metadata.csv (690 kB) ... Pass download=True ...
    """
    if choice("features", features, ("pixels", "colour")) == "colour" and n_features != 4:
        raise ValueError("n_features selects among the pixels. Leave it out with 'colour'.")
    if n_features is not None:
        whole("n_features", n_features)
    folder = data_folder(path, "skin_lesion")
    cases = _read_cases(folder, download)
    try:
        prepared = _prepared(folder, cases.index)
    except FileNotFoundError:
        if not download:
            raise
        for archive in _ARCHIVES:
            fetch(archive, folder)
        prepared = _prepared(folder, cases.index)
    dat, clust = pixel_table(prepared["pixels"], cases.index, "RGB"), cases["dx"].rename("clust")
    if features == "colour":
        dat = _colours(dat)
    elif n_features is not None:
        chosen = cached(
            "skin_lesion_selection",
            (fingerprint(folder.resolve()), n_features),
            lambda: {"names": list(sparse_lda(dat, clust, n_features).features)},
        )
        dat = dat[chosen["names"]]
    zm = clust.where(cases["dx_type"] == "histo").rename("zm")
    source = f"the images ({prepared['sizes']} pixels) in {folder}"
    return Dataset(dat, zm, clust, cases["lesion_id"], None, _covariates(cases), source)


def _read_cases(folder: Path, download: bool) -> pd.DataFrame:
    if download and find_file(folder, _METADATA_NAMES) is None:
        fetch(_METADATA, folder)
    file = find_file(folder, _METADATA_NAMES)
    if file is None:
        has_images = any(is_image(file.path) for file in walk(folder))
        raise absent(folder, [_METADATA] if has_images else [_METADATA, *_ARCHIVES], _LICENCE)
    table = read_table(file, ["lesion_id", "image_id", "dx", "dx_type"], [*_FACTORS, "age"])
    cases = pd.DataFrame(
        {
            "image_id": table.names("image_id").str.upper(),
            "lesion_id": table.names("lesion_id").str.upper(),
            "dx": table.choices("dx", _DIAGNOSES),
            "dx_type": table.choices("dx_type", _CONFIRMATIONS),
        }
    ).join(table.cells.filter(_FACTORS).replace(list(MISSING), np.nan))
    if "age" in table.cells:
        cases["age"] = table.numbers("age", [*MISSING, "NaN", "nan", "n/a", "N/A"])
    table.refuse_repeats(cases[["image_id"]])
    cases = cases[cases["dx"].isin(_CLASSES)].set_index("image_id")
    count = f"{file.path} lists {len(cases)} images of {listing(_CLASSES)}, not the usual {_ROWS}."
    if cases.empty:
        raise ValueError(f"{count} Get the file again.")
    if len(cases) != _ROWS:
        warn(f"{count} Unless you edited it, get the file again.")
    return cases


def _covariates(cases: pd.DataFrame) -> pd.DataFrame:
    table = cases.filter(_FACTORS).astype("category").join(cases.filter(["age"]))
    return table.rename(columns={"dataset": "clinic"})


def _colours(pixels: pd.DataFrame) -> pd.DataFrame:
    images = pixels.to_numpy().reshape(-1, SIDE, SIDE, 3)
    is_centre = np.pad(np.ones((SIDE // 2, SIDE // 2), bool), SIDE // 4)
    means = np.hstack([images[:, is_centre].mean(1), images[:, ~is_centre].mean(1)])
    names = [f"{part}_{hue}" for part in ("centre", "rim") for hue in ("red", "green", "blue")]
    return pd.DataFrame(means, pixels.index, names)


def _prepared(folder: Path, images: pd.Index) -> Any:
    inputs = fingerprint(folder.resolve()), images.to_list()
    return cached("skin_lesion", inputs, lambda: _read_pixels(folder, images))


def _read_pixels(folder: Path, images: pd.Index) -> dict[str, Any]:
    def shown(path: Path) -> list[Hashable]:
        name = path.stem.upper()
        return [name] if is_image(path) and name in images else []

    pictures, sizes = read_pictures(walk(folder), shown, "RGB")
    if lacking := [image for image in images if image not in pictures]:
        note = f"There is no image {listing(lacking, 5, str)}. {_LICENCE}"
        archives = [archive for archive in _ARCHIVES if not (folder / archive.name).exists()]
        raise absent(folder, archives or _ARCHIVES, note)
    if different := conflicts(pictures):
        raise ValueError(
            f"Different files claim to be image {listing(different, 3, str)}. "
            f"Keep one edition of the images in {folder}."
        )
    return {"pixels": stacked(pictures, images), "sizes": sizes}
