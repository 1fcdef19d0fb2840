"""Outside data, small images, and a file server on the loopback address."""

import io
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """Prepared images go to a cache of the run's own, not to the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def outside():
    """Gives the path of a file in GMMSSLM_DATA, or skips the test."""

    def find(name):
        root = os.environ.get("GMMSSLM_DATA")
        if not root or not Path(root, name).exists():
            pytest.skip(f"needs {name} in the folder that GMMSSLM_DATA names")
        return Path(root, name)

    return find


@pytest.fixture(scope="session")
def encode():
    """Gives the bytes of an image file with an array's pixels."""

    def to_bytes(pixels, format="PNG"):
        buffer = io.BytesIO()
        Image.fromarray(np.asarray(pixels)).save(buffer, format)
        return buffer.getvalue()

    return to_bytes


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        content = self.server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(
            content[: len(content) // 2] if self.path in self.server.cut_short else content
        )

    def log_message(self, *arguments):
        pass


@pytest.fixture
def file_server(monkeypatch):
    """Serves `files` at `url`, breaks off those in `cut_short`, and records `requests`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.cut_short, server.requests = {}, set(), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def quick_calibration(monkeypatch):
    """Two draws and a step to each side run all the code of a calibrated profile."""
    monkeypatch.setattr("gmmsslm._inference.calibration._MOST_DRAWS", 2)
    monkeypatch.setattr("gmmsslm._fitting.profile._MOST_STEPS", 1)
