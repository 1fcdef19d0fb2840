"""Input as people have it gives the same result as clean input, or a message with the cause."""

import io

import numpy as np
import pandas as pd
import pytest
from designs import assert_same_model, simulate, truth
from numpy.testing import assert_allclose, assert_array_equal
from wording import mentions

import gmmsslm as gm

DAT, ZM, CLUST = simulate()
TEXT = ZM.map({1: "a", 2: "b"})


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(DAT, ZM)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (TEXT, ["a", "b"]),
        (TEXT.astype("string"), ["a", "b"]),
        (TEXT.tolist(), ["a", "b"]),
        (TEXT.fillna(""), ["a", "b"]),
        (TEXT.fillna("  ").to_numpy(dtype=str), ["a", "b"]),
        (TEXT.fillna("").astype("category"), ["a", "b"]),
        (TEXT.to_frame(), ["a", "b"]),
        (pd.Categorical(ZM.map({1: "low", 2: "high"}), ["low", "high"]), ["low", "high"]),
        (ZM.map({1: False, 2: True}), [False, True]),
        (ZM.map({1: False, 2: True}).astype("boolean"), [False, True]),
        (ZM.astype("Int64"), [1, 2]),
        (ZM.astype("Float32"), [1, 2]),
        (ZM - 1, [0, 1]),
        (ZM * 2 - 3, [-1, 1]),
        (ZM / 4, [0.25, 0.5]),
        ([None if np.isnan(x) else int(x) for x in ZM], [1, 2]),
        ([pd.NA if np.isnan(x) else x for x in ZM], [1, 2]),
        (np.ma.masked_array(CLUST, ZM.isna()), [1, 2]),
        (ZM.to_numpy()[:, None], [1, 2]),
        (ZM.sample(frac=1, random_state=0), [1, 2]),
    ],
)
def test_every_coding_of_labels_gives_one_fit(labels, classes, base_fit):
    fit = gm.gmmsslm(DAT, labels)
    assert_same_model(fit, base_fit, 1e-12)
    assert [(x, type(x)) for x in fit.classes.tolist()] == [(x, type(x)) for x in classes]
    assert gm.predict(fit).tolist() == [classes[k - 1] for k in gm.predict(base_fit)]
    assert gm.loglk_full(DAT, labels, paralist=fit) == pytest.approx(base_fit.loglik)
    assert_same_model(gm.gmmsslm(DAT, labels, paralist=truth()), base_fit)


@pytest.mark.parametrize("labels", [ZM - 1, TEXT, pd.Series(pd.Categorical(ZM, [2, 1]))])
def test_the_parts_of_an_array_fit_keep_its_classes(labels, base_fit):
    rows = DAT.to_numpy()
    fit = gm.gmmsslm(rows, labels)
    assert_array_equal(
        gm.bayesclassifier(rows, 2, 2, fit.pi, fit.mu, fit.sigma), gm.predict(fit, rows)
    )
    assert gm.loglk_full(rows, labels, **gm.paraextract(fit)) == pytest.approx(base_fit.loglik)


def test_named_parts_in_another_order_are_aligned(base_fit):
    pi, mu = CLUST.value_counts(normalize=True), DAT.groupby(CLUST).mean().T
    assert list(pi.index) != list(mu.columns)
    expected = gm.loglk_full(DAT, ZM, pi[[1, 2]].values, mu.values, DAT.cov().values, [1, -2])
    xi = pd.Series({"xi1": -2, "xi0": 1})
    assert gm.loglk_full(DAT, ZM, pi, mu, DAT.cov().iloc[::-1, ::-1], xi) == expected
    with pytest.raises(ValueError, match=mentions("mu", "pi", "order")):
        gm.loglk_ig(DAT, ZM, pi, mu, base_fit.sigma)
    weights = CLUST.sample(frac=1, random_state=0)
    assert_same_model(
        gm.gmmsslm(DAT.to_numpy(), ZM, weights=weights), gm.gmmsslm(DAT, ZM, weights=CLUST)
    )


def test_a_feature_that_is_constant_within_a_class_is_named():
    dat = DAT.assign(dose=(CLUST - 1) * DAT.y0**2)
    with pytest.raises(gm.FitError, match=mentions("'dose'", "constant", 1)):
        gm.gmmsslm(dat, ZM, type="ign")
    with pytest.warns(gm.ConvergenceWarning, match=mentions("'dose'", "constant")):
        gm.gmmsslm(dat, ZM, ncov=1, iter_max=1)


