"""Three classes of skin lesion from the HAM10000 dermatoscopic images."""

from __future__ import annotations

from collections.abc import Hashable
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from gmmsslm._core.arrays import Array
from gmmsslm._inputs.arguments import choice, listing, whole_number
from gmmsslm._types import FilePath
from gmmsslm._warnings import warn
from gmmsslm.datasets._cache import cached, fingerprint
from gmmsslm.datasets._csv import MISSING, read_table
from gmmsslm.datasets._dataset import Dataset
from gmmsslm.datasets._downloads import Source, fetch, missing_files_error
from gmmsslm.datasets._files import File, contains_file, data_folder, find_file, walk
from gmmsslm.datasets._images import (
    SIDE,
    describe_conflicts,
    is_image,
    pixel_table,
    read_pictures,
    stack_pixels,
)
from gmmsslm.datasets._sparse_lda import sparse_lda

_CLASSES = ("bkl", "df", "vasc")
# The number of images of these classes in the published data set.
_ROWS = 1356
# The number of pixels that the paper selects, which is the default of n_features.
_DEFAULT_N_FEATURES = 4

# The values that the metadata may have in the columns dx (the diagnosis) and dx_type (how the
# diagnosis was confirmed).
_DIAGNOSES = (*_CLASSES, "akiec", "bcc", "mel", "nv")
_CONFIRMATIONS = ("histo", "confocal", "consensus", "follow_up")
# The categorical covariates. The column "dataset" names the clinic.
_FACTORS = ["dataset", "sex", "localization"]
_MISSING_AGES = (*MISSING, "NaN", "nan", "n/a", "N/A")

_METADATA_NAMES = ("HAM10000_metadata.csv", "HAM10000_metadata.tab", "HAM10000_metadata")
_SERVER = "https://dataverse.harvard.edu/api/access/datafile"
_METADATA = Source(
    name=_METADATA_NAMES[0],
    size="690 kB",
    url=f"{_SERVER}/4338392?format=original",
    checksum="md5:8f85fb1aa29d80a2797247e434deb79d",
)
_ARCHIVES = [
    Source(
        name="HAM10000_images_part_1.zip",
        size="1.4 GB",
        url=f"{_SERVER}/3172585",
        checksum="md5:4639bfa73ab251610530a97c898e6e46",
    ),
    Source(
        name="HAM10000_images_part_2.zip",
        size="1.4 GB",
        url=f"{_SERVER}/3172584",
        checksum="md5:da43d6cc50f6613013be07e8986b384b",
    ),
]
_LICENCE = "HAM10000 (doi:10.7910/DVN/DBW86T) is for non-commercial use only (CC BY-NC 4.0)."


