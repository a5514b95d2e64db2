"""Sources at a URL, from servers on loopback."""

import base64
import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.collection import actions, fails, run_playbook, succeeds
from support.collection_objects import config_map

BODY = json.dumps(config_map("fetched")).encode()
DIGEST = hashlib.sha256(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.logins.append(self.headers["Authorization"])
        path, _, query = self.path.partition("?")
        if path == "/silent":
            self.rfile.read()
            return
        statuses = {"/to": 302, "/loop": 302, "/gone": 404}
        self.send_response(statuses.get(path, 200))
        self.send_header("Location", query or path)
        is_endless = path in ("/endless", "/to")
        if not is_endless:
            lengths = {"/huge": 2**40, "/cut": len(BODY) + 1}
            self.send_header("Content-Length", lengths.get(path, len(BODY)))
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(BODY)
            while is_endless:
                self.wfile.write(bytes(2**20))

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.logins, server.address = [], f"127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


@pytest.fixture
def server():
    with serving() as running:
        yield running


def test_a_login_follows_redirects_only_within_its_server(cluster, namespace, server):
    with serving() as other:
        url = f"http://me:p%40ss@{server.address}/to?/to?http://{other.address}/app.yaml"
        options = {"src": url, "checksum": f"sha256:{DIGEST}", "namespace": namespace}
        assert actions(succeeds("resources", cluster, **options)) == {
            "ConfigMap/fetched": "created"
        }
    assert server.logins == ["Basic " + base64.b64encode(b"me:p@ss").decode()] * 2
    assert other.logins == [None]


def test_each_of_several_urls_carries_its_checksum(cluster, namespace, server):
    long = hashlib.sha512(BODY).hexdigest().upper()
    urls = [
        f"http://{server.address}/a#sha256={DIGEST}",
        f"http://{server.address}/b#sha512={long}",
    ]
    assert succeeds("operator", cluster, name="a", src=urls, namespace=namespace)["changed"]
    assert "With several" in fails("resources", cluster, src=urls, checksum=DIGEST)["msg"]


@pytest.mark.parametrize(
    ("path", "checksum", "words"),
    [
        ("a?token=hunter2", None, "/a: a URL needs a checksum"),
        ("a", "sha256:" + "0" * 64, f"the checksum is sha256:{DIGEST}, not sha256:000"),
        ("a", "md5:" + "0" * 32, "expected sha256: and 64 hex digits"),
        ("a", f"sha512:{DIGEST}", "expected sha256: and 64 hex digits"),
        ("gone?token=hunter2", DIGEST, "/gone: the server answered 404"),
        ("loop", DIGEST, "redirects loop"),
        ("to?file:///hunter2", DIGEST, "leave HTTP"),
        ("to?ftp://{own}/hunter2", DIGEST, "unknown url type: ftp"),
        ("huge", DIGEST, "larger than the limit"),
        ("endless", DIGEST, "larger than the limit"),
        ("cut", DIGEST, "stopped before the end"),
        ("silent", DIGEST, "timed out"),
    ],
)
def test_a_bad_download_is_refused_without_its_secrets(cluster, server, path, checksum, words):
    url = f"http://me:hunter2@{server.address}/{path.format(own=server.address)}"
    timeout = 1 if path == "silent" else 60
    result = fails("resources", cluster, src=url, checksum=checksum, timeout=timeout)
    assert words in result["msg"]
    assert "hunter2" not in json.dumps(result)


@pytest.mark.parametrize("login", ["http://me:hunter/2", "http://me:hunter#2", "ftp://me:hunter2"])
def test_a_malformed_url_is_not_quoted(cluster, server, login):
    result = fails("resources", cluster, src=f"{login}@{server.address}/a", checksum=DIGEST)
    assert "hunter" not in json.dumps(result)
    assert not server.logins


def test_later_messages_name_the_url(cluster, server):
    url = f"http://me:hunter2@{server.address}/a.yaml"
    result = fails("resources", cluster, src=url, checksum=DIGEST, namespace="not-there")
    assert f"http://{server.address}/a.yaml, document 1" in result["msg"]


def test_a_checksum_holds_for_a_local_file_too(cluster, namespace, tmp_path):
    options = {"src": tmp_path / "a.json", "checksum": DIGEST, "namespace": namespace}
    options["src"].write_bytes(BODY)
    succeeds("resources", cluster, **options)
    options["src"].write_bytes(BODY + b" ")
    assert "the checksum is" in fails("resources", cluster, **options)["msg"]


@pytest.mark.core
@pytest.mark.slow
def test_the_playbook_takes_a_url_and_hides_its_login(cluster, namespace, server, tmp_path):
    entry = {"name": "a", "namespace": namespace, "checksum": DIGEST}
    urls = [f"http://me:hunter2@{server.address}/{path}" for path in ("a", "gone")]
    settings = tmp_path / "operators.json"
    settings.write_text(json.dumps({"operator_instances": [entry | {"src": url} for url in urls]}))
    arguments = ("trimtab.k8s.operators", "-v", "-e", f"@{settings}")
    done = run_playbook(*arguments, directory=tmp_path, cluster=cluster, check=False)
    assert cluster.get("v1", "ConfigMap", "fetched", namespace), done.stdout
    assert "answered 404" in done.stdout
    assert "hunter2" not in done.stdout
