"""Codes for a missing value, IDs and spellings are named, and ordinary input is left alone."""

import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from designs import assert_same_model, simulate
from numpy.testing import assert_array_equal
from wording import mentions

import gmmsslm as gm
from gmmsslm._inputs.tables import read_training

DAT, ZM, CLUST = simulate(300)


@pytest.fixture(scope="module")
def base_fit():
    return gm.gmmsslm(DAT, ZM)


@pytest.mark.parametrize("convert", [polars.from_pandas, pyarrow.table])
def test_other_libraries_tables_are_read_as_pandas(convert, base_fit):
    table = DAT.assign(z=ZM).reset_index(drop=True)
    for fit in (gm.gmmsslm(convert(table), "z"), gm.gmmsslm(DAT, convert(table)["z"])):
        assert_same_model(fit, base_fit)
        assert_array_equal(gm.predict(fit, convert(table[["y1", "y0"]])), gm.predict(base_fit, DAT))


@pytest.mark.parametrize("codes", [[-999] * 4, [9999], [98, 99] * 2, [-1] * 3, [-99.9], [1e30] * 2])
def test_codes_among_measurements_are_named(codes):
    dat = DAT + 12
    dat.iloc[: len(codes), 1] = codes
    with pytest.warns(gm.DataWarning, match=mentions("'y1'", f"{codes[0]:.10g}")):
        read_training(dat, ZM)


CODES = [98, 99, -8, 9, 888, ".a", "Refused", "Don't know", "N.A.", "99"]


@pytest.mark.parametrize("code", CODES)
def test_codes_among_labels_are_named_and_can_be_declared(code, base_fit):
    zm = ZM.astype(object).where(ZM.notna(), code)
    with pytest.warns(gm.DataWarning, match=mentions(f"na_values=[{code!r}]")):
        gm.initialvalue(DAT, zm)
    taking_labels = [
        lambda zm, **x: gm.coef(gm.gmmsslm(DAT, zm, **x)),
        lambda zm, **x: gm.initialvalue(DAT, zm, **x).mu,
        lambda zm, **x: gm.lda(DAT, zm, **x).mu,
        lambda zm, **x: gm.loglk_full(DAT, zm, paralist=base_fit, **x),
        lambda zm, **x: gm.cross_validate(DAT, zm, CLUST, methods=["ign"], **x),
        lambda zm, **x: gm.missingness_table(DAT, parlist=base_fit, zm=zm, **x),
        lambda zm, **x: gm.datasets.consensus_labels(pd.DataFrame({0: zm, 1: CLUST}), **x).zm,
    ]
    for function in taking_labels:
        assert_array_equal(function(zm, na_values=code), function(ZM))


@pytest.mark.parametrize("classes", [range(10), [-1, 1], [3, 8], range(-2, 3), "+-", [7, 8, 9]])
def test_ordinary_classes_draw_no_warning(classes):
    assert len(read_training(DAT, np.resize(list(classes), 300)).labels.classes) == len(classes)


@pytest.mark.parametrize("pair", [("1", "1.0"), ("1", "01"), ("é", "e\u0301"), ("a", "\ufeffa")])
def test_two_spellings_of_a_label_are_refused(pair):
    with pytest.raises(ValueError, match=mentions(*map(repr, pair), "Categorical")):
        gm.gmmsslm(DAT, np.resize([*pair, "2"], 300))
    with pytest.raises(ValueError, match=mentions(*map(repr, pair), "Categorical")):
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
    with pytest.warns(gm.DataWarning, match=mentions(repr(name), "index_col=0")):
        gm.cross_validate(DAT.assign(**{name: values}), ZM, CLUST, methods=["labelled"])
