"""
A study, from a CSV file to its results section
===============================================

Four radiologists rated each lung nodule of LIDC-IDRI (Armato et al. 2011), and it is labelled where
they agree. An audit of 80 nodules recalibrates a classifier of size and shape, and evaluates it.
There are no biopsies, so **the side of the mean rating stands in for the verified class**.
"""

import os
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import gmmsslm as gm

OUTPUT = Path(os.environ.get("GMMSSLM_OUTPUT", "output"))
OUTPUT.mkdir(parents=True, exist_ok=True)
lung = gm.datasets.load_lung_nodules()  # your own file takes the place of these two lines
lung.dat.assign(label=lung.zm, patient=lung.groups).to_csv(OUTPUT / "nodules.csv")

table = pd.read_csv(OUTPUT / "nodules.csv", index_col=0)
auto = gm.autofit(table, "label", groups="patient")
audit = gm.audit_sheet(auto, 60, labelled=20)
audit["verified"] = lung.clust[audit.row].to_numpy()  # in practice, a colleague fills this in
better = gm.update(auto, late=audit)
result = gm.assess(better, audit=audit, against=auto)
print(result)
(OUTPUT / "study_table.tex").write_text(gm.to_latex(result), encoding="utf-8")

screening = gm.update(result, sensitivity={"malignant": 0.9})
print(screening.threshold, screening.by_class.round(2), sep="\n")
print(gm.predict(screening, table.head(), "set", level=0.9))

figure, axes = plt.subplots(1, 3, figsize=(10.2, 3.1), layout="constrained")
gm.plot_roc(result, ax=axes[0])
gm.plot_precision_recall(result, ax=axes[1])
gm.plot_calibration(result, ax=axes[2])
figure.savefig(OUTPUT / "study.png", dpi=130)
