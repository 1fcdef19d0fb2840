"""Lung nodules of LIDC-IDRI, labelled where four radiologists agree."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gmmsslm.datasets._bundled import bundled_table
from gmmsslm.datasets._dataset import Dataset, partly_labelled

_FEATURES = ["log_diameter", "roughness", "elongation", "margin"]
_RATINGS = ["malignancy_1", "malignancy_2", "malignancy_3", "malignancy_4"]
_INDETERMINATE = 3


def load_lung_nodules() -> Dataset:
    """Load the bundled lung nodules, whose labels are missing where radiologists disagreed.

    Four radiologists outlined each nodule in a CT scan and rated its malignancy from 1 to 5. It is
    labelled benign if all four ratings are below 3, and malignant if all are above. The data are
    from LIDC-IDRI (Armato et al. 2011, doi:10.7937/K9/TCIA.2015.LO9QL9SX; CC BY 3.0).

    Returns
    -------
    Dataset
        The features ``log_diameter``, ``roughness`` and ``elongation`` are measured from the
        outlines, and ``margin`` is the mean rating of the edge's sharpness. `clust` is the side of
        3 on which the mean malignancy rating lies: a consensus, not a biopsy. Nodules with a mean
        of exactly 3 are left out. `groups` is the patient. `votes` has the side of each rating, and
        a gap for a 3; its columns are the order of the readings, and not four particular people.

    Notes
    -----
    Publications that use the data must acknowledge the National Cancer Institute and the
    Foundation for the National Institutes of Health; ``data/README.md`` has the wording.

    Examples
    --------
    >>> load_lung_nodules()
    Dataset: 777 rows, 4 features, 138 labelled, 501 groups
      labelled/all: benign 87/385, malignant 51/392
    """
    table = bundled_table("lung_nodules").set_index("nodule")
    table = table[table[_RATINGS].mean(axis="columns") != _INDETERMINATE]
    sides = table[_RATINGS] - _INDETERMINATE
    clust = pd.Series(np.where(sides.sum(axis="columns") > 0, "malignant", "benign"), table.index)
    unanimous = (sides > 0).all(axis="columns") | (sides < 0).all(axis="columns")
    votes = np.sign(sides).apply(lambda column: column.map({-1: "benign", 1: "malignant"}))
    votes.columns = [f"reading_{number}" for number in range(1, 5)]
    return replace(
        partly_labelled(table[_FEATURES], clust, unanimous, table["patient"]), votes=votes
    )