def test_cross_validate_checks_its_input_as_a_fit_does():
    options = {"methods": ["ign"], "folds": 2}
    with pytest.raises(gm.FitError, match=mentions("'unit'", "constant")):
        gm.cross_validate(DAT.assign(unit=1), ZM, CLUST, **options)
    with pytest.warns(gm.DataWarning, match=mentions("'X'", "index_col=0")):
        gm.cross_validate(DAT.assign(X=range(200)), ZM, CLUST, **options)
    with pytest.warns(gm.DataWarning, match=mentions("100%", "zm", "clust")):
        gm.cross_validate(DAT, ZM, 3 - CLUST, **options)
    shuffled = gm.cross_validate(
        DAT.to_numpy(), ZM, CLUST.sample(frac=1, random_state=0), **options
    )
    pd.testing.assert_frame_equal(shuffled, gm.cross_validate(DAT, ZM, CLUST, **options))


@pytest.mark.parametrize("estimator", [gm.lda, gm.nmc, gm.t_mixture])
def test_every_estimator_predicts_its_unlabelled_rows(estimator):
    fit = estimator(DAT, TEXT)
    pd.testing.assert_series_equal(gm.predict(fit), gm.predict(fit, DAT)[ZM.isna()])


def test_labels_and_weights_by_column_name(base_fit):
    table = DAT.assign(label=TEXT, count=1)
    fit = gm.gmmsslm(table, " Label", weights="count")
    assert_same_model(fit, base_fit, 1e-12)
    table["label"] = CLUST.map({1: "a", 2: "b"})
    assert gm.erate(table, paralist=fit, clust="label") == gm.erate(
        DAT, paralist=base_fit, clust=CLUST
    )
    by_parts = gm.bayesclassifier(table, pi=fit.pi, mu=fit.mu, sigma=fit.sigma)
    pd.testing.assert_series_equal(by_parts, gm.predict(fit, DAT))


@pytest.mark.parametrize("code", [-1, -999, "NA", "?", "n/a", "nan", "None", "-1"])
def test_a_code_for_missing_is_never_silent(code):
    labels = (TEXT if isinstance(code, str) else ZM).fillna(code)
    with pytest.warns(gm.DataWarning, match=mentions("na_values")) as caught:
        assert gm.gmmsslm(DAT, labels, type="ign").g == 3
    assert repr(code) in str(caught[0].message)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("variant", ["A", " a", "a\xa0"])
def test_labels_that_differ_in_spelling_are_never_silent(variant):
    labels = TEXT.mask((TEXT == "a") & (DAT.y1 > 0), variant)
    with pytest.raises(ValueError, match=mentions("'a'", "Categorical")) as caught:
        gm.gmmsslm(DAT, labels)
    assert repr(variant) in str(caught.value)
    with pytest.warns(gm.DataWarning, match=mentions(repr(variant), "'a'")):
        assert gm.gmmsslm(DAT, labels.astype("category"), type="ign").g == 3


def test_an_unused_category_is_named(base_fit):
    with pytest.warns(gm.DataWarning, match=mentions("'c'", "categor*")):
        assert_same_model(gm.gmmsslm(DAT, pd.Categorical(TEXT, ["a", "c", "b"])), base_fit)


WHOLE = (DAT * 1000).round()


@pytest.mark.parametrize(
    "dat",
    [
        WHOLE + 1e8,
        WHOLE / 1000 + 1e8,
        WHOLE * 1e6,
        WHOLE * [1e-9, 1e6],
        *(WHOLE.astype(dtype) for dtype in ("float32", "int16", "Int64", "Float64", object)),
        WHOLE[["y1", "y0"]],
        WHOLE.sample(frac=1, random_state=0),
    ],
)
@pytest.mark.parametrize("prior", [None, 2])
def test_units_dtypes_and_order_change_nothing(dat, prior):
    clean, fit = gm.gmmsslm(WHOLE, ZM, prior=prior), gm.gmmsslm(dat, ZM, prior=prior)
    assert_allclose(fit.xi, clean.xi, atol=1e-5)
    tau = gm.predict(fit, dat, "prob").loc[WHOLE.index]
    assert_allclose(tau, gm.predict(clean, WHOLE, "prob"), atol=1e-6)
    assert_array_equal(gm.predict(fit).sort_index(), gm.predict(clean))


