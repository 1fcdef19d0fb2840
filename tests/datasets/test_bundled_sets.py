"""The Dataset type, and the tables that are installed with the package."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer
from wording import mentions

from gmmsslm.datasets import Dataset, load_lung_nodules, load_mammography, load_uci

# Rows, features and smallest prior, from Table 1 of the second paper.
TABLE_1 = {
    "haberman": (306, 3, 0.26),
    "ionosphere": (351, 33, 0.36),
    "pima": (768, 8, 0.35),
    "sonar": (208, 60, 0.47),
    "spect": (267, 22, 0.21),
    "spectf": (267, 44, 0.21),
    "transfusion": (748, 3, 0.24),
    "wdbc": (569, 30, 0.37),
}


def test_dataset_is_frozen_and_indexed_like_an_r_list():
    data = load_uci("haberman")
    assert data["zm"] is data.zm
    assert data["groups"] is None
    with pytest.raises(dataclasses.FrozenInstanceError):
        data.zm = None
    with pytest.raises(KeyError, match=mentions("'data'", "'dat'", "'zm'", "'clust'", "'groups'")):
        data["data"]
    with pytest.raises(ValueError, match=mentions("zm.loc[dat.index]")):
        Dataset(data.dat, data.zm[::-1], data.clust)


def test_hiding_a_label_leaves_the_true_class_alone():
    data = load_uci("wdbc")
    data.zm.iloc[0] = None
    assert data.clust.iloc[0] == "malignant"


@pytest.mark.parametrize("name", TABLE_1)
def test_uci_shapes_are_the_papers(name, outside):
    if name in ("pima", "transfusion"):
        outside(f"uci/{name}.csv")
    data = load_uci(name)
    prior = round(data.clust.value_counts(normalize=True).min(), 2)
    assert (*data.dat.shape, prior) == TABLE_1[name]
    assert data.zm.equals(data.clust)


@pytest.mark.parametrize("name", TABLE_1)
def test_uci_values_are_those_of_the_outside_copy(name, outside):
    file = outside(f"uci/{name}.csv")
    for data in (load_uci(name), load_uci(name, file.parent)):
        table = data.dat.assign(**{"class": data.clust})
        pd.testing.assert_frame_equal(table, pd.read_csv(file), check_dtype=False, rtol=1e-14)


def test_wdbc_is_scikit_learns():
    data, source = load_uci(" WDBC"), load_breast_cancer()
    np.testing.assert_allclose(data.dat, source.data, rtol=1e-14)
    np.testing.assert_array_equal(data.clust == "benign", source.target == 1)


def test_lung_labels_follow_the_ratings():
    data = load_lung_nodules()
    ratings = pd.read_csv(
        Path(__file__).parents[2] / "data" / "lung_nodules.csv", index_col="nodule"
    ).filter(like="malignancy")
    zm, clust = {}, {}
    for nodule, *four in ratings.itertuples():
        if sum(four) != 12:
            clust[nodule] = "malignant" if sum(four) > 12 else "benign"
        if max(four) < 3 or min(four) > 3:
            zm[nodule] = clust[nodule]
    assert (len(ratings), len(clust), len(zm)) == (896, 777, 138)
    assert data.clust.to_dict() == clust
    assert data.zm.dropna().to_dict() == zm
    # The table's ratings are sorted, so its columns are no raters.
    counts = data.votes.table.groupby(["vote", "row"])["count"].sum()
    for side, is_on_it in {"benign": ratings < 3, "malignant": ratings > 3}.items():
        expected = is_on_it.sum(axis=1)[list(clust)]
        assert counts[side].to_dict() == expected[expected > 0].to_dict()
    assert len(data.votes.raters) == 1


def test_lung_features_agree_with_pylidc():
    data = load_lung_nodules()
    nodule = data.dat[(data.groups == "LIDC-IDRI-0078") & (data.dat["margin"] == 2.75)]
    # pylidc's diameter, 20.69 mm, is the longest in any slice, not in the largest one.
    assert np.exp(nodule["log_diameter"].item()) == pytest.approx(20.69, rel=0.01)
    assert (data.dat[["roughness", "elongation"]] > 0).all(axis=None)


def test_mammography_labels_are_the_radiologists_calls():
    data = load_mammography()
    scores_by_call = data.covariates.birads.groupby(data.zm.fillna("none")).agg(set).to_dict()
    assert scores_by_call == {"benign": {2, 3}, "malignant": {5, 6}, "none": {0, 4}}
    # The first line of the source is 5,67,3,5,3,1.
    assert data.dat.iloc[0].tolist() == [67, "lobular", "spiculated", 3]
    assert data.clust.iloc[0] == "malignant"


def test_bundled_tables_need_no_extra():
    code = (
        "import sys, gmmsslm; gmmsslm.datasets.load_uci('sonar'); "
        "gmmsslm.datasets.load_lung_nodules(); print([m for m in ('sklearn', 'PIL', 'pooch', "
        "'rdata', 'tqdm') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
