"""Tables 5 and 6: from an empty home folder with generated files, and on the real data."""

import hashlib
import io
import runpy
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from wording import mentions, says

import gmmsslm as gm
from gmmsslm._reproductions import tables
from gmmsslm.datasets import _neuron_files, _skin_lesion

VIGNETTES = Path(__file__).parents[2] / "vignettes"
FITS = ["com", "ign", "full"]
NOT_COMPARABLE = ("not comparable", "cannot be compared")
NEURONS = np.arange(1, 61)
# Negative for a narrow neuron, which raters mostly call intracolumnar.
WIDTHS = np.where(NEURONS % 2, 1, -1) * np.random.default_rng(0).uniform(0.7, 1.5, len(NEURONS))


def neuron_tables():
    seen = WIDTHS[:, None] + np.random.default_rng(1).normal(0, 0.7, (len(NEURONS), 42))
    votes = pd.DataFrame(
        np.where(seen > 0, "transcolumnar", "intracolumnar"), NEURONS, range(1, 43)
    )
    votes = votes.rename_axis(index="neuron", columns="annotator").stack().rename("F2")
    names = {"neuron": NEURONS, "neuromorpho.name": [f"C{n:02}" for n in NEURONS]}
    return votes.to_csv().encode(), pd.DataFrame(names).assign(archive="Markram").to_csv().encode()


def axons():
    """Each has two pieces, of a total length that follows its width."""
    bends = np.random.default_rng(2).uniform(0.1, 0.9, len(NEURONS))
    for neuron, length, bend in zip(NEURONS, 300 * np.exp(WIDTHS / 2), bends, strict=True):
        points = f"1 1 0 0 0 1 -1\n2 2 {bend * length} 0 0 1 1\n3 2 {length} 0 0 1 2\n"
        yield f"/C{neuron:02}.CNG.swc", points.encode()


