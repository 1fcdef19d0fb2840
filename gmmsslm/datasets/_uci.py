"""Eight two-class data sets from the UCI Machine Learning Repository."""

from __future__ import annotations

import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gmmsslm._extras import require
from gmmsslm._inputs.arguments import listing
from gmmsslm._types import FilePath
from gmmsslm._warnings import warn
from gmmsslm.datasets._csv import read_table
from gmmsslm.datasets._dataset import Dataset
from gmmsslm.datasets._files import bundled_table, data_folder, find_file


@dataclass(frozen=True)
class _OpenMLSet:
    """A data set that does not come with the package, and is downloaded from OpenML.

    Attributes
    ----------
    data_id : int
        OpenML's number for the data set.
    n_rows : int
        The number of rows of the published data set.
    features, classes : dict
        For each of OpenML's names, the name that this package uses.
    """

    data_id: int
    n_rows: int
    features: dict[str, str]
    classes: dict[str, object]


class _Layout(NamedTuple):
    """The number of rows, the features and the classes that a data set's file should have."""

    n_rows: int
    features: list[str]
    classes: list[object]


_BUNDLED = ("haberman", "ionosphere", "sonar", "spect", "spectf", "wdbc")
_OPENML = {
    "pima": _OpenMLSet(
        data_id=37,
        n_rows=768,
        features={
            "preg": "pregnant",
            "plas": "glucose",
            "pres": "pressure",
            "skin": "triceps",
            "insu": "insulin",
            "mass": "mass",
            "pedi": "pedigree",
            "age": "age",
        },
        classes={"tested_negative": "neg", "tested_positive": "pos"},
    ),
    "transfusion": _OpenMLSet(
        data_id=1464,
        n_rows=748,
        # V3, the volume of blood donated, is left out because it is 250 times the frequency.
        features={"V1": "recency", "V2": "frequency", "V4": "time"},
        classes={"1": 0, "2": 1},
    ),
}


def load_uci(name: str, path: FilePath | None = None, *, download: bool = False) -> Dataset:
    """Load one of eight two-class data sets from the UCI Machine Learning Repository.

    Parameters
    ----------
    name : str
        The name of the data set, in any letter case. "haberman", "ionosphere", "sonar", "spect",
        "spectf" and "wdbc" come with the package. "pima" and "transfusion" do not.
    path : str or path, optional
        The folder that holds ``<name>.csv``. If it is given, it is read even for a data set that
        comes with the package. For the other two, the default is the subfolder ``uci`` of
        ``GMMSSLM_DATA`` or, if that environment variable is not set, of the user's cache.
    download : bool, default False
        Whether to download pima or transfusion from OpenML if its file is missing. The file is
        saved in the folder.

    Returns
    -------
    Dataset
        No label is missing, so `zm` equals `clust`.

    Raises
    ------
    FileNotFoundError
        If the file is needed, is missing, and is not downloaded.

    Examples
    --------
    >>> load_uci("sonar")
    Dataset with 208 rows (208 labelled) and 60 features.
    The table counts the rows by true class (clust) and by observed label (zm).
    <BLANKLINE>
       clust   zm
    M    111  111
    R     97   97

    The data set has 111 rows of class M and 97 of class R, and all of them are labelled.
    """
    key = str(name).strip().casefold()
    known_names = sorted([*_BUNDLED, *_OPENML])
    if key not in known_names:
        raise ValueError(f"There is no UCI set {name!r}. Choose from {', '.join(known_names)}.")

    if key in _BUNDLED and path is None:
        table = bundled_table(key)
    else:
        table = _read_from_folder(key, data_folder(path, "uci"), download)

    labels = table.pop("class")
    zm = labels.rename("zm").copy()  # Removing a label from zm must not change clust.
    clust = labels.rename("clust")
    return Dataset(table.astype(float), zm, clust)


def _expected_layout(name: str) -> _Layout:
    """Return the layout of the published data set `name`."""
    if name in _OPENML:
        source = _OPENML[name]
        features = list(source.features.values())
        classes = list(source.classes.values())
        return _Layout(source.n_rows, features, classes)
    table = bundled_table(name)
    features = list(table.columns[:-1])
    classes = sorted(set(table["class"]))
    return _Layout(len(table), features, classes)


def _read_from_folder(name: str, folder: Path, download: bool) -> pd.DataFrame:
    """Read and check the file of a data set, with its features and the column ``class``."""
    layout = _expected_layout(name)
    column_names = [*layout.features, "class"]
    filename = f"{name}.csv"
    if download and name in _OPENML and find_file(folder, [filename]) is None:
        _download(_OPENML[name], folder / filename)
    file = find_file(folder, [filename])
    if file is None:
        remedy = "pass download=True" if name in _OPENML else "omit path to use the bundled copy"
        raise FileNotFoundError(
            f"There is no {filename} in {folder}. Either {remedy}, or save the table there with "
            f"the columns {listing(column_names, 10, str)}."
        )

    table = read_table(file, column_names)
    columns = {feature: table.numbers(feature) for feature in layout.features}
    columns["class"] = table.choices("class", layout.classes)
    n_rows = len(table.cells)
    if n_rows != layout.n_rows:
        warn(f"{file.path} has {n_rows} rows, but the published {name} set has {layout.n_rows}.")
    return pd.DataFrame(columns).reset_index(drop=True)


def _download(source: _OpenMLSet, target: Path) -> None:
    """Download a data set from OpenML, and save it with this package's names in `target`."""
    fetch_openml = require("sklearn.datasets", "datasets").fetch_openml
    # With pandas 3.1, the default parser fails on classes that look like numbers.
    openml = fetch_openml(data_id=source.data_id, as_frame=True, cache=False, parser="liac-arff")
    table = openml.data[list(source.features)].rename(columns=source.features)
    table["class"] = openml.target.astype(str).map(source.classes)

    # The file gets its name only when it is complete, so that half a file is never read.
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.part")
    table.to_csv(temporary_path, index=False)
    temporary_path.replace(target)
