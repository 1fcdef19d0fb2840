"""The data sets of methods.py. Features were fixed by the rules below, never by their results."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from common import gaussian
from partial_sets import partial_set
from scipy import stats
from sklearn.linear_model import LogisticRegression

import gmmsslm as gm
from gmmsslm.datasets import Dataset

UCI = ["haberman", "ionosphere", "pima", "sonar", "spect", "spectf", "transfusion", "wdbc"]
BY_CLASS = ["ionosphere", "pima", "transfusion", "wdbc"]
PARTIAL = ["kepler", "vowels", "mammo", "music", "cifar10h"]
PARTIAL += ["glioma", "house", "sharks", "calcs", "her2"]


# Designs of the first paper's Tables 1–4, from few gaps to many.
SIMULATIONS = {
    "λ 2, Δ 2, p 3, ξ (3, 4)": gaussian([0.5, 0.5], [0, 2], [1, 2], 3, [3, 4]),
    "λ 3, Δ 1, p 2, ξ (3, 4)": gaussian([0.5, 0.5], [0, 1], [1, 3], 2, [3, 4]),
    "λ 3, Δ 2, p 2, ξ (3, 1)": gaussian([0.5, 0.5], [0, 2], [1, 3], 2, [3, 1]),
    "λ (1.5, 1, 4), ξ (3, 7)": gaussian([0.5, 0.35, 0.15], [-1, 1, 1], [1.5, 1, 4], 2, [3, 7]),
}


def colour_features(pixels):
    """log R/G and log G/B of the central 16×16 pixels and of the whole image."""
    images, features = pixels.to_numpy().reshape(-1, 32, 32, 3), {}
    for name, part in [("centre", images[:, 8:24, 8:24]), ("whole", images)]:
        red, green, blue = np.log(part.mean((1, 2))).T
        features |= {f"{name} R/G": red - green, f"{name} G/B": green - blue}
    return pd.DataFrame(features, pixels.index)


def components(data):
    scaled = (data.dat - data.dat.mean()) / data.dat.std()
    return gm.datasets.pca(scaled, min(5, scaled.shape[1])).transform(scaled)


def hidden_by_uncertainty(data, rng):
    """Up to five principal components, and 60% of the labels hidden, the least certain first.

    Uncertainty is that of a logistic regression on all features, so the mechanism is not ours.
    """
    scaled = (data.dat - data.dat.mean()) / data.dat.std()
    certainty = LogisticRegression().fit(scaled, data.clust).predict_proba(scaled).max(1)
    chance = (stats.rankdata(-certainty) / len(scaled)) ** (2 / 3)
    return Dataset(components(data), data.clust.mask(rng.random(len(chance)) < chance), data.clust)


def hidden_by_class(data, rng):
    """Components, with 80% of the commoner class's labels hidden and 30% of the other's."""
    chance = np.where(data.clust == data.clust.mode()[0], 0.8, 0.3)
    return Dataset(components(data), data.clust.mask(rng.random(len(chance)) < chance), data.clust)


def by_class_sets():
    rng = np.random.default_rng(1)
    for name in BY_CLASS:
        yield f"{name}, hidden by class", hidden_by_class(gm.datasets.load_uci(name), rng), None


def real_sets():
    """Each set's name, data, and the reduction to refit in every fold."""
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
    for name in UCI:
        yield f"{name}, labels hidden", hidden_by_uncertainty(gm.datasets.load_uci(name), rng), None
    for name in PARTIAL:
        yield name, partial_set(name), None