def skin_files(encode):
    """Ninety images, two of each lesion, whose class shows in one channel's brightness."""
    rng, number = np.random.default_rng(0), np.arange(90)
    cases = {
        "image_id": [f"ISIC_{n}" for n in number],
        "lesion_id": number // 2,
        "dx": np.array(["bkl", "df", "vasc"])[number // 2 % 3],
        "dx_type": np.where(number // 2 % 5, "histo", "consensus"),
    }
    parts = io.BytesIO(), io.BytesIO()
    for n, name in enumerate(cases["image_id"]):
        pixels = rng.integers(100, size=(32, 32, 3)) + 150 * (np.arange(3) == n // 2 % 3)
        with zipfile.ZipFile(parts[n % 2], "a") as archive:
            archive.writestr(f"{name}.png", encode(pixels.astype(np.uint8)))
    return pd.DataFrame(cases).to_csv().encode(), *(part.getvalue() for part in parts)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)  # the vignettes write to the folder "output"
    for name in ("GMMSSLM_DATA", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    yield tmp_path
    pyplot.close("all")


@pytest.fixture
def server(home, file_server, encode, monkeypatch):
    """Every source is replaced by a generated file on the local server."""

    def served(source, content):
        file_server.files[f"/{source.name}"] = content
        url, checksum = f"{file_server.url}/{source.name}", hashlib.sha256(content).hexdigest()
        return source._replace(url=url, checksum=checksum)

    file_server.files |= axons()
    checksum = hashlib.sha256(b"".join(file_server.files.values())).hexdigest()
    votes, metadata = neuron_tables()
    cases, *parts = skin_files(encode)
    for module, name, value in [
        (_neuron_files, "VOTES", served(_neuron_files.VOTES, votes)),
        (_neuron_files, "METADATA", served(_neuron_files.METADATA, metadata)),
        (
            _neuron_files,
            "RECONSTRUCTIONS",
            _neuron_files.RECONSTRUCTIONS._replace(checksum=checksum),
        ),
        (_neuron_files, "_MARKRAM", file_server.url),
        (_neuron_files, "_OTHERS", {}),
        (_skin_lesion, "_METADATA", served(_skin_lesion._METADATA, cases)),
        (_skin_lesion, "_ARCHIVES", list(map(served, _skin_lesion._ARCHIVES, parts))),
        (_skin_lesion, "_ROWS", 90),
        (time, "sleep", lambda seconds: None),  # between retries
    ]:
        monkeypatch.setattr(module, name, value)
    return file_server


@pytest.mark.parametrize(
    ("table", "files"),
    [
        (gm.table5, ["annotations.csv", "1.3 MB", "metadata.csv", "53 kB", "18 MB", "figshare"]),
        (
            gm.table6,
            [
                "HAM10000_metadata.csv",
                "690 kB",
                "HAM10000_images_part_1.zip",
                "1.4 GB",
                "HAM10000_images_part_2.zip",
                "CC BY-NC",
            ],
        ),
    ],
)
def test_one_message_names_all_that_is_absent(home, table, files):
    with pytest.raises(FileNotFoundError) as error:
        table()
    for name in [*files, "https://", "download=True", "GMMSSLM_DATA", home]:
        assert says(error.value, name), name
    assert not list(home.iterdir())


@pytest.mark.parametrize("name", ["interneuron", "skin_lesion", "gastro"])
def test_a_vignette_without_its_data_fails_and_writes_nothing(home, name):
    with pytest.raises(FileNotFoundError, match=mentions("download=True")):
        runpy.run_path(str(VIGNETTES / f"{name}.py"))
    assert not list(home.glob("output/*"))


@pytest.mark.parametrize(
    ("table", "broken", "still_to_get", "rows"),
    [
        (gm.table5, "/C59.CNG.swc", ["/C60.CNG.swc"], 60),
        (gm.table6, "/HAM10000_images_part_2.zip", [], 90),
    ],
)
def test_an_interrupted_download_goes_on_where_it_stopped(
    server, table, broken, still_to_get, rows, capsys
):
    server.cut_short = {broken}
    with pytest.raises(OSError, match=mentions(broken[1:], ("repeat*", "again"))):
        table(download=True)
    with pytest.raises(FileNotFoundError):
        table()
    server.cut_short, server.requests = set(), []
    result = table(download=True, repeats=1)
    assert repr(table(download=True, repeats=1)) == repr(result)
    assert server.requests == [broken, *still_to_get]
    assert "100%" in capsys.readouterr().err
    assert (result.table.ours[FITS] < 0.15).all() and result.table.ours["majority"] > 0.4
    assert says(result.data, rows) and says(result.notes[0], NOT_COMPARABLE)
    published = f"{result.table.paper['full']:.4f}"
    assert published not in repr(result) and published not in result._repr_html_()
    assert max(map(len, repr(result).splitlines())) <= 80
    assert "majority &" in gm.to_latex(result)
    assert "paper" not in gm.tidy(result)
    assert "paper &" not in gm.to_latex(result)


def test_a_download_keeps_the_users_repacked_archive(server, tmp_path):
    first = tmp_path / "HAM10000_images_part_1.zip"
    first.write_bytes(server.files[f"/{first.name}"])
    with zipfile.ZipFile(first, "a") as archive:
        archive.writestr("notes.txt", "mine")
    before = first.read_bytes()
    assert len(gm.datasets.load_skin_lesion(tmp_path, download=True).dat) == 90
    assert first.read_bytes() == before
    assert f"/{first.name}" not in server.requests


def test_a_download_keeps_a_folder_that_is_in_its_way(server, tmp_path):
    folder = tmp_path / "reconstructions"
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match=mentions("reconstructions", "move")):
        gm.datasets.load_interneuron(tmp_path, download=True)
    folder.rename(tmp_path / "notes")
    assert len(gm.datasets.load_interneuron(tmp_path, download=True).dat) == 60


def test_a_changed_reconstruction_is_refused(server):
    sound, server.files["/C07.CNG.swc"] = server.files["/C07.CNG.swc"], server.files["/C08.CNG.swc"]
    with pytest.raises(ValueError, match=mentions("checksum")):
        gm.datasets.load_interneuron(download=True)
    server.files["/C07.CNG.swc"] = sound
    assert len(gm.datasets.load_interneuron(download=True).dat) == 60


def test_the_honest_protocol_hides_held_out_lesions_and_missing_labels(server, monkeypatch):
    skin, seen = gm.datasets.load_skin_lesion(download=True), []
    monkeypatch.setattr(
        tables, "sparse_lda", lambda x, zm, n: seen.append(zm) or gm.datasets.sparse_lda(x, zm, n)
    )
    gm.table6(protocol="honest", repeats=1)
    assert len(seen) == 5
    for zm in seen:
        assert set(skin.groups[zm.index]).isdisjoint(skin.groups.drop(zm.index))
        assert len(zm) < 90 and zm.isna().equals(skin.zm[zm.index].isna())


def test_the_vignette_finds_published_images_where_the_loader_looks(server, home, encode):
    gm.datasets.load_interneuron(download=True)
    folder = next(home.rglob("annotations.csv")).with_name("annotation-input")
    folder.mkdir()
    rng, x = np.random.default_rng(0), np.linspace(-4, 4, 40)
    for neuron, width in zip(NEURONS, WIDTHS, strict=True):
        blob = np.exp(-((x / (2 + width / 2)) ** 2) - x[:, None] ** 2 / 4)
        pixels = 200 * blob + rng.uniform(0, 55, blob.shape)
        (folder / f"{neuron}.png").write_bytes(encode(pixels.astype(np.uint8)))
    script = (VIGNETTES / "interneuron.py").read_text("utf-8")
    names = {}
    exec(script.replace("PANELS = 100", "PANELS = 2").replace("REPEATS = 10", "REPEATS = 1"), names)
    for table in (names["table5"], gm.table5(protocol="honest", repeats=1)):
        assert says(table.data, "images", "40×40")
        assert (table.table.ours[FITS] < 0.1).all()


def test_table_6_is_near_the_papers(outside):
    result = gm.table6(outside("skin_lesion"), repeats=3)
    assert result.table.paper.dropna().to_dict() == {"com": 0.1998, "ign": 0.2005, "full": 0.1969}
    np.testing.assert_allclose(result.table.ours[FITS], result.table.paper[FITS], atol=0.015)
    assert result.table.ours["majority"] == pytest.approx((115 + 142) / 1356)
    assert says(result.notes[0], "compar*") and not says(result.notes[0], NOT_COMPARABLE)


def test_the_pinned_checksums_are_those_of_the_real_files(outside):
    for source in (_neuron_files.VOTES, _neuron_files.METADATA):
        content = outside(f"interneuron/{source.name}").read_bytes()
        assert source.checksum == f"sha256:{hashlib.sha256(content).hexdigest()}"
    with zipfile.ZipFile(outside("interneuron/reconstructions.zip")) as archive:
        names = sorted(archive.namelist(), key=lambda name: name.removesuffix(".swc"))
        content = b"".join(map(archive.read, names))
    assert _neuron_files.RECONSTRUCTIONS.checksum == hashlib.sha256(content).hexdigest()
