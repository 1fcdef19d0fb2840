"""The gastrointestinal lesions of the R package."""

import warnings

import pandas as pd

from gmmsslm._extras import require
from gmmsslm._inputs.arguments import listing
from gmmsslm.datasets._dataset import Dataset
from gmmsslm.datasets._downloads import GITHUB, Source, absent, fetch
from gmmsslm.datasets._files import File, PathLike, data_folder, find_file

_SOURCE = Source(
    "gastro_data.rda",
    "3 kB",
    f"{GITHUB}/cran/gmmsslm/41a58bb54af90fd74e4c19873dc6e99f4f22bb03/data/gastro_data.rda",
    "sha256:84f4d8398318a9707ae37fe1643b73845ea254aa99195942dab0494707ae918e",
)
_FEATURES = ["feature 294", "feature 441", "feature 472", "feature 486"]
_CLASSES = {1: "resection", 2: "no-resection"}


def load_gastro(path: PathLike | None = None, *, download: bool = False) -> Dataset:
    """Load R's ``gastro_data``: 76 lesions, of which the 35 that raters agreed on are labelled.

    The lesions are from the colonoscopy videos of Mesejo et al. (2016).

    Parameters
    ----------
    path : path, optional
        The folder with ``gastro_data.rda``. By default ``gastro`` in ``GMMSSLM_DATA``, else in the
        user's cache.
    download : bool
        Get the file, if it is absent, from the R package's public repository.

    Returns
    -------
    Dataset
        Four features, on R's row numbers. `zm` is R's ``class_agreement`` and `clust` its
        ``ground truth``, both as resection (1 in R) or no-resection (2).

    Examples
    --------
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
        raise absent(folder, [_SOURCE])
    table = _read_frame(file)
    _check_columns(table, file)
    zm = table["class_agreement"].astype(float).map(_CLASSES).rename("zm")
    clust = pd.Series(table["ground truth"].to_list(), table.index, name="clust")
    return Dataset(table[_FEATURES].astype(float), zm, clust)


def _read_frame(file: File) -> pd.DataFrame:
    rdata = require("rdata", "datasets")
    try:
        with warnings.catch_warnings():
            # The table is a tibble, whose extra R classes rdata reports and passes over.
            warnings.filterwarnings("ignore", "Missing constructor for R class")
            objects = rdata.conversion.convert(
                rdata.parser.parse_data(file.read(), extension=".rda")
            )
        return objects["gastro_data"].rename(columns=str)
    except Exception as error:  # rdata has no error type of its own
        raise ValueError(
            f"{file.path} is not an R data file with the table gastro_data ({error!r}). "
            "Delete it and pass download=True."
        ) from error


def _check_columns(table: pd.DataFrame, file: File) -> None:
    allowed: dict[str, set[object]] = {
        "class_agreement": set(_CLASSES),
        "ground truth": set(_CLASSES.values()),
    }
    remedy = "Delete it and pass download=True."
    if lacking := [column for column in [*_FEATURES, *allowed] if column not in table.columns]:
        raise ValueError(f"{file.path} has no column {listing(lacking)}. {remedy}")
    for column, labels in allowed.items():
        unknown = set(table[column].dropna()) - labels
        if unknown:
            raise ValueError(f"{file.path} has {listing(unknown)} in column {column!r}. {remedy}")
