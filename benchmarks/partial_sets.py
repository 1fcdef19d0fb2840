"""Load the partly labelled data sets whose true classes are known, from GMMSSLM_DATA/partial."""

import os
from pathlib import Path

import pandas as pd

import gmmsslm as gm


def read(name):
    """Return one CSV file of that folder."""
    return pd.read_csv(Path(os.environ["GMMSSLM_DATA"], "partial", f"{name}.csv"))


def partial_set(name):
    """Return a data set, with its categorical features as factors."""
    table = read(name)
    dat = table.drop(columns=["label", "truth", "group"], errors="ignore")
    factors = (
        ["shape", "margin", "density"] if name == "mammo" else dat.select_dtypes(exclude="number")
    )
    dat = dat.astype(dict.fromkeys(factors, "category"))
    return gm.datasets.Dataset(dat, table.label, table.truth, table.get("group"))
