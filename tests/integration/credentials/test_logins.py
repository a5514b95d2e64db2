"""Plugins, token files and identity providers, over the life of a client."""

import base64
import json
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl

import psutil
import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._credentials import (
    loading,
    logins,
    plugin,
)
from support import halves
from support.halves import FAILURES, whoami, write_kubeconfig
from support.operator import is_alive
from support.waiting import eventually
from trimtab.kube import credentials

V1 = "client.authentication.k8s.io/v1"


def shell(script, *arguments, **fields):
    command = {"command": "sh", "args": ["-c", script, "sh", *arguments]}
    return {"exec": {"apiVersion": V1, "interactiveMode": "Never", **command, **fields}}


class Plugin:
    """It notes each run, and answers with whatever it was last told to."""

    def __init__(self, directory, **fields):
        self._answer, self._log = directory / "answer", directory / "runs"
        script = 'printf "%s\\n" "$KUBERNETES_EXEC_INFO" >>"$2"; cat "$1"'
        self.user = shell(script, self._answer, self._log, **fields)

    def answer(self, token, seconds=None):
        status = {"token": token}
        if seconds is not None:
            status["expirationTimestamp"] = (datetime.now(UTC) + timedelta(0, seconds)).isoformat()
        self._answer.write_text(
            json.dumps({"apiVersion": V1, "kind": "ExecCredential", "status": status})
        )

    @property
    def runs(self):
        return [json.loads(line) for line in self._log.read_text().splitlines() if line]


@pytest.fixture(autouse=True)
def prompt_renewals(monkeypatch):
    monkeypatch.setattr(credentials, "_LEAST_PERIOD", 0)


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        (shell("echo please log in >&2; exit 3"), "exited with 3: please log in"),
        (shell("echo Welcome"), "is no ExecCredential"),
        (shell(f'echo \'{{"apiVersion": "{V1}", "status": {{}}}}\''), "neither a token nor"),
        (shell("", command="absent", installHint="Try brew."), "absent is not installed.*Try brew"),
        (shell("", interactiveMode="Always"), "interactiveMode Always"),
        ({"auth-provider": {"name": "gcp"}}, "auth-provider gcp is not supported"),
        ({"tokenFile": "absent"}, "cannot read the tokenFile .*/absent"),
        ({"token-file": "misspelt"}, "the user u does not exist, or has no credentials"),
    ],
)
def test_a_login_that_fails_sends_no_request(half, gateway, tmp_path, user, cause):
    environment = write_kubeconfig(tmp_path / "config", gateway.fields, user)
    with pytest.raises(FAILURES, match=cause), half(environment) as request:
        request("GET", "/version")
    assert not gateway.seen


def test_a_plugin_that_hangs_is_killed_with_its_children(half, direct, tmp_path, monkeypatch):
    monkeypatch.setattr(plugin, "DEADLINE_SECONDS", 1)
    user = shell('sleep 600 & echo $! >"$1"; wait', child := tmp_path / "child")
    environment = write_kubeconfig(tmp_path / "config", direct, user)
    with pytest.raises(FAILURES, match="took over 1 s"), half(environment):
        pass
    for pid in map(int, child.read_text().split() if child.exists() else ()):
        eventually(lambda pid=pid: not psutil.pid_exists(pid) or not is_alive(psutil.Process(pid)))


def test_a_plugin_runs_once_and_is_told_what_kubectl_tells_it(
    half, cluster, direct, account, tmp_path
):
    source = Plugin(tmp_path, provideClusterInfo=True)
    source.answer(account[1], seconds=240)
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": ["x"]}}
    fields = direct | {"tls-server-name": "localhost", "extensions": [extension]}
    with half(write_kubeconfig(tmp_path / "config", fields, source.user)) as request:
        assert {whoami(request)["username"] for _ in range(5)} == {account[0]}
    cluster.kubectl("--kubeconfig", tmp_path / "config", "get", "--raw", "/api", input="")
    ours, kubectls = source.runs
    assert ours == kubectls


