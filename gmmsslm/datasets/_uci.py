"""The two-class sets from the UCI Machine Learning Repository."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gmmsslm._extras import require
from gmmsslm._inputs.arguments import listing
from gmmsslm._warnings import warn
from gmmsslm.datasets._bundled import bundled_table
from gmmsslm.datasets._csv import read_table
from gmmsslm.datasets._dataset import Dataset
from gmmsslm.datasets._files import PathLike, data_folder, find_file


@dataclass(frozen=True)
class _OpenMLSet:
    """A set that is not bundled. The mappings lead from OpenML's names to ours."""

    data_id: int
    rows: int
    features: dict[str, str]
    classes: dict[str, object]


_BUNDLED = ("haberman", "ionosphere", "sonar", "spect", "spectf", "wdbc")
_OPENML = {
    "pima": _OpenMLSet(
        data_id=37,
        rows=768,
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
        rows=748,
        # V3, the volume given, is 250 times the frequency.
        features={"V1": "recency", "V2": "frequency", "V4": "time"},
        classes={"1": 0, "2": 1},
    ),
}


def load_uci(name: str, path: PathLike | None = None, *, download: bool = False) -> Dataset:
    """Load one of eight two-class sets from the UCI Machine Learning Repository.

    Parameters
    ----------
    name : str
        haberman, ionosphere, sonar, spect, spectf or wdbc, which are bundled; or pima or
        transfusion, which are not.
    path : path, optional
        The folder with ``<name>.csv``. If given, it is read even for a bundled set. By default
        ``uci`` in ``GMMSSLM_DATA``, else in the user's cache.
    download : bool
        Get pima or transfusion from OpenML if it is absent, and save it in the folder.

    Returns
    -------
    Dataset
        No label is missing, so `zm` equals `clust`.

    Examples
    --------
    >>> load_uci("sonar")
    Dataset with 208 rows (208 labelled) and 60 features.
    The table counts the rows by true class (clust) and by observed label (zm).
    <BLANKLINE>
       clust   zm
    M    111  111
    R     97   97
    """
    key = str(name).strip().casefold()
    if key not in (known := sorted([*_BUNDLED, *_OPENML])):
        raise ValueError(f"There is no UCI set {name!r}. Choose from {listing(known, 8, str)}.")
    if key in _BUNDLED and path is None:
        table = bundled_table(key)
    else:
        table = _read_from_folder(key, data_folder(path, "uci"), download)
    clust = table.pop("class")
    return Dataset(table.astype(float), clust.rename("zm").copy(), clust.rename("clust"))


def _layout(name: str) -> tuple[int, list[str], list[object]]:
    """A set's number of rows, its features and its classes."""
    if name in _OPENML:
        source = _OPENML[name]
        return source.rows, list(source.features.values()), list(source.classes.values())
    table = bundled_table(name)
    return len(table), list(table.columns[:-1]), sorted(set(table["class"]))


def _read_from_folder(name: str, folder: Path, download: bool) -> pd.DataFrame:
    rows, features, classes = _layout(name)
    filename = f"{name}.csv"
    if download and name in _OPENML and find_file(folder, [filename]) is None:
        _download(_OPENML[name], folder / filename)
    file = find_file(folder, [filename])
    if file is None:
        remedy = "pass download=True" if name in _OPENML else "omit path for the bundled copy"
        raise FileNotFoundError(
            f"There is no {filename} in {folder}. Either {remedy}, or save the table there with "
            f"the columns {listing([*features, 'class'], 10, str)}."
        )
    table = read_table(file, [*features, "class"])
    columns = {feature: table.numbers(feature) for feature in features}
    columns["class"] = table.choices("class", classes)
    if len(table.cells) != rows:
        warn(f"{file.path} has {len(table.cells)} rows, but the published {name} set has {rows}.")
    return pd.DataFrame(columns).reset_index(drop=True)


def _download(source: _OpenMLSet, target: Path) -> None:
    fetch_openml = require("sklearn.datasets", "datasets").fetch_openml
    # The default parser fails under pandas 3.1 on classes that look like numbers.
    found = fetch_openml(data_id=source.data_id, as_frame=True, cache=False, parser="liac-arff")
    table = found.data[list(source.features)].rename(columns=source.features)
    table["class"] = found.target.astype(str).map(source.classes)
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_suffix(".part")
    table.to_csv(unfinished, index=False)
    unfinished.replace(target)
