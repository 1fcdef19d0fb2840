"""Each key of each kind of saved result is deleted or corrupted in turn."""

import json
from contextlib import contextmanager
from functools import cache

import pandas as pd
import pytest
from designs import two_classes
from wording import mentions

import gmmsslm as gm

pytestmark = pytest.mark.filterwarnings("ignore::gmmsslm.GmmsslmWarning")

X, Z, Y, VOTES = two_classes(n=80)
LATE = Y[Z.isna()][::2]
MAKERS = {
    "fit": lambda: gm.gmmsslm(X, Z, type="ign", late=LATE, density_weight="cv"),
    "votes": lambda: gm.gmmsslm(X, votes=VOTES),
    "average": lambda: gm.autofit(X, Z, late=LATE, candidates=["LDA", "QDA"], folds=2),
    "selection": lambda: gm.select(X, Z, type="ign", covariance=["EEE", "VVV"], features="forward"),
    "parameters": lambda: gm.lda(X, Z),
    "t_mixture": lambda: gm.t_mixture(X, Z, df=6),
}
DELETED = object()


@cache
def result_of(kind):
    return MAKERS[kind]()


def saved(kind, path):
    gm.write_fit(result_of(kind), path, data=True)
    return json.loads(path.read_text())


def places(value):
    """Yield each object with each of its keys, and each list with its first position."""
    if isinstance(value, dict):
        keys = list(value)
    else:
        keys = [0] if isinstance(value, list) and value else []
    for key in keys:
        yield value, key
        yield from places(value[key])


@contextmanager
def changed(container, key, value):
    before = container.copy()
    if value is DELETED:
        del container[key]
    else:
        container[key] = value
    yield
    container.clear()
    (container.update if isinstance(container, dict) else container.extend)(before)


@pytest.mark.parametrize("kind", MAKERS)
def test_any_change_is_refused_on_reading(kind, tmp_path):
    path = tmp_path / "fit.json"
    stored = saved(kind, path)
    for container, key in list(places(stored)):
        if key == "checksum":
            continue
        old = container[key]
        with changed(container, key, old * 1.001 + 1e-6 if type(old) is float else DELETED):
            path.write_text(json.dumps(stored))
        with pytest.raises(ValueError, match=mentions("fit.json")):
            gm.read_fit(path)


@pytest.mark.parametrize("kind", ["fit", "average", "selection"])
@pytest.mark.parametrize("value", [DELETED, "text", [[1]]], ids=["deleted", "text", "nested"])
def test_without_a_checksum_a_damaged_table_is_named_or_still_prints(kind, value, tmp_path):
    path = tmp_path / "fit.json"
    stored = saved(kind, path)
    del stored["checksum"]
    table_key = "density_path" if kind == "fit" else "table"
    refused = []
    for column in list(stored[table_key]):
        with changed(stored[table_key], column, value):
            path.write_text(json.dumps(stored))
        try:
            copy = gm.read_fit(path)
        except ValueError as error:
            assert repr(table_key) in str(error)
            refused.append(column)
        else:
            assert repr(copy) and repr(gm.summary(copy))
    assert ("brier" if kind == "fit" else "message") in refused


def test_a_file_may_be_reformatted_or_edited_on_purpose(tmp_path):
    path = tmp_path / "fit.json"
    stored = saved("parameters", path)
    path.write_text(json.dumps(stored, indent=2, sort_keys=True))
    pd.testing.assert_series_equal(gm.coef(gm.read_fit(path)), gm.coef(result_of("parameters")))

    stored["pi"] = [0.25, 0.75]
    path.write_text(json.dumps(stored))
    with pytest.raises(ValueError, match=mentions("'checksum'", "delete")):
        gm.read_fit(path)
    del stored["checksum"]
    path.write_text(json.dumps(stored))
    assert list(gm.read_fit(path).pi) == [0.25, 0.75]
