import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from coxbench.data.sources import downloads
from coxbench.data.sources import geo_records as geo_sources


@pytest.fixture
def closed_port():
    """An address on this machine at which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback server that also stands in for GEO, and an empty cache.

    It serves `files` by path, and breaks off halfway through those in `cut`. The first `busy` requests fail.
    """
    site = SimpleNamespace(files={}, cut=set(), busy=0, requests=[], cache=tmp_path / "cache")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append(self.path)
            body = site.files.get(self.path, b"<html>Not found</html>")
            self.send_response(503 if len(site.requests) <= site.busy else 200 if self.path in site.files else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if self.path in site.cut else body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        site.url = f"http://127.0.0.1:{http.server_port}"
        monkeypatch.setattr(geo_sources, "FILES", f"{site.url}/geo")
        monkeypatch.setattr(geo_sources, "QUERY", f"{site.url}/acc.cgi")
        monkeypatch.setenv("COXBENCH_DATA", str(site.cache))
        monkeypatch.setattr(downloads, "_FIRST_WAIT", 0)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("COXBENCH_OFFLINE", raising=False)
        yield site
        http.shutdown()
