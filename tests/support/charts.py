"""The real helm, small charts, and a chart repository and a registry on loopback."""

import base64
import contextlib
import hashlib
import itertools
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest
import yaml

from ansible_collections.trimtab.k8s.plugins.module_utils._kube.client import Client
from trimtab.tools.sandbox.binaries import install


class Helm:
    """One major version of helm, apart from the user's own Helm files."""

    def __init__(self, major, cluster, home):
        folder = install(f"helm-{major}", [f"kubernetes-helm {major}.*"])
        self.env = {
            **cluster.env,
            **{f"HELM_{part}_HOME": str(home / part) for part in ("CACHE", "CONFIG", "DATA")},
            "PATH": f"{folder}{os.pathsep}{cluster.env['PATH']}",
        }

    def __call__(self, *arguments, check=True):
        command = ["helm", *map(str, arguments)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0 or not check, done.stderr
        return done

    def package(self, chart):
        return chart.parent / self("package", chart, "-d", chart.parent).stdout.split()[-1]


def write_chart(folder, *templates, version="1.0.0", crds=(), values=None):
    """Write the chart `demo`. A template is text or an object."""
    about = {"apiVersion": "v2", "name": "demo", "version": version}
    files = {"Chart.yaml": about, "values.yaml": values or {}}
    files |= {f"templates/{number}.yaml": each for number, each in enumerate(templates)}
    files |= {f"crds/{number}.yaml": each for number, each in enumerate(crds)}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else yaml.safe_dump(content, width=10**6)
        (folder / name).write_text(text)
    return folder


def hook(obj, events, **annotations):
    """`obj` as a hook. `weight=1` stands for the annotation `helm.sh/hook-weight`."""
    notes = {f"helm.sh/hook-{k.replace('_', '-')}": str(v) for k, v in annotations.items()}
    return {**obj, "metadata": {**obj["metadata"], "annotations": {"helm.sh/hook": events} | notes}}


@contextlib.contextmanager
def serving(archives, login):
    """Serve {version: archive} of `demo` as a repository and as a registry. Yields host:port."""
    pages, entries = {}, []

    def blob(media_type, data):
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        pages[f"/v2/charts/demo/blobs/{digest}"] = (media_type, data)
        return {"mediaType": media_type, "digest": digest, "size": len(data)}

    for version, archive in archives.items():
        about = {"apiVersion": "v2", "name": "demo", "version": version}
        entries.append({**about, "urls": [archive.name]})
        pages[f"/{archive.name}"] = ("application/gzip", data := archive.read_bytes())
        image = {
            "schemaVersion": 2,
            "config": blob("application/vnd.cncf.helm.config.v1+json", json.dumps(about).encode()),
            "layers": [blob("application/vnd.cncf.helm.chart.content.v1.tar+gzip", data)],
        }
        page = ("application/vnd.oci.image.manifest.v1+json", json.dumps(image).encode())
        for reference in (version, blob(*page)["digest"]):
            pages[f"/v2/charts/demo/manifests/{reference}"] = page
    index = {"apiVersion": "v1", "entries": {"demo": entries}}
    pages["/index.yaml"] = ("application/json", json.dumps(index).encode())
    tags = {"tags": list(archives)}
    pages["/v2/charts/demo/tags/list"] = ("application/json", json.dumps(tags).encode())

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            media_type, data = pages.get(self.path, ("text/plain", b""))
            is_known = self.headers["Authorization"] == f"Basic {base64.b64encode(login).decode()}"
            self.send_response(401 if not is_known else 200 if data else 404)
            self.send_header("WWW-Authenticate", 'Basic realm="charts"')
            self.send_header("Content-Type", media_type)
            self.send_header("Content-Length", len(data) if is_known else 0)
            self.send_header("Docker-Content-Digest", f"sha256:{hashlib.sha256(data).hexdigest()}")
            self.end_headers()
            return data if is_known else b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Killed(BaseException):
    """Nothing in a module catches this, so it writes no more, as after SIGKILL."""


@contextlib.contextmanager
def killed_before(method, path, skipping=0):
    """End the module that runs inside at a real request of this method to such a path."""
    request, seen = Client.request, itertools.count()

    def fatal(self, verb, target, **options):
        is_rehearsal = any("dryRun" in (options.get(part) or ()) for part in ("query", "body"))
        if verb == method and path in target and not is_rehearsal and next(seen) >= skipping:
            raise Killed
        return request(self, verb, target, **options)

    with mock.patch.object(Client, "request", fatal), pytest.raises(Killed):
        yield
