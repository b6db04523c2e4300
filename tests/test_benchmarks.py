import gzip
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from mrclib.data import benchmarks
from mrclib.data.benchmarks import BENCHMARKS, File, locate
from mrclib.errors import BadInput, Unavailable

BODY = b"hello\n"
BLOB = "ce013625030ba8dba906f756967f9e9ca394464a"  # what `git hash-object` prints for BODY


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """A local stand-in for GitHub, which serves the benchmark `toy`."""
    state = SimpleNamespace(status=200, body=BODY, headers={}, paths=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.paths.append(self.path)
            self.send_response(state.status)
            for name, value in {"Content-Length": len(state.body), **state.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(state.body)

        def log_message(self, *args):
            pass

    files = {"dev": File("题/dev.json", BLOB)}
    toy = replace(BENCHMARKS["drcd"], repository="a/b", commit="c0", files=files)
    monkeypatch.setitem(BENCHMARKS, "toy", toy)
    monkeypatch.setenv("MRC_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("MRC_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(benchmarks, "BASE_URL", f"http://127.0.0.1:{http.server_port}")
        yield state
        http.shutdown()


def test_a_file_is_downloaded_once_from_the_pinned_address(server, tmp_path):
    assert locate("toy", "dev") == locate("toy", "dev") == tmp_path / "data/toy/dev.json"
    assert [path.read_bytes() for path in (tmp_path / "data/toy").iterdir()] == [BODY]
    assert server.paths == ["/a/b/c0/%E9%A2%98/dev.json"]


def test_the_cache_is_used_without_mrc_data(monkeypatch, tmp_path):
    monkeypatch.delenv("MRC_DATA")
    assert locate("toy", "dev") == tmp_path / "cache/data/toy/dev.json"


def test_a_compressed_response(server):
    server.body, server.headers = gzip.compress(BODY), {"Content-Encoding": "gzip"}
    assert locate("toy", "dev").read_bytes() == BODY


@pytest.mark.parametrize("place", ["data/toy/dev.json", "data/dev.json", "cache/data/toy/dev.json"])
def test_a_file_that_is_there_is_taken_unchecked(server, tmp_path, place):
    path = tmp_path / place
    path.parent.mkdir(parents=True)
    path.write_bytes(b"other bytes")
    assert locate("toy", "dev") == path
    assert server.paths == []


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"body": b"<html>Sign in</html>"}, "blob id"),
        ({"body": BODY[:3], "headers": {"Content-Length": len(BODY)}}, "could not be downloaded"),
        ({"status": 404}, "404"),
    ],
)
def test_a_bad_download_leaves_nothing(server, tmp_path, fault, message):
    vars(server).update(fault)
    with pytest.raises(Unavailable, match=message):
        locate("toy", "dev")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize("listens", [False, True], ids=["refused", "silent"])
def test_offline_the_message_says_what_to_put_where(monkeypatch, tmp_path, listens):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listens:
            dead.listen()
        address = f"http://127.0.0.1:{dead.getsockname()[1]}"
        monkeypatch.setattr(benchmarks, "BASE_URL", address)
        monkeypatch.setattr(benchmarks, "TIMEOUT", (0.1, 0.1))
        with pytest.raises(Unavailable) as caught:
            locate("toy", "dev")
    assert f"{address}/a/b/c0/" in str(caught.value)
    assert str(tmp_path / "data/toy/dev.json") in str(caught.value)


@pytest.mark.parametrize(
    ("name", "part", "choices"), [("squad", "dev", "squad2"), ("squad2", "test", "train, dev")]
)
def test_an_unknown_name_lists_the_choices(name, part, choices):
    with pytest.raises(BadInput, match=choices):
        locate(name, part)
