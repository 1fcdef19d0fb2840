"""UCI sets from a folder or OpenML, and through them the reader of delimited text."""

import gzip
import hashlib
import json
import urllib.parse
import urllib.request

import numpy as np
import pandas as pd
import pooch
import pytest
from wording import mentions

from gmmsslm import DataWarning
from gmmsslm.datasets import load_uci

ROWS = [[i + 0.5, i % 7, 2 * i, i % 2] for i in range(748)]
CLEAN = "recency,frequency,time,class\n" + "".join(",".join(map(str, r)) + "\n" for r in ROWS)


def load(folder, content):
    (folder / "transfusion.csv").write_bytes(content.encode() if type(content) is str else content)
    return load_uci("transfusion", folder)


SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "capitals": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , "),
    "floats": CLEAN.replace(",1\n", ",1.0\n"),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "title": ("Données, by time\n\n" + CLEAN).encode("cp1252"),
    "row numbers": "".join(f'"{i or ""}",{line}\n' for i, line in enumerate(CLEAN.split())),
    "reversed": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.split()),
}


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(tmp_path, form):
    data = load(tmp_path, SAVED[form])
    assert np.column_stack([data.dat, data.clust]).tolist() == ROWS
    assert data.dat.index.equals(pd.RangeIndex(748))


# For each fault: the file's content, and what the message must name. A number is a line or a count.
FAULTY = {
    "absent column": (CLEAN.replace("time", "months"), ["'time'", "header"]),
    "repeated column": (CLEAN.replace("class", "class,Time"), [2, "'time'"]),
    "decimal comma": (CLEAN.replace(",", ";").replace(".", ",", 1), [2, "'recency'", "'0,5'"]),
    "empty cell": ("Title\n\n" + CLEAN.replace("\n1.5,", "\n,"), [5, "'recency'", "''"]),
    "unknown class": (CLEAN.replace("\n1.5,1,2,1", "\n1.5,1,2,yes"), [3, "'class'", "'yes'"]),
    "truncated": (CLEAN[:-3], [749, "'class'", "''"]),
    "extra field": (CLEAN.replace("\n1.5,", "\n1,5,"), ["line 3", "fields"]),
    "wrong encoding": (CLEAN.encode("utf-16"), ["UTF-8"]),
    "only a header": (CLEAN.split()[0], ["header", "rows"]),
    "empty file": ("", ["'recency'"]),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_faults_are_named(tmp_path, fault):
    content, names = FAULTY[fault]
    with pytest.raises(ValueError, match=mentions("transfusion.csv", *names)):
        load(tmp_path, content)


def test_lost_rows_are_reported(tmp_path):
    with pytest.warns(DataWarning, match=mentions("transfusion", 99, 748)):
        load(tmp_path, "\n".join(CLEAN.split()[:100]))


def test_wrong_name_or_place(tmp_path):
    with pytest.raises(ValueError, match=mentions("'iris'", "haberman")):
        load_uci("iris")
    with pytest.raises(FileNotFoundError, match=mentions("pima.csv", "download=True")):
        load_uci("pima", tmp_path)
    with pytest.raises(FileNotFoundError, match=mentions("wdbc.csv", "bundled")):
        load_uci("wdbc", tmp_path)
    (tmp_path / "pima.csv").touch()
    with pytest.raises(ValueError, match=mentions("pima.csv", "folder")):
        load_uci("pima", tmp_path / "pima.csv")


def test_default_folder_is_the_variable_and_then_the_cache(tmp_path, monkeypatch):
    (tmp_path / "uci").mkdir()
    load(tmp_path / "uci", CLEAN)
    monkeypatch.setattr(pooch, "os_cache", lambda project: tmp_path / project)
    monkeypatch.setenv("GMMSSLM_DATA", str(tmp_path))
    assert load_uci("transfusion").dat["time"].iloc[-1] == 1494
    monkeypatch.delenv("GMMSSLM_DATA")
    with pytest.raises(FileNotFoundError, match=mentions(tmp_path / "gmmsslm" / "uci")):
        load_uci("transfusion")


@pytest.fixture
def openml(file_server, monkeypatch):
    """Publishes a table as OpenML would, and sends scikit-learn's requests there."""

    def reroute(request, *arguments, **options):
        path = urllib.parse.urlsplit(request.full_url).path
        response = urllib.request.urlopen(file_server.url + path)
        response.headers["Content-Encoding"] = "gzip"
        return response

    def publish(data_id, features, classes, rows):
        lines = ["@relation set", *(f"@attribute {name} numeric" for name in features)]
        lines += [f"@attribute Class {{{','.join(classes)}}}", "@data"]
        arff = "\n".join(lines + [",".join(map(str, row)) for row in rows])
        description = {"id": data_id, "name": "set", "version": "1", "status": "active"}
        description |= {"format": "ARFF", "file_id": 1, "md5_checksum": md5(arff)}
        description |= {"url": f"{file_server.url}/data/v1/download/1", "description": ""}
        columns = [
            {"index": i, "name": name, "is_ignore": "false", "is_row_identifier": "false"}
            | {"data_type": "nominal" if name == "Class" else "numeric"}
            | {"is_target": str(name == "Class").lower(), "number_of_missing_values": "0"}
            for i, name in enumerate([*features, "Class"])
        ]
        api = "/api/v1/json/data"
        pages = {
            f"{api}/{data_id}": json.dumps({"data_set_description": description}),
            f"{api}/features/{data_id}": json.dumps({"data_features": {"feature": columns}}),
            f"{api}/qualities/{data_id}": json.dumps({"data_qualities": {"quality": []}}),
            "/data/v1/download/1": arff,
        }
        file_server.files = {path: gzip.compress(text.encode()) for path, text in pages.items()}

    monkeypatch.setattr("sklearn.datasets._openml.urlopen", reroute)
    return publish


def md5(text):
    return hashlib.md5(text.encode()).hexdigest()


def test_transfusion_is_downloaded_once(tmp_path, openml, file_server):
    rows = [[r, f, 250 * f, t, c + 1] for r, f, t, c in ROWS]
    openml(1464, ["V1", "V2", "V3", "V4"], ["1", "2"], rows)
    data = load_uci("transfusion", tmp_path / "new", download=True)
    assert np.column_stack([data.dat, data.clust]).tolist() == ROWS
    file_server.requests.clear()
    assert load_uci("transfusion", tmp_path / "new", download=True).dat.equals(data.dat)
    assert file_server.requests == []


def test_pima_download_gets_our_names(tmp_path, openml):
    features = ["preg", "plas", "pres", "skin", "insu", "mass", "pedi", "age"]
    classes = ["tested_negative", "tested_positive"]
    openml(37, features, classes, [[*range(i, i + 8), classes[i % 2]] for i in range(768)])
    data = load_uci("pima", tmp_path, download=True)
    assert data.dat.loc[10, ["glucose", "insulin", "age"]].to_list() == [11, 14, 17]
    assert data.clust[:2].to_list() == ["neg", "pos"]


def test_decimal_commas_beside_semicolons_are_read(tmp_path):
    european = load(tmp_path, CLEAN.replace(",", ";").replace(".", ","))
    pd.testing.assert_frame_equal(european.dat, load(tmp_path, CLEAN).dat)