def load_skin_lesion(
    path: FilePath | None = None,
    *,
    features: Literal["pixels", "colour"] = "pixels",
    n_features: int | None = 4,
    download: bool = False,
) -> Dataset:
    """Load 1356 skin lesion images, of which the 888 confirmed by histopathology are labelled.

    The images are from HAM10000 (Tschandl, Rosendahl and Kittler 2018,
    doi:10.1038/sdata.2018.161), which is for non-commercial use only (CC BY-NC 4.0). Each is
    reduced to 32×32 pixels. The reduced images are kept in the user's cache, so that later calls
    are fast.

    Parameters
    ----------
    path : str or path, optional
        The folder that holds ``HAM10000_metadata.csv`` and the images, at any depth and either
        loose or in zip archives. By default it is the subfolder ``skin_lesion`` of
        ``GMMSSLM_DATA`` or, if that environment variable is not set, of the user's cache.
    features : {"pixels", "colour"}, default "pixels"
        "pixels" gives the values of single pixels, as in the paper. "colour" gives six features:
        the mean red, green and blue of the central 16×16 pixels, and of the rim around them.
        These are computed without the labels, and classify better than the paper's four pixels.
    n_features : int or None, default 4
        The number of the 32×32×3 pixel values that `sparse_lda` selects. As in the paper, the
        selection uses the true class of every row, so a later cross-validation is too optimistic.
        None gives all the values, from 0 to 1, in columns such as ``r03_c17_red``. Leave this
        argument out with ``features="colour"``.
    download : bool, default False
        Whether to download missing files (2.8 GB in all) from Harvard Dataverse.

    Returns
    -------
    Dataset
        One row for each image, with the classes bkl, df and vasc. `groups` is the lesion that the
        image shows. `covariates` has the ``clinic``, which explains the missing labels, the
        patient's ``sex`` and ``age``, and the lesion's ``localization``.

    Raises
    ------
    FileNotFoundError
        If files are missing and `download` is false. The message lists them.

    See Also
    --------
    sparse_lda : The selection of pixels, which can be repeated within each fold.

    Examples
    --------
    If the files are missing, the error says how to get them:

    >>> try:
    ...     skin = load_skin_lesion("an/empty/folder")
    ... except FileNotFoundError as error:
    ...     print(error)
    These files are not in ... HAM10000_metadata.csv (690 kB) ... Pass download=True ...
    """
    choice("features", features, ("pixels", "colour"))
    if features == "colour" and n_features != _DEFAULT_N_FEATURES:
        raise ValueError(
            "n_features selects among the pixels. Leave it out with features='colour'."
        )
    if n_features is not None:
        n_features = whole_number("n_features", n_features)

    folder = data_folder(path, "skin_lesion")
    metadata = _read_metadata(_find_metadata(folder, download))
    try:
        pixels, sizes = _cached_pixels(folder, metadata.index)
    except FileNotFoundError:
        if not download:
            raise
        for archive in _ARCHIVES:
            fetch(archive, folder)
        pixels, sizes = _cached_pixels(folder, metadata.index)

    clust = metadata["dx"].rename("clust")
    zm = clust.where(metadata["dx_type"] == "histo").rename("zm")
    dat = pixel_table(pixels, metadata.index, "RGB")
    if features == "colour":
        dat = _mean_colours(dat)
    elif n_features is not None:
        dat = _select_pixels(dat, clust, n_features, folder)

    return Dataset(
        dat,
        zm,
        clust,
        groups=metadata["lesion_id"],
        covariates=_covariates(metadata),
        source=f"the images ({sizes} pixels) in {folder}",
    )


def _find_metadata(folder: Path, download: bool) -> File:
    """Find the metadata file, after downloading it if that is needed and allowed."""
    if download and find_file(folder, _METADATA_NAMES) is None:
        fetch(_METADATA, folder)
    file = find_file(folder, _METADATA_NAMES)
    if file is None:
        missing = [_METADATA]
        if not contains_file(folder, is_image):
            missing += _ARCHIVES
        raise missing_files_error(folder, missing, _LICENCE)
    return file


def _read_metadata(file: File) -> pd.DataFrame:
    """Read and check the metadata, and return the rows of the three classes, indexed by image."""
    table = read_table(
        file, ["lesion_id", "image_id", "dx", "dx_type"], optional=[*_FACTORS, "age"]
    )
    metadata = pd.DataFrame(
        {
            "image_id": table.identifiers("image_id").str.upper(),
            "lesion_id": table.identifiers("lesion_id").str.upper(),
            "dx": table.choices("dx", _DIAGNOSES),
            "dx_type": table.choices("dx_type", _CONFIRMATIONS),
        }
    )
    factors = table.cells.filter(_FACTORS).replace(list(MISSING), np.nan)
    metadata = metadata.join(factors)
    if "age" in table.cells:
        metadata["age"] = table.numbers("age", missing=_MISSING_AGES)
    table.refuse_repeats(metadata[["image_id"]])

    metadata = metadata[metadata["dx"].isin(_CLASSES)].set_index("image_id")
    wrong_count = (
        f"{file.path} lists {len(metadata)} images of the classes {listing(_CLASSES)}, "
        f"but the published file has {_ROWS}."
    )
    if metadata.empty:
        raise ValueError(f"{wrong_count} Get the file again.")
    if len(metadata) != _ROWS:
        warn(f"{wrong_count} Unless you edited it, get the file again.")
    return metadata