def one_value(value):
    return DAT.assign(y1=DAT.y1.astype(type(value)).mask(DAT.index == 10, value))


@pytest.mark.parametrize(
    ("dat", "error", "names"),
    [
        (DAT.assign(site="north"), ValueError, ["'site'", "'north'"]),
        (DAT.assign(dose="1,5"), ValueError, ["'dose'", "'1,5'", "decimal"]),
        (DAT.assign(grade=pd.Categorical(["a"] * 200)), gm.FitError, ["'grade'", "constant"]),
        (DAT.assign(name=pd.Categorical(range(200))), ValueError, ["'name'", 200]),
        (DAT.assign(day=pd.Timestamp(0)), ValueError, ["'day'", "numeric"]),
        (DAT.assign(z=1j), ValueError, ["'z'", "numeric"]),
        (DAT.assign(unit=0.1), gm.FitError, ["'unit'", "constant"]),
        (DAT.assign(zero=0), gm.FitError, ["'zero'", "constant"]),
        (DAT.assign(copy=DAT.y0), gm.FitError, ["'copy'", "'y0'"]),
        (DAT.assign(sum=DAT.y0 + DAT.y1).astype("float32"), gm.FitError, ["'sum'", "'y0'", "'y1'"]),
        (DAT[["y0", "y1", "y0"]], ValueError, ["'y0'", "renam*"]),
        (one_value(np.inf), ValueError, ["'y1'", "infinite"]),
        (DAT.mask(DAT.y0 > 3), ValueError, ["dropna(how='all')"]),
        (DAT.assign(spare=np.nan), ValueError, ["'spare'", "dropna(axis=1, how='all')"]),
        (DAT[[]], ValueError, ["dat", 0, "column*"]),
        (np.zeros((200, 3072)), ValueError, [3072, "datasets.pca"]),
        (np.random.default_rng(0).normal(size=(200, 200)), gm.FitError, [200, "shrinkage"]),
        ("table.csv", ValueError, ["dat", "DataFrame", "str"]),
    ],
)
def test_bad_features_are_named(dat, error, names):
    with pytest.raises(error, match=mentions(*names)):
        gm.gmmsslm(dat, ZM)


def test_row_numbers_from_a_file_draw_a_warning():
    saved = pd.read_csv(io.StringIO(DAT.to_csv()))
    numbered = DAT.assign(X=np.random.default_rng(0).permutation(200) + 1)
    for dat, name in [(saved, "Unnamed: 0"), (numbered, "X")]:
        with pytest.warns(gm.DataWarning, match=mentions(repr(name), "index_col=0")):
            gm.gmmsslm(dat, ZM.to_numpy())


def test_newdata_is_matched_by_name(base_fit):
    expected = gm.predict(base_fit, DAT, "prob")
    for newdata in (DAT[["y1", "y0"]], DAT.assign(note="x"), DAT.rename(columns={"y0": "Y0 "})):
        pd.testing.assert_frame_equal(gm.predict(base_fit, newdata, "prob"), expected)
    for one in (DAT.iloc[[3]], DAT.iloc[3][::-1]):
        pd.testing.assert_frame_equal(gm.predict(base_fit, one, "prob"), expected.iloc[[3]])
    assert_allclose(gm.predict(base_fit, DAT.iloc[3].tolist(), "prob"), expected.iloc[[3]])
    for type, shape in [("class", (0,)), ("prob", (0, 2)), ("entropy", (0,))]:
        assert gm.predict(base_fit, DAT.iloc[:0], type).shape == shape
    with pytest.raises(ValueError, match=mentions("newdata", "'y1'")):
        gm.predict(base_fit, DAT[["y0"]])


def test_a_named_start_is_matched_by_name(base_fit):
    start = gm.gmmsslm(DAT[["y1", "y0"]], ZM)
    fit = gm.gmmsslm(DAT, ZM, paralist=start)
    assert fit.iteration <= 2
    assert_same_model(fit, base_fit)


