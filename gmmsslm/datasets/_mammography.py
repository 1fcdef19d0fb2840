"""Mammographic masses, which are labelled where the radiologist made a call."""

from __future__ import annotations

import pandas as pd

from gmmsslm.datasets._dataset import Dataset
from gmmsslm.datasets._files import bundled_table

# The levels of the two factors, whose codes in the table start at 1.
_LEVELS = {
    "shape": ["round", "oval", "lobular", "irregular"],
    "margin": ["circumscribed", "microlobulated", "obscured", "ill-defined", "spiculated"],
}
# The other BI-RADS scores are 4 (suspicious) and 0 (incomplete), which make no call.
_CALLS = {1: "benign", 2: "benign", 3: "benign", 5: "malignant", 6: "malignant"}


def load_mammography() -> Dataset:
    """Load 830 mammographic masses, each with a radiologist's BI-RADS score and a biopsy.

    The label is the radiologist's assessment: benign for a score of 3 or less, and malignant for 5
    or 6. It is missing for the score 4 (suspicious), and for the five masses with the score 0
    (incomplete). The data come with the package. They are the complete rows of UCI's Mammographic
    Mass set (Elter, Schulz-Wendtland and Wittenberg 2007; CC BY 4.0).

    Returns
    -------
    Dataset
        The features are the patient's ``age``, the factors ``shape`` and ``margin``, and the
        ``density`` of the mass, from 1 (high) to 4 (contains fat).

        `clust` is the result of the biopsy, so a label in `zm` can be wrong. Every mass was
        biopsied, so malignant ones are far commoner than in screening.

        `covariates` has the score ``birads``, with which a classifier can be compared. One score is
        55 in the source, and is given here as 5.

    Examples
    --------
    >>> load_mammography()
    Dataset with 830 rows (357 labelled) and 4 features.
    The table counts the rows by true class (clust) and by observed label (zm).
    <BLANKLINE>
               clust   zm
    benign       427   31
    malignant    403  326

    The radiologists seldom called a mass benign, so the labelled masses are far from typical.
    """
    table = bundled_table("mammography")
    dat = table[["age", "shape", "margin", "density"]].copy()
    for factor, levels in _LEVELS.items():
        dat[factor] = pd.Categorical.from_codes(table[factor] - 1, levels)
    birads = table["birads"].replace(55, 5)
    zm = birads.map(_CALLS).rename("zm")
    return Dataset(dat, zm, table["biopsy"].rename("clust"), covariates=birads.to_frame())
