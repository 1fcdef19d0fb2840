"""The interneuron vignette's image path on generated files, and the real sets' headline numbers."""

import os
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from PIL import Image

import gmmsslm as gm

VIGNETTE = Path(__file__).parents[2] / "vignettes/interneuron.py"


def write_neurons(folder, with_images):
    """Blobs whose width decides their class, and 42 noisy raters of that width."""
    rng, neurons = np.random.default_rng(0), np.arange(1, 121)
    width = np.where(neurons % 2, 1.0, -1.0) * rng.uniform(0.5, 1.5, len(neurons))
    seen = width[:, None] + rng.normal(0, 0.8, (len(neurons), 42))
    votes = pd.DataFrame(
        np.where(seen > 0, "transcolumnar", "intracolumnar"), neurons, range(1, 43)
    )
    folder.mkdir()
    votes.rename_axis(index="neuron", columns="annotator").stack().rename("F2").to_csv(
        folder / "annotations.csv"
    )
    names = {"neuron": neurons, "neuromorpho.name": "", "scanned.paper.id": ""}
    pd.DataFrame(names).to_csv(folder / "metadata.csv", index=False)
    x = np.linspace(-4, 4, 40)
    for neuron in neurons if with_images else []:
        blob = np.exp(-((x / (2 + width[neuron - 1] / 2)) ** 2) - x[:, None] ** 2 / 4)
        pixels = (200 * blob + rng.uniform(0, 55, blob.shape)).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{neuron}.png")


@pytest.fixture
def run_on_generated(tmp_path, monkeypatch):
    def run(with_images):
        write_neurons(tmp_path / "interneuron", with_images)
        monkeypatch.setenv("GMMSSLM_DATA", str(tmp_path))
        monkeypatch.setenv("GMMSSLM_OUTPUT", str(tmp_path / "output"))
        monkeypatch.setenv("GMMSSLM_QUICK", "1")
        runpy.run_path(str(VIGNETTE))
        names = {path.name.removeprefix("interneuron_") for path in (tmp_path / "output").iterdir()}
        return pd.read_csv(tmp_path / "output/interneuron_table5.csv", index_col=0), names

    matplotlib.use("Agg")
    yield run
    pyplot.close("all")


def test_with_images_the_vignette_makes_table_5_and_figure_5(run_on_generated):
    table, names = run_on_generated(with_images=True)
    assert (table.images[["com", "ign", "full"]] < 0.05).all()
    assert {"images_missingness.png", "images_scree.png", "images_panels.csv"} <= names
    assert not any(name.startswith("spread") for name in names)


def test_without_images_the_vignette_gives_no_number_for_table_5(run_on_generated):
    table, names = run_on_generated(with_images=False)
    assert table.columns.tolist() == ["paper"]
    assert names == {"counts.csv", "table5.csv"}


def require_outside(name):
    if not (os.getenv("GMMSSLM_DATA") and Path(os.environ["GMMSSLM_DATA"], name).exists()):
        pytest.skip(f"needs {name} in the folder that GMMSSLM_DATA names")


def test_skin_lesion_errors_are_near_table_6():
    require_outside("skin_lesion")
    skin = gm.datasets.load_skin_lesion()
    errors = gm.cross_validate(skin.dat, skin.zm, skin.clust, repeats=3).error
    np.testing.assert_allclose(errors[["com", "ign", "full"]], [0.1998, 0.2005, 0.1969], atol=0.015)
    assert errors["majority"] == pytest.approx((115 + 142) / 1356)
