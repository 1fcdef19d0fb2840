"""R's gastro_data."""

import hashlib

import numpy as np
import pandas as pd
import pytest
import rdata
from wording import mentions

from gmmsslm.datasets import _gastro, load_gastro


@pytest.fixture
def small_table():
    if not hasattr(rdata, "write_rda"):
        pytest.skip("writing R files needs rdata 1.0")
    table = pd.DataFrame({f"feature {k}": [k, 0.5, 1.0] for k in (294, 441, 472, 486)})
    table["class_agreement"] = [2, np.nan, 1]
    # rdata cannot write the Arrow text that pandas prefers where pyarrow is installed.
    table["ground truth"] = pd.array(["no-resection", "resection", "resection"], "string[python]")
    return table


def test_real_file_equals_rs_export(outside):
    export = pd.read_csv(outside("gastro/gastro_data.csv"))
    data = load_gastro(outside("gastro/gastro_data.rda").parent)
    np.testing.assert_allclose(data.dat, export.iloc[:, :4], rtol=1e-12)
    assert data.clust.to_list() == export["ground truth"].to_list()
    assert data.zm.notna().to_list() == (export["missinglabel_indicator"] == 1).to_list()
    assert data.zm.value_counts().to_dict() == {"resection": 31, "no-resection": 4}
    assert (data.zm == data.clust).sum() == 35


def test_download(tmp_path, small_table, file_server, monkeypatch):
    rdata.write_rda(tmp_path / "source.rda", {"gastro_data": small_table})
    content = file_server.files["/gastro"] = (tmp_path / "source.rda").read_bytes()
    source = _gastro._SOURCE._replace(url=file_server.url + "/gastro")
    monkeypatch.setattr(_gastro, "_SOURCE", source)
    with pytest.raises(ValueError, match=mentions("gastro_data.rda", "checksum")):
        load_gastro(tmp_path / "new", download=True)
    assert list((tmp_path / "new").iterdir()) == []
    checksum = hashlib.sha256(content).hexdigest()
    monkeypatch.setattr(_gastro, "_SOURCE", source._replace(checksum=checksum))
    data = load_gastro(tmp_path / "new", download=True)
    assert data.zm.fillna("gap").to_list() == ["no-resection", "gap", "resection"]
    assert data.dat.iloc[0].to_list() == [294, 441, 472, 486]


def test_wrong_columns_are_named(tmp_path, small_table):
    for table, names in [
        (small_table.drop(columns="feature 441"), ["'feature 441'"]),
        (small_table.assign(class_agreement=3.0), ["3.0", "'class_agreement'"]),
    ]:
        rdata.write_rda(tmp_path / "gastro_data.rda", {"gastro_data": table})
        with pytest.raises(ValueError, match=mentions(*names)):
            load_gastro(tmp_path)


@pytest.mark.filterwarnings("ignore:Unknown file type", "ignore:Wrong extension")
def test_a_saved_web_page_is_named(tmp_path):
    (tmp_path / "gastro_data.rda").write_text("<!DOCTYPE html>")
    with pytest.raises(ValueError, match=mentions("gastro_data.rda", "download=True")):
        load_gastro(tmp_path)
