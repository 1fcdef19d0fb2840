import json
import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import simulate
from numpy.testing import assert_allclose, assert_array_equal
from wording import mentions

import gmmsslm as gm

DAT, ZM, CLUST = simulate(120)
VERSION_1 = Path(__file__).parents[1] / "fits" / "version_1.json"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


@pytest.mark.parametrize(
    ("dat", "zm", "options"),
    [
        (DAT, ZM, {}),
        (DAT.to_numpy(), ZM.to_numpy() / 4, {"type": "ign", "ncov": 1, "xi": [1, 2]}),
        (DAT, CLUST == 1, {"type": "com", "prior": 1}),
        (DAT, ZM.map({1: "1", 2: "Größe"}), {"density_weight": 0.5, "weights": CLUST}),
        (DAT, ZM, {"density_weight": "cv"}),
        (DAT, pd.cut(ZM, [-np.inf, 1, np.inf]), {}),
        (DAT, pd.to_datetime(ZM, unit="D"), {}),
        (DAT.set_axis(pd.MultiIndex.from_product([["a"], [1, 2]]), axis=1), ZM, {}),
    ],
)
def test_a_saved_fit_is_the_same_fit(dat, zm, options, path):
    fit = gm.gmmsslm(dat, zm, **options)
    gm.write_fit(fit, path)
    without_rows = gm.read_fit(path)
    gm.write_fit(fit, path, data=True)
    with_rows, pickled = gm.read_fit(path), pickle.loads(pickle.dumps(fit))
    for copy in (without_rows, with_rows, pickled):
        assert_array_equal(gm.coef(copy), gm.coef(fit))
        assert_array_equal(gm.vcov(copy, sandwich=True), gm.vcov(fit, sandwich=True))
        assert repr(gm.summary(copy)) == repr(gm.summary(fit))
        assert [type(x) for x in copy.classes] == [type(x) for x in fit.classes]
        assert_array_equal(gm.predict(copy, dat), gm.predict(fit, dat))
    pd.testing.assert_frame_equal(gm.augment(with_rows), gm.augment(fit), check_dtype=False)
    if fit.density_path is not None:
        pd.testing.assert_frame_equal(without_rows.density_path, fit.density_path)


def test_rows_are_stored_only_on_request(path):
    fit = gm.gmmsslm(DAT, ZM)
    gm.write_fit(fit, path)
    assert repr(float(DAT.iloc[5, 0])) not in path.read_text()
    copy = gm.read_fit(path)
    for needs_rows in (gm.predict, gm.augment, gm.bootstrap_gmmsslm, lambda x: x.obs):
        with pytest.raises(ValueError, match=mentions("write_fit", "data=True")):
            needs_rows(copy)
    assert gm.compare(copy, fit).delta_aic.tolist() == [0, 0]
    assert len(gm.bootstrap_gmmsslm(copy, B=5, parametric=True).replicates) == 5


def test_a_fit_without_standard_errors_keeps_the_reason(path):
    with pytest.warns(gm.ConvergenceWarning):
        gm.write_fit(gm.gmmsslm(DAT, ZM, iter_max=1), path)
    with pytest.raises(gm.FitError, match=mentions("iter_max")):
        gm.vcov(gm.read_fit(path))


def test_the_version_1_file_opens_whole():
    stored, fit = json.loads(VERSION_1.read_text()), gm.read_fit(VERSION_1)
    assert_array_equal(fit.mu, stored["mu"])
    assert (list(fit.classes), list(fit.features)) == (["low", "high"], ["y0", "y1"])
    labels = gm.augment(fit)["_label"]
    refit = gm.gmmsslm(fit.obs, labels, paralist=fit)
    assert gm.compare(fit, refit).delta_aic.max() < 1e-6
    assert_allclose(gm.vcov(fit), gm.vcov(refit), rtol=1e-4)
    assert np.isclose(gm.missingness_test(fit).statistic, gm.missingness_test(refit).statistic)


@pytest.mark.parametrize(
    ("damage", "names"),
    [
        (lambda text: text[:500], ["JSON", "truncated"]),
        (lambda text: "", ["JSON", "truncated"]),
        (lambda text: "\x80\x04a,b", ["JSON", "write_fit"]),
        (lambda text: "[1, 2]", ["JSON", "write_fit"]),
        (lambda text: text.replace('"version": 1', '"version": 3'), ["version", 3, "upgrad*"]),
        (lambda text: text.replace('"loglik"', '"other"'), ["damaged", "'loglik'"]),
        (lambda text: text.replace('"low", ', ""), ["damaged", "'classes'"]),
    ],
)
def test_bad_files_are_explained(damage, names, path):
    path.write_bytes(damage(VERSION_1.read_text()).encode("latin-1"))
    with pytest.raises(ValueError, match=mentions(*names)):
        gm.read_fit(path)


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("disk full")

    path.write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="disk full"):
        gm.write_fit(gm.gmmsslm(DAT, ZM), path)
    assert [(x.name, x.read_text()) for x in path.parent.iterdir()] == [("fit.json", "old")]


