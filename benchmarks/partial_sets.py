"""The partly labelled tables whose truth is known, from ``partial`` in GMMSSLM_DATA."""

import os
from pathlib import Path

import pandas as pd

import gmmsslm as gm


def read(name):
    return pd.read_csv(Path(os.environ["GMMSSLM_DATA"], "partial", f"{name}.csv"))


def partial_set(name):
    table = read(name)
    dat = table.drop(columns=["label", "truth", "group"], errors="ignore")
    factors = (
        ["shape", "margin", "density"] if name == "mammo" else dat.select_dtypes(exclude="number")
    )
    dat = dat.astype(dict.fromkeys(factors, "category"))
    return gm.datasets.Dataset(dat, table.label, table.truth, table.get("group"))
