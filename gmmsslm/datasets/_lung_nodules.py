"""Lung nodules of LIDC-IDRI, labelled where four radiologists agree."""

import numpy as np
import pandas as pd

from gmmsslm._inputs.votes import as_votes
from gmmsslm.datasets._bundled import bundled_table
from gmmsslm.datasets._dataset import Dataset

_FEATURES = ["log_diameter", "roughness", "elongation", "margin"]
_RATINGS = ["malignancy_1", "malignancy_2", "malignancy_3", "malignancy_4"]
_INDETERMINATE = 3


def load_lung_nodules() -> Dataset:
    """Load the bundled lung nodules, labelled where four radiologists were all on one side.

    Four radiologists outlined each nodule in a CT scan and rated its malignancy from 1 to 5. It is
    labelled benign if all four ratings are below 3, and malignant if all are above. The data are
    from LIDC-IDRI (Armato et al. 2011, doi:10.7937/K9/TCIA.2015.LO9QL9SX; CC BY 3.0).

    Returns
    -------
    Dataset
        The features ``log_diameter``, ``roughness`` and ``elongation`` are measured from the
        outlines, and ``margin`` is the mean rating of the edge's sharpness. `clust` is the side of
        3 on which the mean malignancy rating lies: a consensus, not a biopsy. Nodules with a mean
        of exactly 3 are left out. `groups` is the patient. `votes` counts the ratings on each
        side of 3: the radiologists are anonymous, so no rating can be traced to one of them.

    Notes
    -----
    Publications that use the data must acknowledge the National Cancer Institute and the
    Foundation for the National Institutes of Health; ``data/README.md`` has the wording.

    Examples
    --------
    >>> load_lung_nodules()
    Dataset with 777 rows (138 labelled) and 4 features.
    The rows belong to 501 groups.
    The table counts the rows by true class (clust) and by observed label (zm).
    <BLANKLINE>
               clust  zm
    benign       385  87
    malignant    392  51
    """
    table = bundled_table("lung_nodules").set_index("nodule")
    table = table[table[_RATINGS].mean(axis="columns") != _INDETERMINATE]
    sides = table[_RATINGS] - _INDETERMINATE
    clust = pd.Series(np.where(sides.sum(axis="columns") > 0, "malignant", "benign"), table.index)
    unanimous = (sides > 0).all(axis="columns") | (sides < 0).all(axis="columns")
    counts = pd.DataFrame({"benign": (sides < 0).sum(axis=1), "malignant": (sides > 0).sum(axis=1)})
    zm, votes = clust.where(unanimous).rename("zm"), as_votes(counts, "counts")
    return Dataset(table[_FEATURES], zm, clust.rename("clust"), table["patient"], votes)
