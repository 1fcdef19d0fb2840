"""Input that once gave a wrong answer without a word, or another library's message."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from designs import assert_same_model, simulate, truth
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import gmmsslm as gm
from gmmsslm._inputs.tables import read_training
from gmmsslm._warnings import collecting

DAT, ZM, CLUST = simulate(300)
FIT = gm.gmmsslm(DAT, ZM)


@pytest.mark.parametrize("seed", [0, np.int64(5), [1, 2], np.random.SeedSequence(3)])
def test_one_seed_for_rows_and_gaps_leaves_them_independent(seed):
    model = {"pi": [0.5, 0.5], "mu": [0, 2], "sigma": [1, 1]}
    rows = gm.rmix(2000, **model, rng=seed)
    hidden = gm.rlabel(rows.Y, **model, xi=[0, 0], rng=seed)
    assert abs(np.corrcoef(hidden, rows.clust)[0, 1]) < 0.08


def test_a_generator_is_used_as_it_is():
    hidden = gm.rlabel(DAT, paralist=FIT, xi=[0, 0], rng=np.random.default_rng(1))
    assert_array_equal(hidden, np.random.default_rng(1).random(300) < 0.5)


@pytest.mark.parametrize("model", [FIT, dict(gm.paraextract(FIT))])
@pytest.mark.parametrize("part", [{"pi": [0.99, 0.01]}, {"mu": np.eye(2)}, {"sigma": np.eye(2)}])
def test_a_part_beside_paralist_replaces_that_part(model, part):
    whole = {name: np.asarray(FIT[name]) for name in ("pi", "mu", "sigma")} | part
    assert_allclose(
        gm.get_clusterprobs(DAT, paralist=model, **part), gm.get_clusterprobs(DAT, **whole)
    )
    assert list(gm.rmix(5, paralist=model, **part).Y) == ["y0", "y1"]


@pytest.mark.parametrize("seed", range(4))
def test_row_order_does_not_matter_where_starts_use_a_subsample(seed):
    rng = np.random.default_rng(seed)
    clust = np.arange(12_000) % 4
    dat = 1.5 * rng.normal(size=(4, 2))[clust] + rng.standard_t(6, (12_000, 2)).round(seed + 1)
    zm, order = np.where(np.arange(12_000) < 12, clust, np.nan), rng.permutation(12_000)
    with collecting():
        fits = [gm.gmmsslm(dat[x], zm[x], type="ign") for x in (slice(None), order)]
    assert_same_model(*fits, 1e-5)


@pytest.mark.parametrize("convert", [polars.from_pandas, pyarrow.table])
def test_other_libraries_tables_are_read_as_pandas(convert):
    table = DAT.assign(z=ZM).reset_index(drop=True)
    for fit in (gm.gmmsslm(convert(table), "z"), gm.gmmsslm(DAT, convert(table)["z"])):
        assert_same_model(fit, FIT)
        assert_array_equal(gm.predict(fit, convert(table[["y1", "y0"]])), gm.predict(FIT, DAT))


@pytest.mark.parametrize("codes", [[-999] * 4, [9999], [98, 99] * 2, [-1] * 3, [-99.9], [1e30] * 2])
def test_codes_among_measurements_are_named(codes):
    dat = DAT + 12
    dat.iloc[: len(codes), 1] = codes
    with pytest.warns(gm.DataWarning, match=re.escape(f"'y1' of dat holds {codes[0]:.10g}")):
        read_training(dat, ZM)


CODES = [98, 99, -8, 9, 888, ".a", "Refused", "Don't know", "N.A.", "99"]
TAKING_LABELS = [
    lambda zm, **x: gm.coef(gm.gmmsslm(DAT, zm, **x)),
    lambda zm, **x: gm.initialvalue(DAT, zm, **x).mu,
    lambda zm, **x: gm.lda(DAT, zm, **x).mu,
    lambda zm, **x: gm.loglk_full(DAT, zm, paralist=FIT, **x),
    lambda zm, **x: gm.cross_validate(DAT, zm, CLUST, methods=["ign"], **x),
    lambda zm, **x: gm.missingness_table(DAT, parlist=FIT, zm=zm, **x),
    lambda zm, **x: gm.datasets.consensus_labels(pd.DataFrame({0: zm, 1: CLUST}), **x).zm,
]


@pytest.mark.parametrize("code", CODES)
def test_codes_among_labels_are_named_and_can_be_declared(code):
    zm = ZM.astype(object).where(ZM.notna(), code)
    with pytest.warns(gm.DataWarning, match=re.escape(f"na_values=[{code!r}]")):
        gm.initialvalue(DAT, zm)
    for function in TAKING_LABELS:
        assert_array_equal(function(zm, na_values=code), function(ZM))


@pytest.mark.parametrize("classes", [range(10), [-1, 1], [3, 8], range(-2, 3), "+-", [7, 8, 9]])
def test_ordinary_classes_draw_no_warning(classes):
    assert len(read_training(DAT, np.resize(list(classes), 300)).labels.classes) == len(classes)


@pytest.mark.parametrize("pair", [("1", "1.0"), ("1", "01"), ("é", "e\u0301"), ("a", "\ufeffa")])
def test_two_spellings_of_a_label_are_refused(pair):
    with pytest.raises(ValueError, match="differ only in"):
        gm.gmmsslm(DAT, np.resize([*pair, "2"], 300))
    with pytest.raises(ValueError, match="differ only in"):
        gm.datasets.consensus_labels(pd.DataFrame([pair]))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("number", np.cumsum(np.resize([1, 5, 2], 300)) + 1000),
        ("X", np.random.default_rng(0).permutation(301)[1:]),
        ("patient_id", np.arange(300) // 3 * 7),
    ],
)
def test_identifiers_are_named(name, values):
    with pytest.warns(gm.DataWarning, match=f"'{name}' of dat looks like row numbers or an ID"):
        gm.cross_validate(DAT.assign(**{name: values}), ZM, CLUST, methods=["labelled"])


def test_no_warning_fires_on_the_bundled_and_shared_sets():
    names = ["haberman", "ionosphere", "sonar", "spect", "spectf", "wdbc"]
    sets = [gm.datasets.load_lung_nodules(), *map(gm.datasets.load_uci, names)]
    tables = [(x.dat, x.zm) for x in sets]
    if folder := os.getenv("GMMSSLM_DATA"):
        sets = [gm.datasets.load_gastro(), *map(gm.datasets.load_uci, ["pima", "transfusion"])]
        tables += [(x.dat, x.zm) for x in sets]
        for name in ("kepler", "vowels", "mammo", "music", "cifar10h", "pima", "heart", "thyroid"):
            table = pd.read_csv(Path(folder, "partial", f"{name}.csv"))
            dat = table.loc[:, :"label"].iloc[:, :-1].select_dtypes("number").dropna()
            tables.append((dat, table.label[dat.index]))
    with collecting() as notices:
        for dat, zm in tables:
            read_training(dat, zm)
    assert notices == []


def with_a_rare_value(n):
    dat, zm, clust = simulate(n)
    return dat.assign(rare=np.arange(n) == 0), zm, clust


def test_a_column_that_is_constant_in_one_fold_fails_that_fold_alone():
    dat, zm, clust = with_a_rare_value(400)
    with collecting():
        assert gm.gmmsslm(dat, zm, prior=1, density_weight="cv").density_path.failed.min() >= 1
    with pytest.warns(gm.ConvergenceWarning, match="1 of 5 folds.*training rows: Column 'rare'"):
        gm.cross_validate(dat, zm, clust, methods=["ign"], prior=1)


@pytest.mark.parametrize("n", [400, 30_000])
def test_a_resample_without_the_rare_value_is_counted_as_failed(n):
    fit = gm.gmmsslm(*with_a_rare_value(n)[:2], ncov=1, type="ign")
    with pytest.warns(gm.ConvergenceWarning, match="refits reached no maximum"):
        assert 2 <= gm.bootstrap_gmmsslm(fit, B=20).failed <= 14


def test_a_fold_that_loses_a_class_gets_only_that_row_wrong():
    zm, clust = ZM.copy(), CLUST.copy()
    zm.iloc[0] = clust.iloc[0] = 3
    result = gm.cross_validate(DAT, zm, clust, methods=["ign"], ncov=1, details=True)
    assert result.table.failed.tolist() == [0]
    assert result.answers.ign.iloc[0] != 3
    assert result.table.error.ign < 0.25


@pytest.mark.parametrize(
    ("dat", "zm", "message"),
    [
        (DAT, ["a"] * 5 + [None] * 295, r"only the class 'a' \(5 of 300 rows\)"),
        (simulate(300, 4)[0], ["a"] * 3 + ["b"] * 297, r"class 'a' has 3: prior=1 or ncov=1"),
        (DAT * [1, 3e103], ZM, "'y1'.*overflow: change the units"),
        (DAT * [1, 1e-170], ZM, "'y1'.*underflows"),
        (DAT.assign(y0=DAT.y0 + 1e5 * CLUST), ZM, "'y0' varies.*too far apart"),
        (np.random.default_rng(0).random((300, 200)), np.arange(300) % 30, "limited to 100,000"),
    ],
)
def test_a_refusal_gives_the_true_cause(dat, zm, message):
    with pytest.raises(ValueError, match=message):
        gm.gmmsslm(dat, zm, type="ign")


def test_a_bootstrap_of_a_hundred_million_rows_is_refused():
    fit = gm.gmmsslm(DAT, ZM, weights=np.full(300, 1e6))
    with pytest.raises(ValueError, match="300,000,000 rows"):
        gm.bootstrap_gmmsslm(fit, parametric=True)


@pytest.mark.parametrize("seed", range(1, 4))
def test_summary_does_not_interpret_a_slope_without_evidence(seed):
    report = gm.summary(gm.gmmsslm(DAT, CLUST.mask(np.random.default_rng(seed).random(300) < 0.4)))
    assert report.test.pvalue > 0.05
    assert "no evidence either way" in repr(report)
    assert not re.search("hard to classify|wrong sign", repr(report))


def test_threads_and_forked_workers_count_the_same_trouble():
    def count(n_jobs=1):
        return gm.cross_validate(DAT, ZM, CLUST, iter_max=1, n_jobs=n_jobs).unconverged.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, [1] * 4)) == [[0, 5, 5, 0, 0]] * 4
    with joblib.parallel_config(backend="multiprocessing"):
        assert count(2) == [0, 5, 5, 0, 0]


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"missing": 0.'])
def test_a_damaged_checkpoint_is_run_again(text, tmp_path):
    table = gm.simulate_grid([truth()], B=4, checkpoint=tmp_path)
    next(tmp_path.iterdir()).write_text(text)
    pd.testing.assert_frame_equal(gm.simulate_grid([truth()], B=4, checkpoint=tmp_path), table)


def test_a_legend_of_25_classes_leaves_room_for_the_data():
    mu = 4.0 * np.array(np.divmod(np.arange(25), 5))
    ax = gm.plot_fit({"pi": np.full(25, 0.04), "mu": mu, "sigma": np.eye(2)})
    ax.figure.canvas.draw()
    box, figure = ax.get_legend().get_window_extent(), ax.figure.bbox
    pyplot.close("all")
    assert figure.contains(*box.min) and figure.contains(*box.max)
    assert min(ax.get_position().size) > 0.5