@pytest.mark.parametrize("cause", ["expiry", "refusal"])
@pytest.mark.parametrize("way", ["exec", "tokenFile"])
def test_a_token_is_renewed(half, gateway, account, tmp_path, monkeypatch, way, cause):
    monkeypatch.setattr(logins, "_REREAD_SECONDS", 0.1 if cause == "expiry" else 3600)
    source, file = Plugin(tmp_path), tmp_path / "token"
    source.answer("old", seconds=1 if cause == "expiry" else None)
    file.write_text("old")
    user = source.user if way == "exec" else {"tokenFile": "token"}
    with half(write_kubeconfig(tmp_path / "config", gateway.fields, user)) as request:
        source.answer(account[1])
        file.write_text(account[1])
        # The kubeconfig is read once: `kubectl config use-context` must not reach a running client.
        write_kubeconfig(tmp_path / "config", gateway.fields, {"token": "another cluster's"})
        if cause == "expiry":
            gateway.interfere = lambda seen: (
                "old" in seen.headers["Authorization"][:10] and (200, {})
            )
            eventually(lambda: "versions" in request("GET", "/api"))
        assert whoami(request)["username"] == account[0]


def test_a_refused_token_is_not_tried_for_ever(half, gateway, tmp_path):
    (source := Plugin(tmp_path)).answer("wrong")
    environment = write_kubeconfig(tmp_path / "config", gateway.fields, source.user)
    with half(environment) as request, pytest.raises(FAILURES) as refusal:
        whoami(request)
    assert (refusal.value.status, len(source.runs)) == (401, 2)


def test_a_pod_uses_its_service_account(half, cluster, account, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "SERVICE_ACCOUNT", tmp_path)
    (tmp_path / "token").write_text(account[1])
    (tmp_path / "ca.crt").write_bytes(cluster.kubeconfig.with_name("ca.crt").read_bytes())
    environment = {
        "KUBECONFIG": "",
        "HOME": str(tmp_path),
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": cluster.server.rpartition(":")[2],
    }
    with half(environment) as request:
        assert whoami(request)["username"] == account[0]
    with (
        pytest.raises(FAILURES, match=r"no kubeconfig at .*/misspelt"),
        half(environment | {"KUBECONFIG": str(tmp_path / "misspelt")}),
    ):
        pass
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").write_text(cluster.kubeconfig.read_text())
    with half(environment) as request:
        # The collection chooses as kubectl does, and the runner as ansible-operator does.
        assert whoami(request)["username"] == (account[0] if half is halves.runner else "admin")


def jwt(expiry):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode()).decode()
    return f"e30.{claims.rstrip('=')}.signature"


def test_an_oidc_token_is_refreshed_and_saved_on_request(gateway, tmp_path):
    fresh, forms = jwt(time.time() + 3600), []

    class Provider(BaseHTTPRequestHandler):
        def do_GET(self, **answer):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answer or {"token_endpoint": f"{issuer}/token"}).encode())

        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"])).decode()
            forms.append(dict(parse_qsl(form)))
            self.do_GET(id_token=fresh, refresh_token="second")

    with HTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, args=[0.05], daemon=True).start()
        issuer = f"http://127.0.0.1:{provider.server_port}"
        config = {"idp-issuer-url": issuer, "client-id": "c", "refresh-token": "first"}
        user = {"auth-provider": {"name": "oidc", "config": config | {"id-token": jwt(1)}}}
        environment = write_kubeconfig(tmp_path / "config", gateway.fields, user)
        gateway.interfere = lambda _seen: (200, {})
        for half, options in [
            (halves.runner, {}),
            (halves.collection, {"persist_config": True}),
            (halves.collection, {}),
        ]:
            with half(environment, **options) as request:
                request("GET", "/api")
        provider.shutdown()
    assert [seen.headers["Authorization"] for seen in gateway.seen] == [f"Bearer {fresh}"] * 3
    assert forms == [{"grant_type": "refresh_token", "refresh_token": "first"}] * 2
    assert "refresh-token: second" in (tmp_path / "config").read_text()