def test_r_finds_a_gaussian_mixture_at_the_top_level_and_nothing_else_there(path):
    fit = gm.gmmsslm(DAT, ZM)
    gm.write_fit(fit, path)
    for name in ("pi", "mu", "sigma", "xi"):
        assert_array_equal(json.loads(path.read_text())[name], fit[name])
    gm.write_fit(gm.gmmsslm(DAT, ZM, family="t"), path)
    assert "sigma" not in json.loads(path.read_text())


@pytest.mark.parametrize("name", sorted(VERSION_1.parent.glob("version_2_*")), ids=lambda x: x.stem)
def test_the_version_2_files_open_whole(name, path):
    fit = gm.read_fit(name)
    gm.write_fit(fit, path, data=True)
    stored, rewritten = json.loads(name.read_text()), json.loads(path.read_text())
    assert all(rewritten[key] == stored[key] for key in ("blocks", "xi", "loglik", "classes"))
    assert gm.loglk_full(fit.obs, gm.augment(fit)["_label"], paralist=fit) == pytest.approx(
        fit.loglik
    )
    assert_array_equal(gm.vcov(fit), stored["derived"]["vcov"])


@pytest.mark.parametrize("kind", ["average", "votes", "columns", "second_round", "lda", "skew_t"])
def test_version_2_files_of_other_models_predict_as_when_written(kind, path):
    sample = VERSION_1.parent / "other_models" / f"{kind}.json"
    rows = pd.read_csv(sample.with_name("rows.csv"), dtype={"colour": "category"})
    fit = gm.read_fit(sample)
    assert_allclose(gm.predict(fit, rows, "prob").iloc[:, 0], rows[kind], rtol=1e-9)
    gm.write_fit(fit, path, data=True)
    before, after = (json.loads(file.read_text())["data"] for file in (sample, path))
    assert {key: after[key] for key in before} == before
    assert_allclose(gm.predict(gm.read_fit(path), rows, "prob").iloc[:, 0], rows[kind], rtol=1e-9)
    assert gm.summary(fit).coefficients.size
    if kind != "skew_t":  # whose file does not say whether its df was fixed
        again = gm.predict(gm.update(fit), rows, "prob").iloc[:, 0]
        assert_allclose(again, rows[kind], atol={"average": 0.05, "votes": 0.01}.get(kind, 1e-3))


@pytest.mark.parametrize("p", [8, 30])
def test_large_fits_make_small_files(p, path):
    dat, _, clust = simulate(400, p)
    fit = gm.gmmsslm(dat, clust, type="com")
    gm.write_fit(fit, path)
    assert path.stat().st_size < 5e6
    assert repr(gm.summary(gm.read_fit(path))) == repr(gm.summary(fit))
    if p == 30:
        with pytest.raises(gm.FitError, match=mentions("covariances=True")):
            gm.vcov(gm.read_fit(path))
        gm.write_fit(fit, path, covariances=True)
    assert_array_equal(gm.vcov(gm.read_fit(path)), gm.vcov(fit))


def test_a_name_of_another_format_warns(tmp_path):
    with pytest.warns(gm.DataWarning, match=mentions("fit.RDS", "JSON", "jsonlite")):
        gm.write_fit(gm.gmmsslm(DAT, ZM), tmp_path / "fit.RDS")


def test_a_private_file_stays_private_and_a_link_stays_a_link(path):
    path.touch(mode=0o600)
    link = path.with_name("link.json")
    link.symlink_to(path)
    gm.write_fit(gm.gmmsslm(DAT, ZM), link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert gm.read_fit(path).n == 120


EDITS = [
    ("classes", lambda x: x["classes"].update(values=["low", "low"])),
    *(("n", lambda x, n=n: x.update(n=n)) for n in (-5, None, "many")),
    ("codes", lambda x: x["data"]["codes"].__setitem__(0, 2)),
    ("xi", lambda x: x.update(xi=None)),
    ("vcov", lambda x: x["derived"]["vcov"].pop()),
    ("version", lambda x: x.pop("version")),
    ("pi", lambda x: x.update(pi=[0.9, 0.9])),
    ("sigma", lambda x: x["sigma"][0][0].__setitem__(0, -1)),
    ("status", lambda x: x.update(status="fine")),
]


@pytest.mark.parametrize("sample", ["version_1.json", "version_2_gaussian.json"])
@pytest.mark.parametrize(("key", "edit"), EDITS)
def test_an_edited_file_is_damaged_at_that_key(sample, key, edit, path):
    stored = json.loads(VERSION_1.with_name(sample).read_text())
    edit(stored)
    path.write_text(json.dumps(stored))
    with pytest.raises(ValueError, match=mentions("damaged", repr(key))):
        gm.read_fit(path)


def test_version_2_refuses_a_key_that_it_does_not_know(path):
    stored = json.loads(VERSION_1.with_name("version_2_t.json").read_text())
    path.write_text(json.dumps(stored | {"spec": stored["spec"] | {"skew": True}}))
    with pytest.raises(ValueError, match=mentions("'skew'")):
        gm.read_fit(path)