def _covariates(metadata: pd.DataFrame) -> pd.DataFrame:
    """Return those of the clinic, sex, localization and age that the metadata has."""
    factors = metadata.filter(_FACTORS).astype("category")
    covariates = factors.join(metadata.filter(["age"]))
    return covariates.rename(columns={"dataset": "clinic"})


def _mean_colours(pixels: pd.DataFrame) -> pd.DataFrame:
    """Average each colour channel over the central 16×16 pixels, and over the rim around them."""
    channels = ("red", "green", "blue")
    images = pixels.to_numpy().reshape(-1, SIDE, SIDE, len(channels))
    centre = np.ones((SIDE // 2, SIDE // 2), dtype=bool)
    is_centre = np.pad(centre, SIDE // 4)  # (SIDE, SIDE)

    centre_means = images[:, is_centre].mean(axis=1)  # (n, 3)
    rim_means = images[:, ~is_centre].mean(axis=1)  # (n, 3)
    centre_names = [f"centre_{channel}" for channel in channels]
    rim_names = [f"rim_{channel}" for channel in channels]
    means = np.hstack([centre_means, rim_means])
    return pd.DataFrame(means, index=pixels.index, columns=centre_names + rim_names)


def _select_pixels(
    pixels: pd.DataFrame, clust: pd.Series, n_features: int, folder: Path
) -> pd.DataFrame:
    """Keep the columns that `sparse_lda` selects. The selection is cached until a file changes."""

    def select() -> dict[str, list[str]]:
        """Compute the names of the selected columns."""
        selection = sparse_lda(pixels, clust, n_features)
        return {"names": list(selection.features)}

    inputs = (fingerprint(folder.resolve()), n_features)
    names = cached("skin_lesion_selection", inputs, select)["names"]
    return pixels[names]


def _cached_pixels(folder: Path, image_ids: pd.Index) -> tuple[Array, str]:
    """Return the pixels and sizes of `_read_pixels`, which are cached until a file changes."""
    inputs = (fingerprint(folder.resolve()), image_ids.to_list())
    arrays = cached("skin_lesion", inputs, lambda: _read_pixels(folder, image_ids))
    return arrays["pixels"], str(arrays["sizes"])


def _read_pixels(folder: Path, image_ids: pd.Index) -> dict[str, Array | str]:
    """Read the images below `folder` that are named by `image_ids`.

    The result has "pixels", of shape (n, 32·32·3) and from 0 to 255, and "sizes", a text that
    lists the original sizes of the images.
    """

    def ids_shown(path: Path) -> list[Hashable]:
        """Return the file's image ID in a list, or an empty list if the file is not wanted."""
        image_id = path.stem.upper()
        if is_image(path) and image_id in image_ids:
            return [image_id]
        return []

    pictures, sizes = read_pictures(walk(folder), ids_shown, "RGB")

    missing_ids = [image_id for image_id in image_ids if image_id not in pictures]
    if missing_ids:
        note = f"There is no image {listing(missing_ids, 5, str)}. {_LICENCE}"
        missing_archives = [source for source in _ARCHIVES if not (folder / source.name).exists()]
        # If both archives are there, then either may be the incomplete one.
        raise missing_files_error(folder, missing_archives or _ARCHIVES, note)

    conflicts = describe_conflicts(pictures)
    if conflicts:
        raise ValueError(
            f"Different files claim to be image {listing(conflicts, 3, str)}. "
            f"Keep one edition of the images in {folder}."
        )
    return {"pixels": stack_pixels(pictures, image_ids), "sizes": sizes}
