"""The data sets and simulated designs on which methods.py compares classifiers.

The features were fixed by the rules below, and were not chosen by their results. The real data
need GMMSSLM_DATA.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from common import gaussian, size
from partial_sets import partial_set
from scipy import stats
from sklearn.linear_model import LogisticRegression

import gmmsslm as gm
from gmmsslm.datasets import Dataset

# These UCI data sets are fully labelled, so their missing labels are simulated.
UCI = ["haberman", "ionosphere", "pima", "sonar", "spect", "spectf", "transfusion", "wdbc"]
BY_UNCERTAINTY = size(UCI, quick=["haberman"])
BY_CLASS = size(["ionosphere", "pima", "transfusion", "wdbc"], quick=["transfusion"])
PARTIAL = size(
    [
        "kepler",
        "vowels",
        "mammo",
        "music",
        "cifar10h",
        "glioma",
        "house",
        "sharks",
        "calcs",
        "her2",
    ],
    quick=["kepler", "house"],
)

# Designs from Tables 1–4 of Lyu (2023).
SIMULATIONS = {
    "λ 2, Δ 2, p 3, ξ (3, 4)": gaussian([0.5, 0.5], [0, 2], [1, 2], 3, [3, 4]),
    "λ 3, Δ 1, p 2, ξ (3, 4)": gaussian([0.5, 0.5], [0, 1], [1, 3], 2, [3, 4]),
    "λ 3, Δ 2, p 2, ξ (3, 1)": gaussian([0.5, 0.5], [0, 2], [1, 3], 2, [3, 1]),
    "λ (1.5, 1, 4), ξ (3, 7)": gaussian([0.5, 0.35, 0.15], [-1, 1, 1], [1.5, 1, 4], 2, [3, 7]),
}


def colour_features(pixels):
    """Return log R/G and log G/B of the central 16×16 pixels and of the whole image."""
    images, features = pixels.to_numpy().reshape(-1, 32, 32, 3), {}
    for name, part in [("centre", images[:, 8:24, 8:24]), ("whole", images)]:
        red, green, blue = np.log(part.mean((1, 2))).T
        features |= {f"{name} R/G": red - green, f"{name} G/B": green - blue}
    return pd.DataFrame(features, pixels.index)


def components(data):
    """Return up to five principal components of the standardised features."""
    scaled = (data.dat - data.dat.mean()) / data.dat.std()
    return gm.datasets.pca(scaled, min(5, scaled.shape[1])).transform(scaled)


def hidden_by_uncertainty(data, rng):
    """Return the principal components, with about 60% of the labels hidden.

    An uncertain row is more likely to lose its label. The uncertainty is that of a logistic
    regression on all features, so this is not a mechanism that the package fits.
    """
    scaled = (data.dat - data.dat.mean()) / data.dat.std()
    certainty = LogisticRegression().fit(scaled, data.clust).predict_proba(scaled).max(1)
    probability = (stats.rankdata(-certainty) / len(scaled)) ** (2 / 3)
    is_missing = rng.random(len(probability)) < probability
    return Dataset(components(data), data.clust.mask(is_missing), data.clust)


def hidden_by_class(data, rng):
    """Return the components, with 80% of the commoner class and 30% of the other hidden."""
    probability = np.where(data.clust == data.clust.mode()[0], 0.8, 0.3)
    is_missing = rng.random(len(probability)) < probability
    return Dataset(components(data), data.clust.mask(is_missing), data.clust)


def by_class_sets():
    """Yield the data sets whose labels are hidden by class, in the form of `real_sets`."""
    rng = np.random.default_rng(1)
    for name in BY_CLASS:
        yield f"{name}, hidden by class", hidden_by_class(gm.datasets.load_uci(name), rng), None


def real_sets():
    """Yield each data set's name, its data, and any feature selection to repeat in every fold."""
    skin = gm.datasets.load_skin_lesion(n_features=None)
    yield "skin lesions, 4 pixels", skin, lambda dat, zm: gm.datasets.sparse_lda(dat, zm, 4)
    yield "skin lesions, colour", Dataset(**{**skin, "dat": colour_features(skin.dat)}), None
    lung = gm.datasets.load_lung_nodules()
    shape = lung.dat[["log_diameter", "roughness", "margin"]]
    yield "lung nodules", Dataset(**{**lung, "dat": shape}), None
    yield "gastro", gm.datasets.load_gastro(), None
    folder = Path(os.environ["GMMSSLM_DATA"]) / "interneuron"
    widths = pd.read_csv(folder / "morphometrics_76.csv", index_col="neuron")[["width", "x_sd"]]
    yield "75 interneurons", gm.datasets.load_interneuron(features=np.log(widths)), None
    rng = np.random.default_rng(0)
    for name in BY_UNCERTAINTY:
        data = hidden_by_uncertainty(gm.datasets.load_uci(name), rng)
        yield f"{name}, hidden by uncertainty", data, None
    for name in PARTIAL:
        yield name, partial_set(name), None
