"""
From raters' votes to a classifier
==================================

Forty-two neuroscientists said of each interneuron whether its axon stays within a cortical
column (DeFelipe et al. 2013; published by Mihaljević et al. 2019). The votes are theirs. The
paper keeps a label only where five of them agree. Here we use every vote, and learn how
each rater differs from the rest.

The files are read from `interneuron` in the folder that `GMMSSLM_DATA` names, or else from your
cache; `load_interneuron(download=True)` gets them. The features are two measurements of the axon,
for the neurons that have a reconstruction.
"""

# sphinx_gallery_thumbnail_path = "results/raters.png"
import os
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import gmmsslm as gm

OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Found ")  # only some neurons have a reconstruction
    neurons = gm.datasets.load_interneuron(measure="spread")
print(neurons.votes.iloc[:5, :6])
votes = gm.as_votes(neurons.votes)
print(votes)

# %%
# One model of the votes and the features
# ---------------------------------------
#
# Each neuron has a hidden class. Its features are Gaussian within that class, and each rater
# reports it through a confusion matrix of their own.

fit = gm.gmmsslm(neurons.dat, votes=votes, ncov=1)
print(gm.summary(fit))

# %%
# Without new data, `predict` uses a neuron's votes and features together. With new data it has the
# features alone. Nobody knows the true classes, so both are set beside the majority vote.

print(pd.crosstab(gm.predict(fit), neurons.clust.rename("majority")))
print(pd.crosstab(gm.predict(fit, neurons.dat), neurons.clust.rename("majority")))

# %%
# The raters
# ----------
#
# Accuracy here is agreement with the hidden class. A rater who is high in one class and low in the
# other draws the line elsewhere, which is not the same as being careless.

raters = gm.rater_table(fit)
print(raters.sort_values("accuracy").head(8).to_string(index=False, float_format="{:.2f}".format))
figure, (left, right) = plt.subplots(
    1, 2, figsize=(10, 4), width_ratios=[2, 3], layout="constrained"
)
gm.plot_fit(fit, neurons.dat, gm.predict(fit), ax=left)
gm.plot_raters(fit, ax=right)
figure.savefig(OUTPUT / "raters.png", dpi=130)
