"""HAM10000: finding, decoding and downloading its files."""

import io
import zipfile

import numpy as np
import pooch
import pytest
from wording import mentions

import gmmsslm as gm
from gmmsslm.datasets import _skin_lesion, load_skin_lesion

NAMES = [f"ISIC_{i:07}" for i in range(6)]
DX = ["bkl", "df", "vasc"] * 2
CONFIRMED = ["histo", "histo", "consensus", "confocal", "follow_up", "histo"]
METADATA = "lesion_id,image_id,dx,dx_type\nHAM_9,ISIC_9,mel,histo\n" + "".join(
    f"HAM_{i % 3},{NAMES[i]},{DX[i]},{CONFIRMED[i]}\n" for i in range(6)
)
PIXELS = np.random.default_rng(0).integers(256, size=(6, 64, 96, 3), dtype=np.uint8)


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def assert_whole(data):
    block_means = PIXELS.reshape(6, 32, 2, 32, 3, 3).mean(axis=(2, 4))
    np.testing.assert_allclose(255 * data.dat, block_means.reshape(6, -1), atol=1)
    np.testing.assert_allclose(255 * data.dat["r03_c17_blue"], block_means[:, 3, 17, 2], atol=1)
    assert data.dat.index.to_list() == NAMES
    assert data.clust.to_list() == DX
    assert data.zm.fillna("").to_list() == ["bkl", "df", "", "", "", "vasc"]
    assert data.groups.to_list() == ["HAM_0", "HAM_1", "HAM_2"] * 2


@pytest.fixture
def images(encode, monkeypatch):
    monkeypatch.setattr(_skin_lesion, "_ROWS", 6)
    return {f"{name}.png": encode(pixels) for name, pixels in zip(NAMES, PIXELS, strict=True)}


@pytest.fixture
def loose(tmp_path, images):
    return save(tmp_path, {"HAM10000_metadata.csv": METADATA.encode(), **images})


def test_real_counts(outside):
    data = load_skin_lesion(outside("skin_lesion"))
    assert data.dat.shape == (1356, 4)
    assert data.clust.value_counts().to_dict() == {"bkl": 1099, "df": 115, "vasc": 142}
    assert data.zm.value_counts().to_dict() == {"bkl": 766, "df": 55, "vasc": 67}
    assert data.groups.nunique() == 898
    assert data.zm.isna().groupby(data.covariates.clinic, observed=True).sum().to_dict() == {
        "vidir_modern": 266,
        "rosendahl": 0,
        "vidir_molemax": 202,
        "vienna_dias": 0,
    }


@pytest.mark.filterwarnings("ignore::gmmsslm.ModelWarning")
def test_the_clinic_explains_the_missing_labels(outside):
    skin = load_skin_lesion(outside("skin_lesion"))
    assert gm.gmmsslm(skin.dat, skin.zm).xi[1] == pytest.approx(0.45, abs=0.005)
    with pytest.warns(gm.DataWarning, match="rosendahl"):
        fit = gm.gmmsslm(skin.dat, skin.zm, covariates=skin.covariates.clinic)
    assert fit.xi[1] == pytest.approx(0.03, abs=0.005)
    assert (gm.summary(fit).coefficients.std_error[["xi0", "xi1"]] < 0.2).all()


def test_covariates_are_read_where_the_file_has_them(loose):
    assert load_skin_lesion(loose).covariates.shape == (6, 0)
    more = [",age,dataset", ",1,x", ",40.0,b", ",,a", ",NA,b", ",5,", ",6,b", ",7,a"]
    lines = map("".join, zip(METADATA.split(), more, strict=True))
    save(loose, {"HAM10000_metadata.csv": "\n".join(lines).encode()})
    known = load_skin_lesion(loose).covariates
    np.testing.assert_array_equal(known.age, [40, np.nan, np.nan, 5, 6, 7])
    assert known.clinic.astype(object).fillna("").tolist() == ["b", "a", "b", "", "b", "a"]


