"""--push, against a stand-in for Pyroscope's ingest API on loopback."""

import base64
import gzip
import os
import re
import signal
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness.background import let_run
from harness.daemon import daemon, flush, history, in_cgroup
from harness.programs import SYMTOP, run, running, wait_until, workload


class Ingest(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.answering.wait()
        url, status = urllib.parse.urlsplit(self.path), self.server.status
        self.server.attempts += 1
        if status == 200:
            query = dict(urllib.parse.parse_qsl(url.query))
            self.server.taken.append((url.path, query, self.headers, body))
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Ingest) as mock:
        mock.status, mock.attempts, mock.taken, mock.answering = 200, 0, [], threading.Event()
        mock.url = f"http://127.0.0.1:{mock.server_port}"
        mock.answering.set()
        threading.Thread(target=mock.serve_forever).start()
        yield mock
        mock.answering.set()
        mock.shutdown()


@pytest.fixture
def split():
    with running([workload("split"), 120]) as process:
        yield process


def samples_in(body, need, folder):
    (folder / "pushed.pb.gz").write_bytes(body)
    command = [need("go"), "tool", "pprof", "-top", "-sample_index=0", folder / "pushed.pb.gz"]
    return int(
        re.search(r"of (\d+) total", run(command, env={**os.environ, "HOME": str(folder)}).stdout)[
            1
        ]
    )


@pytest.mark.races
def test_each_service_is_sent_with_its_labels(server, cgroup, tmp_path):
    store, secrets = tmp_path / "store", tmp_path / "secrets"
    secrets.write_bytes(b"# ours\r\nSYMTOP_PUSH_USER = me\r\n\r\nsymtop_push_password='a b'\r\n")
    options = ["--push", server.url + "/", "--push-credentials", secrets, "--label", "env = test"]
    with running([*in_cgroup(cgroup / "web.service"), workload("split"), 60]) as web:
        with running([*in_cgroup(cgroup / "a},b=c{ d"), workload("deep"), 60]) as odd:
            with daemon(store, "-p", f"{web.pid},{odd.pid}", *options) as symtop:
                let_run(odd.pid, 0.5)
                flush(symtop, store)
                wait_until(lambda: len(server.taken) >= 2, "two profiles")
                symtop.finish()
    bodies = {}
    for path, query, headers, body in server.taken:
        labels = re.fullmatch(
            r"[\w.-]+\{host=[^,]+,service_name=([^,{}=]+),env=test}", query["name"]
        )
        bodies[labels[1]] = bodies.get(labels[1], b"") + gzip.decompress(body)
        assert (path, query["format"], query["sampleRate"]) == ("/ingest", "pprof", "97")
        assert 0 < int(query["until"]) - int(query["from"]) <= 6
        assert headers["Authorization"] == "Basic " + base64.b64encode(b"me:a b").decode()
    assert b"sixty" in bodies["web.service"] and b"bottom" not in bodies["web.service"]
    assert b"bottom" in bodies["a__b_c__d"]


def test_what_the_server_missed_is_sent_once_after_a_restart(server, split, need, tmp_path):
    store = tmp_path / "store"
    environment = {**os.environ, "SYMTOP_PUSH_TOKEN": "t0ken", "SYMTOP_PUSH_TENANT": "shop"}
    for server.status in (200, 503, 200):
        with daemon(store, "-p", split.pid, "--push", server.url, env=environment) as symtop:
            let_run(split.pid, 0.3)
            flush(symtop, store)
            let_run(split.pid, 0.3)
            symtop.finish()
        assert ("sent later" in symtop.stderr()) == (server.status == 503)
        assert "t0ken" not in symtop.stderr()
    sent = sum(samples_in(body, need, tmp_path) for *_, body in server.taken)
    assert sent == history(store).count()
    headers = server.taken[0][2]
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == ("Bearer t0ken", "shop")


def test_a_server_that_never_answers_disturbs_nothing(server, split, tmp_path):
    server.answering.clear()
    with daemon(tmp_path, "-p", split.pid, "--push", server.url) as symtop:
        for _ in range(3):
            let_run(split.pid, 0.4)
            flush(symtop, tmp_path)
        symtop.process.send_signal(signal.SIGTERM)
        assert symtop.process.wait(8) == 0
    summary = history(tmp_path).summary
    assert summary["samples"] > 100 and summary["sampled_s"] > summary["duration_s"] - 0.2


def test_a_refused_profile_is_not_sent_again(server, split, tmp_path):
    server.status = 422
    with daemon(tmp_path, "-p", split.pid, "--push", server.url) as symtop:
        let_run(split.pid, 0.3)
        symtop.finish()
    assert "refuses a profile" in symtop.stderr() and "sent later" not in symtop.stderr()


def test_bad_credentials_are_refused_without_being_shown(server, tmp_path):
    (tmp_path / "secrets").write_text("hunter2\n")
    command = [SYMTOP, "daemon", "--dir", tmp_path / "store", "--push", server.url]
    refusal = run([*command, "--push-credentials", tmp_path / "secrets"], status=1).stderr
    assert "line 1" in refusal and "hunter2" not in refusal
