# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Show `helm` the task's cluster, read-only, through the task's own client.

So helm has exactly the task's server and identity, and no credential is handed to it. Discovery
also shows the chart's own CRDs, which `helm install` would have written before it rendered.
"""

from __future__ import annotations

import json
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from ..._kube.client import Client
from ..._rules.errors import ApiError, Error
from ..._rules.objects import Object, dig

_POLL_SECONDS = 0.01
_VERBS = ["create", "delete", "get", "list", "patch", "update", "watch"]


class ClusterView:
    """The cluster as it will be once `crds` are installed."""

    def __init__(self, client: Client, crds: Sequence[Object] = ()) -> None:
        self.found: set[tuple[str, str]] = set()
        """The kind and name of each object that a template looked up."""
        self.has_missed = False
        """Whether a template looked for an object that is not there."""
        self.failure: Error | None = None
        self._client = client
        self._coming: dict[str, list[Object]] = {}
        for crd in crds:
            for api_version, resource in resources_of(crd):
                self._coming.setdefault(api_version, []).append(resource)

    @contextmanager
    def served(self) -> Iterator[str]:
        """Yield a URL on loopback. Its path is a secret, which keeps the host's other users out."""
        prefix, answer = f"/{secrets.token_hex()}", self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                given, path = self.path[: len(prefix)], self.path[len(prefix) :]
                is_helm = secrets.compare_digest(given.encode(), prefix.encode())
                status, body = answer(path) if is_helm else _refusal(401, "Unauthorized", "")
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

            def log_message(self, *_args: Any, **_options: Any) -> None:
                pass

        with _Server(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[_POLL_SECONDS]).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}{prefix}"
            finally:
                server.shutdown()

    def _answer(self, target: str) -> tuple[int, Object]:
        path = target.partition("?")[0]
        coming = self._coming.get(path.removeprefix("/apis/"), [])
        try:
            body = self._client.request("GET", target)
        except ApiError as error:
            if error.status != 404 or not coming:
                self.has_missed |= error.status == 404
                return _refusal(error.status, error.reason, str(error))
            body = {"kind": "APIResourceList", "groupVersion": path.removeprefix("/apis/")}
        except Error as error:
            self.failure = error
            return _refusal(502, "InternalError", str(error))
        if path == "/apis":
            self._add_groups(body["groups"])
        elif coming:
            body["resources"] = [*body.get("resources", ()), *coming]
        elif name := dig(body, "metadata", "name"):
            self.found.add((body["kind"], name))
        return 200, body

    def _add_groups(self, groups: list[Object]) -> None:
        for api_version in self._coming:
            name, version = api_version.split("/", 1)
            entry = {"groupVersion": api_version, "version": version}
            group = next((each for each in groups if each["name"] == name), None)
            if not group:
                groups.append({"name": name, "versions": [entry], "preferredVersion": entry})
            elif entry not in group["versions"]:
                group["versions"].append(entry)


def resources_of(crd: Object) -> Iterator[tuple[str, Object]]:
    """Yield each API version that a CRD serves, with its entry in discovery."""
    versions, names = dig(crd, "spec", "versions"), dig(crd, "spec", "names")
    resource = {
        "name": dig(names, "plural"),
        "kind": dig(names, "kind"),
        "namespaced": dig(crd, "spec", "scope") != "Cluster",
        "verbs": _VERBS,
    }
    for version in versions if isinstance(versions, list) else ():
        if dig(version, "served"):
            yield f"{dig(crd, 'spec', 'group')}/{dig(version, 'name')}", resource


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # Discovery asks for every API group at once.

    def server_bind(self) -> None:
        # Not HTTPServer's, which asks DNS for the host's name and may wait long for it.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


def _refusal(status: int, reason: str, message: str) -> tuple[int, Object]:
    header = {"apiVersion": "v1", "kind": "Status", "status": "Failure"}
    return status, {**header, "code": status, "reason": reason, "message": message}
