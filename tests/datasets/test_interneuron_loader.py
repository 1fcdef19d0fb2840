"""The interneuron votes, and matching images to neurons."""

import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from wording import mentions

import gmmsslm as gm
from gmmsslm.datasets import consensus_labels, load_interneuron, load_interneuron_votes

INTRA, TRANS = "intracolumnar", "transcolumnar"
VOTES = {
    1: [INTRA] * 42,
    2: [INTRA] * 13 + [TRANS] * 29,  # annotator 13 is outvoted
    3: [TRANS] * 22 + ["None"] * 20,
    4: [TRANS] * 21 + ["None"] * 21,  # dropped
    5: [INTRA] * 16 + ["None"] + [INTRA] * 25,  # annotator 17 abstains
    6: [INTRA] * 20 + [TRANS] * 22,  # the panel is outvoted
}
KEPT = [1, 2, 3, 5, 6]
METADATA = pd.DataFrame(
    {
        "neuron": list(VOTES),
        "scanned.paper.id": ["fig2N7", "", "", "", "fig2N71", ""],
        "neuromorpho.name": ["", "0304-5", "0304-5-PV", "C1-I", "", "MD07-1(cor)"],
    }
)
PIXELS = np.random.default_rng(0).integers(256, size=(7, 32, 32), dtype=np.uint8)


def annotations():
    rows = [(a, n, vote) for n, votes in VOTES.items() for a, vote in enumerate(votes, 1)]
    rows += [(43, n, TRANS if n < 6 else "") for n in VOTES] + [(44, 6, INTRA)]
    return pd.DataFrame(rows, columns=["annotator", "neuron", "F2"])


@pytest.fixture
def folder(tmp_path):
    annotations().to_csv(tmp_path / "annotations.csv", index=False)
    METADATA.to_csv(tmp_path / "metadata.csv", sep=";", index=False)
    return tmp_path


@pytest.fixture
def draw(folder, encode):
    def save(files):
        for name, neuron in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            format = {"tif": "TIFF"}.get(name[-3:], name[-3:].upper())
            (folder / name).write_bytes(encode(PIXELS[neuron], format))

    return save


def assert_pixels(data):
    np.testing.assert_allclose(255 * data.dat, PIXELS[KEPT].reshape(5, -1))
    assert 255 * data.dat.loc[5, "r03_c17_grey"] == pytest.approx(PIXELS[5, 3, 17])


def test_real_counts(outside):
    votes = load_interneuron_votes(outside("interneuron/annotations.csv").parent)
    labels = consensus_labels(votes, range(13, 18))
    assert votes.columns.to_list() == list(range(1, 43))
    assert labels.clust.value_counts().to_dict() == {INTRA: 178, TRANS: 126}
    assert labels.zm.value_counts().to_dict() == {INTRA: 127, TRANS: 46}


def test_real_morphometrics(outside):
    file = outside("interneuron/morphometrics_76.csv")
    features = pd.read_csv(file, index_col="neuron")[["width", "x_sd"]]
    data = load_interneuron(file.parent, features=features)
    assert len(data.dat) == 75
    assert data.dat.equals(features.loc[data.dat.index])


def test_every_real_name_finds_its_neuron(outside, tmp_path, encode):
    file = outside("interneuron/metadata.csv")
    table = pd.read_csv(file, sep=";", index_col="neuron")
    for neuron, name in table["neuromorpho.name"].fillna(table["scanned.paper.id"]).items():
        pixels = np.full((32, 32), neuron % 256, dtype=np.uint8)
        (tmp_path / f"{name}.CNG.png").write_bytes(encode(pixels))
    dat = load_interneuron(file.parent, images=tmp_path, n_components=None).dat
    assert dat.shape == (304, 1024)
    np.testing.assert_allclose(255 * dat["r00_c00_grey"], dat.index % 256)


