"""The gastrointestinal lesions that come with the R package gmmsslm."""

from __future__ import annotations

import warnings

import pandas as pd

from gmmsslm._extras import require
from gmmsslm._inputs.arguments import listing
from gmmsslm._types import FilePath
from gmmsslm.datasets._dataset import Dataset
from gmmsslm.datasets._downloads import GITHUB, Source, fetch, missing_files_error
from gmmsslm.datasets._files import File, data_folder, find_file

_SOURCE = Source(
    name="gastro_data.rda",
    size="3 kB",
    url=f"{GITHUB}/cran/gmmsslm/41a58bb54af90fd74e4c19873dc6e99f4f22bb03/data/gastro_data.rda",
    checksum="sha256:84f4d8398318a9707ae37fe1643b73845ea254aa99195942dab0494707ae918e",
)
_FEATURES = ["feature 294", "feature 441", "feature 472", "feature 486"]
# R's column class_agreement has these codes, and its column "ground truth" has these names.
_CLASS_NAMES = {1: "resection", 2: "no-resection"}
_REMEDY = "Delete it and pass download=True."


def load_gastro(path: FilePath | None = None, *, download: bool = False) -> Dataset:
    """Load R's ``gastro_data``: 76 lesions, of which the 35 that raters agreed on are labelled.

    The lesions are from the colonoscopy videos of Mesejo et al. (2016).

    Parameters
    ----------
    path : str or path, optional
        The folder that holds ``gastro_data.rda``. By default it is the subfolder ``gastro`` of
        ``GMMSSLM_DATA`` or, if that environment variable is not set, of the user's cache.
    download : bool, default False
        Whether to download the file from the R package's public repository if it is missing.

    Returns
    -------
    Dataset
        Four features, indexed by R's row numbers. `zm` is R's column ``class_agreement``, and
        `clust` is its column ``ground truth``. Both use the class names resection (1 in R) and
        no-resection (2 in R).

    Raises
    ------
    FileNotFoundError
        If the file is missing and `download` is false.

    Examples
    --------
    If the file is missing, the error says how to get it:

    >>> try:
    ...     gastro = load_gastro("an/empty/folder")
    ... except FileNotFoundError as error:
    ...     print(error)
    These files are not in ... gastro_data.rda (3 kB) ... Pass download=True ...
    """
    folder = data_folder(path, "gastro")
    if download and find_file(folder, [_SOURCE.name]) is None:
        fetch(_SOURCE, folder)
    file = find_file(folder, [_SOURCE.name])
    if file is None:
        raise missing_files_error(folder, [_SOURCE])

    table = _read_r_table(file)
    _check_columns(table, file)
    dat = table[_FEATURES].astype(float)
    zm = table["class_agreement"].astype(float).map(_CLASS_NAMES).rename("zm")
    clust = pd.Series(table["ground truth"].to_list(), index=table.index, name="clust")
    return Dataset(dat, zm, clust)


def _read_r_table(file: File) -> pd.DataFrame:
    """Read the table ``gastro_data`` from an R data file."""
    rdata = require("rdata", "datasets")
    try:
        with warnings.catch_warnings():
            # The table is a tibble. rdata warns about its extra R classes, and then ignores them.
            warnings.filterwarnings("ignore", "Missing constructor for R class")
            parsed = rdata.parser.parse_data(file.read(), extension=".rda")
            r_objects = rdata.conversion.convert(parsed)
        return r_objects["gastro_data"].rename(columns=str)
    except Exception as error:  # rdata has no error type of its own.
        raise ValueError(
            f"{file.path} is not an R data file with the table gastro_data ({error!r}). {_REMEDY}"
        ) from error


def _check_columns(table: pd.DataFrame, file: File) -> None:
    """Check that the table has all its columns, and that its labels are the known classes."""
    allowed_labels: dict[str, set[object]] = {
        "class_agreement": set(_CLASS_NAMES),
        "ground truth": set(_CLASS_NAMES.values()),
    }
    missing = [column for column in [*_FEATURES, *allowed_labels] if column not in table.columns]
    if missing:
        raise ValueError(f"{file.path} has no column {listing(missing)}. {_REMEDY}")
    for column, labels in allowed_labels.items():
        unknown = set(table[column].dropna()) - labels
        if unknown:
            raise ValueError(
                f"{file.path} has the unknown label {listing(unknown)} in column {column!r}. "
                f"{_REMEDY}"
            )
