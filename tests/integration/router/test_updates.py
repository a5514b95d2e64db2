"""Updates of a router that serves: from the last release, and through a trial. No kubelet runs."""

import base64
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.collection import actions, fails
from support.router import IMAGE, certificate
from support.waiting import eventually

RELEASED = Path(__file__).parent / "files/released-router.yml"
STATS = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "router-stats"}}


@pytest.fixture
def as_released(cluster, namespace, pool, deploy):
    """Return a function that applies a router as the last release did, and gives its options."""
    deploy(name="other", host_network=False, replicas=0, route_labels="other")  # for the CRD

    def apply():
        text = RELEASED.read_text().replace("the-namespace", namespace)
        for obj in yaml.safe_load_all(text.replace("pool: the-pool", pool.replace("=", ": "))):
            cluster.apply(obj, manager="trimtab-router")
        return {"replicas": 1, "route_labels": f"shard={namespace}"}

    return apply


def variables(pod):
    return {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}


def test_an_upgrade_verifies_backends_unless_that_would_cut_off_a_route(
    cluster, namespace, deploy, as_released
):
    options = as_released()

    def route(name, shard=namespace, **tls):
        spec = {"to": {"name": "web"}, "tls": {"termination": "reencrypt", **tls}}
        header = {"name": name, "labels": {"shard": shard}}
        kind = {"apiVersion": "route.openshift.io/v1", "kind": "Route"}
        cluster.apply({**kind, "metadata": header, "spec": spec}, namespace)

    route("bare")
    route("named", destinationCACertificate="a CA")
    route("edge", termination="edge")
    route("elsewhere", shard="another")
    refusal = deploy(**options, fails=True)
    assert (refusal["routes"], refusal["changed"]) == ([f"{namespace}/bare"], False)
    assert f"{namespace}/bare" in refusal["msg"]
    assert deploy(**options, env_={"DEFAULT_DESTINATION_CA_PATH": ""}, check_mode=True)["changed"]

    route("bare", destinationCACertificate="a CA")
    assert actions(deploy(**options))["Secret/router-stats"] == "unchanged"
    pod = cluster.get("apps/v1", "Deployment", "router", namespace)["spec"]["template"]["spec"]
    assert variables(pod)["DEFAULT_DESTINATION_CA_PATH"].endswith("/serviceaccount/ca.crt")
    assert variables(pod)["ROUTER_METRICS_TLS_CERT_FILE"] == "/etc/pki/tls/private/tls.crt"
    route("later")  # It was never served, so it stops no update.
    assert not deploy(**options)["changed"]
    assert actions(deploy(state="absent"))["Secret/router-stats"] == "deleted"


def test_a_secret_that_the_last_release_adopted_outlives_the_router(
    cluster, namespace, deploy, as_released
):
    data = {"type": "kubernetes.io/basic-auth", "stringData": {"username": "admin", "token": "t"}}
    cluster.request("POST", cluster.path("v1", "Secret", namespace=namespace), STATS | data)
    deploy(**as_released())
    assert [each["name"] for each in deploy(state="absent")["kept"]] == ["router-stats"]
    assert "token" in cluster.get("v1", "Secret", "router-stats", namespace)["data"]


def test_a_trial_touches_nothing_and_goes_even_when_the_run_is_interrupted(
    cluster, namespace, pool, deploy, make_available, tmp_path
):
    deploy(replicas=1)
    before = make_available()
    new = certificate()
    options = {"namespace": namespace, "image": IMAGE, "selector": pool, "replicas": 1}
    options |= {"certificate": new, "namespace_labels": "team=a"}
    (tmp_path / "options").write_text(json.dumps({"ANSIBLE_MODULE_ARGS": options}))
    module = "ansible_collections.trimtab.k8s.plugins.modules.router"
    role = (
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        f"trimtab:router:{namespace}:router:trial",
    )

    def trial_pods():
        return [
            p for p in cluster.list("v1", "Pod", namespace) if "-trial-" in p["metadata"]["name"]
        ]

    def interrupted_by(number):
        command = [sys.executable, "-m", module, tmp_path / "options"]
        with subprocess.Popen(command, env=cluster.env) as run:
            try:
                return eventually(trial_pods)[0]
            finally:
                run.send_signal(number)

    interrupted_by(signal.SIGTERM)
    assert (trial_pods(), cluster.get(*role)) == ([], None)

    pod = interrupted_by(signal.SIGKILL)
    assert "router" not in pod["metadata"]["labels"]
    assert not pod["spec"].get("hostNetwork")
    assert not any("hostPort" in port for port in pod["spec"]["containers"][0]["ports"])
    assert variables(pod["spec"])["ROUTER_UPDATE_STATUS"] == "false"
    tried = cluster.get(
        "v1", "Secret", pod["spec"]["volumes"][0]["secret"]["secretName"], namespace
    )
    assert base64.b64decode(tried["data"]["tls.crt"]).decode() == new["cert"]
    assert tried["metadata"]["name"] != "router-certs"
    assert ["namespaces"] in [rule["resources"] for rule in cluster.get(*role)["rules"]]
    assert cluster.refresh(before)["spec"] == before["spec"]

    assert not deploy(replicas=1)["changed"]
    assert (trial_pods(), cluster.get(*role)) == ([], None)
    eventually(lambda: not cluster.refresh(tried))

    late = fails("router", cluster, **options, timeout=1)
    assert (late["trial"], late["changed"], late["rolled_back"]) == (
        {"passed": False},
        False,
        False,
    )
