import hashlib
import io
import socket
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from wording import mentions

import gmmsslm as gm
from gmmsslm.datasets import _downloads
from gmmsslm.datasets._downloads import Source, fetch
from gmmsslm.datasets._files import File
from gmmsslm.datasets._images import read_pictures


def test_a_download_names_the_package_retries_and_obeys_the_umask(tmp_path):
    agents = []

    class FailsOnce(BaseHTTPRequestHandler):
        def do_GET(self):
            agents.append(self.headers["User-Agent"])
            self.send_response(503 if len(agents) == 1 else 200)
            self.send_header("Content-Length", "4")
            self.end_headers()
            self.wfile.write(b"data")

    with HTTPServer(("127.0.0.1", 0), FailsOnce) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/file"
        fetch(Source("file", "", url, f"md5:{hashlib.md5(b'data').hexdigest()}"), tmp_path)
        server.shutdown()
    (tmp_path / "plain").touch()
    assert agents == [f"gmmsslm/{gm.__version__}"] * 2
    assert {x.stat().st_mode for x in tmp_path.iterdir()} == {(tmp_path / "plain").stat().st_mode}


def test_a_wrong_checksum_is_explained_and_leaves_nothing(file_server, tmp_path, monkeypatch):
    monkeypatch.setattr(_downloads, "_RETRIES", 0)
    file_server.files["/a.csv"] = b"changed"
    source = Source("a.csv", "", f"{file_server.url}/a.csv", hashlib.sha256(b"data").hexdigest())
    with pytest.raises(ValueError, match=mentions("a.csv", "checksum", "repeat")):
        fetch(source, tmp_path)
    assert not list(tmp_path.iterdir())
    file_server.files["/a.csv"] = b"data"
    fetch(source, tmp_path)
    assert (tmp_path / "a.csv").read_bytes() == b"data"


def test_a_silent_server_times_out(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(_downloads, "_RETRIES", 0)
    monkeypatch.setattr(_downloads, "_TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.csv"
        with pytest.raises(OSError, match=mentions("a.csv", "timed out", 0.05)):
            fetch(Source("a.csv", "", url, None), tmp_path)


def test_a_picture_is_turned_as_a_viewer_shows_it():
    pixels = np.zeros((32, 32), np.uint8)
    pixels[:, :16] = 255  # the left half, which a quarter turn clockwise takes to the top
    exif, content = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(content, "JPEG", exif=exif)
    assert_allclose(decoded(content.getvalue()), pixels.T, atol=2)


def decoded(content):
    found, _ = read_pictures([File(Path("a"), lambda: content)], lambda path: ["a"], "L")
    return found["a"][Path("a")].reshape(32, 32)


@pytest.mark.parametrize("clear", [[0], [1000], [0, 0, 0], [0, 0, 7], [1000, 2000, 3]])
def test_the_transparent_colour_of_a_16_bit_png_is_white(clear):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    pixels = np.full((32, 32, len(clear)), 100 * 257, ">u2")
    pixels[0] = clear
    chunks = [
        chunk(b"IHDR", struct.pack(">IIBB3x", 32, 32, 16, len(clear) - 1)),
        chunk(b"tRNS", pixels[0, 0].tobytes()),
        chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))),
        chunk(b"IEND", b""),
    ]
    assert decoded(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))[:2, 0].tolist() == [255, 100]
