import hashlib
import sys

import pytest

from coxbench import CoxbenchError
from coxbench.data.sources import downloads
from coxbench.data.sources.downloads import fetch, git_blob, sha256

BODY = b"hello\n"
CHECK = sha256(hashlib.sha256(BODY).hexdigest())


def test_a_file_is_downloaded_once_with_progress(server, monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    server.files["/a"] = BODY
    for _ in range(2):
        assert fetch(f"{server.url}/a", "a.txt", CHECK).read_bytes() == BODY
    assert server.requests == ["/a"]
    assert list(server.cache.iterdir()) == [server.cache / "a.txt"]
    assert "100%" in capsys.readouterr().err


def test_a_passing_failure_is_tried_again_and_an_absent_file_is_not(server):
    server.files["/a"], server.busy = BODY, 2
    assert fetch(f"{server.url}/a", "a.txt", CHECK).read_bytes() == BODY
    with pytest.raises(CoxbenchError, match="404"):
        fetch(f"{server.url}/b", "b.txt", CHECK)
    assert server.requests == ["/a", "/a", "/a", "/b"]


def test_a_git_blob_is_hashed_as_git_does(server):
    server.files["/a"] = BODY
    # echo hello | git hash-object --stdin
    assert fetch(f"{server.url}/a", "a.txt", git_blob("ce013625030ba8dba906f756967f9e9ca394464a")).exists()


@pytest.mark.parametrize(("path", "message"), [("/other", "hash"), ("/cut", "cut off"), ("/absent", "404")])
def test_a_bad_download_is_named_and_not_kept(server, path, message):
    server.files |= {"/other": b"<html>Log in</html>", "/cut": BODY}
    server.cut.add("/cut")
    with pytest.raises(CoxbenchError, match=message):
        fetch(server.url + path, "a.txt", CHECK)
    assert not list(server.cache.iterdir())


@pytest.mark.parametrize("offline", ["0", "1"])
def test_without_a_network_the_error_says_what_to_put_where(server, closed_port, monkeypatch, offline):
    monkeypatch.setenv("COXBENCH_OFFLINE", offline)
    with pytest.raises(CoxbenchError, match="OFFLINE" if offline == "1" else "no connection") as caught:
        fetch(f"{closed_port}/a", "a.txt", CHECK)
    assert f"Download {closed_port}/a and save it as {server.cache / 'a.txt'}" in str(caught.value)


def test_a_wrong_file_in_the_cache_is_refused_and_left_alone(server):
    server.cache.mkdir()
    (server.cache / "a.txt").write_text("someone's own file")
    with pytest.raises(CoxbenchError, match="delete it"):
        fetch(f"{server.url}/a", "a.txt", CHECK)
    assert (server.cache / "a.txt").read_text() == "someone's own file"


def test_a_read_only_folder_is_read_and_downloads_go_to_the_users_cache(server, tmp_path, monkeypatch):
    server.files["/b"] = BODY
    server.cache.mkdir()
    (server.cache / "a.txt").write_bytes(BODY)
    monkeypatch.setattr(downloads.os, "access", lambda path, mode: False)  # permissions do not bind root
    monkeypatch.setattr(downloads, "user_cache_path", lambda name: tmp_path / name)
    assert fetch(f"{server.url}/a", "a.txt", CHECK) == server.cache / "a.txt"
    assert fetch(f"{server.url}/b", "b.txt", CHECK) == tmp_path / "coxbench" / "b.txt"