@pytest.mark.parametrize("edition", ["archive", "gardenr"])
def test_labels_and_components(folder, draw, edition):
    if edition == "gardenr":
        table = annotations().query("annotator != 44").assign(complete=lambda t: t.annotator < 43)
        table.to_csv(folder / "annotations.csv")
        METADATA.drop(columns="scanned.paper.id").replace("", "None").to_csv(
            folder / "metadata.csv"
        )
    draw({f"{neuron}.png": neuron for neuron in VOTES})
    data = load_interneuron(folder)
    assert data.clust.to_dict() == {1: INTRA, 2: TRANS, 3: TRANS, 5: INTRA, 6: TRANS}
    assert data.zm.dropna().to_dict() == {1: INTRA, 3: TRANS, 6: INTRA}
    expected = PCA(3, svd_solver="full").fit_transform(PIXELS[KEPT].reshape(5, -1) / 255)
    np.testing.assert_allclose(data.dat.abs(), np.abs(expected))
    other = load_interneuron(folder, annotators=[41, 42])
    assert other.zm.dropna().to_dict() == {1: INTRA, 2: TRANS, 5: INTRA, 6: TRANS}


@pytest.mark.parametrize(
    "names",
    [
        ["a/001.png", "Neuron_2.BMP", "b/c/3.tif", "cell 5.gif", "6/view.png"],
        ["FIG2N7.png", "0304-5.CNG.png", "0304_5_pv.png", "5 fig2N71 2D.png", "MD07-1(cor).png"],
    ],
)
def test_images_are_found_by_number_or_name(folder, draw, names):
    draw({**dict(zip(names, KEPT, strict=True)), "logo.png": 0})
    assert_pixels(load_interneuron(folder, n_components=None))


def test_everything_in_one_archive(folder, draw, tmp_path_factory):
    draw({f"2d/{neuron}.png": neuron for neuron in KEPT})
    packed = tmp_path_factory.mktemp("packed")
    shutil.make_archive(packed / "all", "zip", folder)
    assert_pixels(load_interneuron(packed, n_components=None))


def test_unmatched_and_ambiguous_neurons_are_listed_and_a_mapping_settles_them(
    folder, draw, encode
):
    draw({"1.png": 1, "fig2N7.png": 0, "2.png": 2, "5.png": 5, "x.png": 3})
    with pytest.raises(ValueError, match=mentions(1, "fig2N7")):
        load_interneuron(folder)
    with zipfile.ZipFile(folder / "more.zip", "w") as archive:
        archive.writestr("y.png", encode(PIXELS[6]))
    images = {1: "1.png", 3: folder / "x.png", 6: "more.zip/y.png"}
    assert_pixels(load_interneuron(folder, images=images, n_components=None))
    with pytest.raises(ValueError, match=mentions("3, 6")):
        load_interneuron(folder, images=images | {6: "x.png"})
    with pytest.raises(FileNotFoundError, match=mentions("z.png")):
        load_interneuron(folder, images=images | {6: "z.png"})


def test_deep_and_transparent_images_show_what_a_viewer_shows(folder, draw, encode):
    draw({f"{neuron}.png": neuron for neuron in KEPT})
    (folder / "1.png").write_bytes(encode(PIXELS[1].astype(np.uint16) * 257))
    black_ink = np.zeros((32, 32, 4), dtype=np.uint8)
    black_ink[..., 3] = 255 - PIXELS[2]
    (folder / "2.png").write_bytes(encode(black_ink))
    assert_pixels(load_interneuron(folder, n_components=None))


def test_images_that_show_no_neuron(folder, draw):
    draw({"logo.png": 0})
    with pytest.raises(FileNotFoundError, match=mentions("figshare", "features")):
        load_interneuron(folder)


def test_the_published_folder_takes_precedence_and_names_its_images(folder, draw):
    names = ["fig2N7", "0304-5", "0304-5-PV", "fig2N71", "MD07-1(cor)"]
    draw({f"annotation-input/{name}.png": n for name, n in zip(names, KEPT, strict=True)})
    METADATA.to_csv(folder / "annotation-input/metadata.csv", sep=";")
    gardenr = METADATA.drop(columns="scanned.paper.id").assign(species=[*["Rat"] * 5, "Cat"])
    gardenr[::-1].to_csv(folder / "metadata.csv")
    (folder / "1.swc").write_text(SWC)
    data = load_interneuron(folder, n_components=None)
    assert_pixels(data)
    assert data.covariates.species.to_dict() == {1: "Rat", 2: "Rat", 3: "Rat", 5: "Rat", 6: "Cat"}
    with pytest.warns(gm.DataWarning, match=mentions("reconstruction*", 1, 5)):
        assert list(load_interneuron(folder, measure="spread").dat) == [
            "log_width",
            "log_x_sd",
        ]


