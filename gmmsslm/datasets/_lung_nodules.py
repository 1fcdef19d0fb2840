"""The lung nodules of LIDC-IDRI, which are labelled where four radiologists agree."""

from __future__ import annotations

import numpy as np
import pandas as pd

from gmmsslm._inputs.votes import as_votes
from gmmsslm.datasets._dataset import Dataset
from gmmsslm.datasets._files import bundled_table

_FEATURES = ["log_diameter", "roughness", "elongation", "margin"]
_RATINGS = ["malignancy_1", "malignancy_2", "malignancy_3", "malignancy_4"]
# The middle of the scale from 1 to 5, which is a vote for neither class.
_INDETERMINATE = 3


def load_lung_nodules() -> Dataset:
    """Load 777 lung nodules, of which the 138 that four radiologists agreed on are labelled.

    Four radiologists outlined each nodule in a CT scan, and rated its malignancy from 1 to 5. A
    nodule is labelled benign if all four ratings are below 3, and malignant if all four are above
    3. The data come with the package. They are from LIDC-IDRI (Armato et al. 2011,
    doi:10.7937/K9/TCIA.2015.LO9QL9SX; CC BY 3.0).

    Returns
    -------
    Dataset
        The features ``log_diameter``, ``roughness`` and ``elongation`` are measured from the
        outlines, and ``margin`` is the mean rating of the sharpness of the edge.

        `clust` is benign if the mean malignancy rating is below 3, and malignant if it is above.
        Nodules with a mean of exactly 3 are left out. This reference standard is the radiologists'
        consensus and not a biopsy, so no label in `zm` can disagree with it.

        `groups` is the patient. `votes` counts the ratings below and above 3. The radiologists are
        anonymous, so no rating can be traced to one of them.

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

    The classes are about equally common, but the radiologists agreed on more of the benign nodules.
    """
    table = bundled_table("lung_nodules").set_index("nodule")
    has_class = table[_RATINGS].mean(axis="columns") != _INDETERMINATE
    table = table[has_class]
    ratings = table[_RATINGS]  # (n, 4)

    is_malignant = ratings.mean(axis="columns") > _INDETERMINATE
    classes = np.where(is_malignant, "malignant", "benign")
    clust = pd.Series(classes, index=table.index, name="clust")

    rated_benign = ratings < _INDETERMINATE
    rated_malignant = ratings > _INDETERMINATE
    is_unanimous = rated_benign.all(axis="columns") | rated_malignant.all(axis="columns")
    zm = clust.where(is_unanimous).rename("zm")

    vote_counts = pd.DataFrame(
        {
            "benign": rated_benign.sum(axis="columns"),
            "malignant": rated_malignant.sum(axis="columns"),
        }
    )
    votes = as_votes(vote_counts, format="counts")
    return Dataset(table[_FEATURES], zm, clust, groups=table["patient"], votes=votes)