def test_colours_of_the_centre_and_the_rim(loose, encode):
    pixels = np.full((64, 96, 3), [10, 20, 30], np.uint8)
    pixels[16:48, 24:72] = 40, 50, 60
    dat = load_skin_lesion(save(loose, {f"{NAMES[0]}.png": encode(pixels)}), features="colour").dat
    np.testing.assert_allclose(255 * dat.iloc[0], [40, 50, 60, 10, 20, 30])
    assert list(dat)[2:4] == ["centre_blue", "rim_red"]
    with pytest.raises(ValueError, match=mentions("n_features", "'colour'")):
        load_skin_lesion(loose, features="colour", n_features=2)


def test_the_cache_is_used_until_it_is_stale_or_damaged(loose, images, monkeypatch):
    decode, decodings = _skin_lesion.read_pictures, []
    monkeypatch.setattr(_skin_lesion, "read_pictures", lambda *x: decodings.append(1) or decode(*x))
    first = load_skin_lesion(loose, n_features=2)
    assert load_skin_lesion(loose, n_features=2).dat.equals(first.dat)
    assert load_skin_lesion(loose, n_features=3).dat.shape == (6, 3)
    assert len(decodings) == 1

    cache = pooch.os_cache("gmmsslm") / "prepared" / "skin_lesion.npz"
    whole = cache.read_bytes()
    flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    for damaged in (b"", whole[:-100], flipped):
        cache.write_bytes(damaged)
        assert_whole(load_skin_lesion(loose, n_features=None))
    assert len(decodings) == 4

    save(loose, {f"{NAMES[0]}.png": images[f"{NAMES[1]}.png"]})
    dat = load_skin_lesion(loose, n_features=None).dat
    assert dat.iloc[0].equals(dat.iloc[1])


def test_a_cache_that_cannot_be_written_does_no_harm(loose, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(loose / "HAM10000_metadata.csv"))
    assert_whole(load_skin_lesion(loose, n_features=None))


def test_loose_files_and_selection(loose):
    pixels = load_skin_lesion(loose, n_features=None)
    assert_whole(pixels)
    selected = load_skin_lesion(loose, n_features=2).dat
    assert selected.shape == (6, 2)
    assert selected.equals(pixels.dat[selected.columns])


@pytest.mark.parametrize("name", ["HAM10000_metadata.tab", "ham10000_metadata"])
def test_archives_at_any_depth_with_copies_and_clutter(tmp_path, images, name):
    inner = {f"a/b/{file.lower()}": content for file, content in images.items()}
    inner |= {f"__MACOSX/._{NAMES[0]}.png": b"", f"{NAMES[0]}_segmentation.png": b""}
    outer = zipped({"part.zip": zipped(inner), name: METADATA.replace(",", "\t")})
    copy = f"{NAMES[1]}.png"
    save(tmp_path, {"deep/all.ZIP": outer, "._all.zip": b"", copy: images[copy]})
    assert_whole(load_skin_lesion(tmp_path, n_features=None))


def test_absent_image(loose):
    (loose / f"{NAMES[2]}.png").unlink()
    with pytest.raises(
        FileNotFoundError, match=mentions("1.4 GB", "download=True", NAMES[2], "CC BY-NC")
    ):
        load_skin_lesion(loose)


def test_faulty_files_are_named(loose, images):
    first, second = list(images)[:2]
    for name, content, names in [
        (f"x/{first}", images[first][:500], [first, "read"]),
        (f"x/{first}", images[second], [NAMES[0], ("different", "differ")]),
        ("part.zip", zipped(images)[:500], ["part.zip"]),
        ("HAM10000_metadata.csv", METADATA.replace("dx_type", "how").encode(), ["'dx_type'"]),
        ("HAM10000_metadata.csv", METADATA.replace("histo", "hist").encode(), ["'hist'"]),
        (
            "HAM10000_metadata.csv",
            METADATA.replace("ISIC_9", NAMES[0]).encode(),
            [NAMES[0], "line"],
        ),
    ]:
        with pytest.raises(ValueError, match=mentions(*names)):
            load_skin_lesion(save(loose, {name: content}))
        (loose / name).unlink()


def test_lost_rows_are_reported(loose):
    save(loose, {"HAM10000_metadata.csv": "\n".join(METADATA.split()[:-1]).encode()})
    with pytest.warns(gm.DataWarning, match=mentions("HAM10000_metadata.csv", 5, 6)):
        load_skin_lesion(loose, n_features=None)