def test_own_features_keep_the_neurons_they_cover(folder):
    features = pd.DataFrame({"width": [60.0, 40.0, 20.0]}, index=[6, 4, 2])
    data = load_interneuron(folder, features=features)
    assert data.dat["width"].to_dict() == {2: 20, 6: 60}
    assert data.zm.dropna().to_dict() == {6: INTRA}


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ({"features": pd.DataFrame({"x": [1, 2]})}, ["features", 0]),
        ({"features": pd.DataFrame({"neuron": [2]}, index=[1])}, ["features", "set_index"]),
        (
            {"features": pd.DataFrame({"x": [1, 2]}, index=[2, 2])},
            ["features", ("repeat*", "duplicate*", "more than once"), 2],
        ),
        ({"features": pd.DataFrame({"x": [1]}, index=[4])}, ["features", 5]),
        ({"features": pd.DataFrame(), "images": {}}, ["features", "images"]),
        ({"images": {"fig2N7": "a.png"}}, ["images", "'fig2N7'"]),
        ({"annotators": [1, 43]}, ["annotators", 43]),
        ({"n_components": 0}, ["n_components", 0]),
    ],
)
def test_bad_arguments(folder, draw, arguments, names):
    draw({"1.png": 1})
    with pytest.raises(ValueError, match=mentions(*names)):
        load_interneuron(folder, **arguments)


def test_not_applicable_saved_as_a_missing_value(folder):
    annotations().replace("None", "").to_csv(folder / "annotations.csv")
    with pytest.raises(ValueError, match=mentions(20, 6, "'F2'")):
        load_interneuron_votes(folder)


def test_images_of_some_neurons_are_enough(folder, draw):
    draw({"1.png": 1, "5.png": 5})
    with pytest.warns(gm.DataWarning, match=mentions("image*", 2, 5)):
        assert load_interneuron(folder, images=folder, n_components=None).clust.index.tolist() == [
            1,
            5,
        ]


@pytest.mark.parametrize(
    ("subset", "shape"), [("annotator < 20", (6, 19)), ("neuron < 3", (2, 42))]
)
def test_a_deliberate_subset_of_the_votes_is_read(folder, subset, shape):
    annotations().query(subset).to_csv(folder / "annotations.csv")
    assert load_interneuron_votes(folder).shape == shape


# A soma off the origin, an axon of 300 µm to its right, and a dendrite of 150 µm upwards.
SWC = "# a cell\n1 1 50 20 0 5 -1\n2 2 200 20 0 1 1\n3 2 350 20 9 1 2\n4 3 50 170 0 1 1\n"


@pytest.mark.filterwarnings("ignore:(?s).*reconstruction:gmmsslm.DataWarning")
def test_a_reconstruction_is_drawn_and_measured(folder):
    with zipfile.ZipFile(folder / "cells.zip", "w") as archive:
        archive.writestr("0304-5.CNG.swc", "  # indented\n" + SWC.replace("\n", " 0\r\n"))
    spread = load_interneuron(folder, reconstructions=folder / "cells.zip", measure="spread").dat
    np.testing.assert_allclose(np.exp(spread.loc[2]), [300, 75])
    pixels = load_interneuron(folder, reconstructions=folder, n_components=None).dat
    ink = 1 - pixels.to_numpy().reshape(32, 32)
    # A pixel is 37.5 µm, and a line an eighth of that wide.
    np.testing.assert_allclose([*ink[16, 16:24], *ink[12:16, 16]], 1 / 8)
    assert ink.sum() == pytest.approx(12 / 8)
    (folder / "1.swc").write_text(SWC.replace("1 2\n", "1 7\n"))
    with pytest.raises(ValueError, match=mentions("1.swc")):
        load_interneuron(folder, reconstructions=folder)
