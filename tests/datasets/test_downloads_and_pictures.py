import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from PIL import Image

import gmmsslm as gm
from gmmsslm.datasets._files import File, fetch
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
        fetch(url, f"md5:{hashlib.md5(b'data').hexdigest()}", tmp_path / "file")
        server.shutdown()
    (tmp_path / "plain").touch()
    assert agents == [f"gmmsslm/{gm.__version__}"] * 2
    assert {x.stat().st_mode for x in tmp_path.iterdir()} == {(tmp_path / "plain").stat().st_mode}


def test_a_picture_is_turned_as_a_viewer_shows_it():
    pixels = np.zeros((32, 32), np.uint8)
    pixels[:, :16] = 255  # the left half, which a quarter turn clockwise takes to the top
    exif, content = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(content, "JPEG", exif=exif)
    found = read_pictures([File(Path("a.jpg"), content.getvalue)], lambda path: ["a"], "L")
    assert_allclose(found["a"][Path("a.jpg")].reshape(32, 32), pixels.T, atol=2)