@pytest.mark.parametrize(
    ("zm", "options", "error", "names"),
    [
        (ZM[:-1].to_numpy(), {}, ValueError, ["zm", 199, 200]),
        (ZM.reset_index(drop=True), {}, ValueError, ["index", "zm.to_numpy()"]),
        (CLUST, {}, gm.FitError, ["zm", "type='com'"]),
        (ZM * np.nan, {}, gm.FitError, ["zm", "pi", "mu", "sigma"]),
        (ZM * np.nan, {"paralist": truth()}, gm.FitError, ["zm", "xi", "type='ign'"]),
        (ZM.where(ZM == 1), {}, gm.FitError, [1, "classes=[1, 'other']"]),
        (ZM, {"type": "com"}, ValueError, ["zm", "type='full'", "'ign'"]),
        (ZM, {"type": "ig"}, ValueError, ["type", "'ig'"]),
        (ZM, {"ncov": 3}, ValueError, ["ncov", 3]),
        (ZM, {"ncov": 1, "paralist": truth()}, ValueError, ["sigma", "ncov=1", "ncov=2"]),
        (ZM, {"starts": 0}, ValueError, ["starts", 0]),
        (
            ZM,
            {"starts": 4, "paralist": truth()},
            ValueError,
            ["starts", ("parameters", "paralist")],
        ),
        (ZM, {"prior": -1}, ValueError, ["prior", -1]),
        (ZM, {"density_weight": 0}, ValueError, ["density_weight"]),
        (ZM, {"weights": -np.ones(200)}, ValueError, ["weights", "negative"]),
        (ZM, {"weights": ZM != 2}, gm.FitError, [2, "label*"]),
        (ZM, {"pi": [0.5, 0.5]}, ValueError, ["mu", "sigma", "paralist"]),
        (np.arange(200), {}, ValueError, ["zm", 200, "ID"]),
        ("label", {}, ValueError, ["dat", "'label'"]),
    ],
)
def test_fits_that_cannot_be_had_say_why(zm, options, error, names):
    with pytest.raises(error, match=mentions(*names)):
        gm.gmmsslm(DAT, zm, **options)


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ({"pi": [0.5, 0.3, 0.3]}, ["pi", "1.1"]),
        ({"mu": np.zeros((3, 2))}, ["mu", "transpos*"]),
        ({"sigma": [[1, 2], [2, 1]]}, ["sigma", "positive definite"]),
        ({"sigma": [[1, 0.5], [0, 1]]}, ["sigma", "symmetric"]),
        ({"sigma": np.array([np.eye(2)] * 3)}, ["sigma", "shape", "np.dstack"]),
        ({"sigma": np.dstack([np.eye(2), np.eye(2), -np.eye(2)])}, ["sigma[:, :, 2]"]),
        ({"xi": [1, 2, 3]}, ["xi", "length", 2]),
        ({"xi": None}, ["xi", "required"]),
    ],
)
def test_bad_parameters_are_named(change, names):
    with pytest.raises(ValueError, match=mentions(*names)):
        gm.loglk_full(DAT, ZM, **truth(g=3) | change)


@pytest.mark.parametrize("labels", [ZM - 1, ZM + 1, ZM.fillna(-1), TEXT])
def test_labels_outside_the_classes_never_drop_out(labels):
    with pytest.raises(ValueError, match=mentions("zm", "1, 2", "na_values")):
        gm.loglk_ig(DAT, labels, paralist=truth())


def test_stated_sizes_are_checked(base_fit):
    with pytest.raises(ValueError, match=mentions("p", 3, 2)):
        gm.get_entropy(DAT, 200, 3, 2, paralist=base_fit)
    with pytest.raises(ValueError, match=mentions("paralist=")):
        gm.bayesclassifier(DAT, base_fit)


def test_caller_and_fit_share_no_memory(base_fit):
    dat, zm = np.asfortranarray(DAT).copy(order="F"), ZM.to_numpy().copy()
    fit = gm.gmmsslm(dat, zm)
    assert_array_equal(dat, DAT)
    assert_array_equal(zm, ZM)
    dat[:], fit.mu[:], fit.obs[:] = 0, 0, 0
    assert_array_equal(gm.predict(fit), gm.predict(base_fit))


@pytest.mark.parametrize("function", [gm.lda, gm.nmc, gm.initialvalue])
def test_methods_without_a_model_of_missing_values_or_factors_refuse_them(function):
    with pytest.raises(ValueError, match=mentions("'y1'", "missing", 10)):
        function(one_value(np.nan).astype("Float64"), ZM)
    with pytest.raises(ValueError, match=mentions("'grade'", "factor")):
        function(DAT.assign(grade=pd.cut(DAT.y0, 3)), ZM)
