"""The playbook and the role, through real Ansible, with lists as old inventories wrote them."""

import json
import re
from pathlib import Path

import pytest
import yaml

from support.collection import run_playbook, succeeds
from support.router import IMAGE, node, set_variable
from trimtab.system.certificates import issue, new_authority

pytestmark = [pytest.mark.slow, pytest.mark.newest]

LEGACY = Path(__file__).parent / "files/legacy-router.yml"
INVENTORY = """\
[lb]
lb.invalid

[masters]
master.invalid

[OSEv3:children]
masters

[OSEv3:vars]
ansible_ssh_user=nobody-here
ansible_become=true
"""


@pytest.fixture
def routers(cluster, tmp_path):
    def run(*arguments, check=True):
        arguments = ["trimtab.k8s.routers", "-e", "router_wait=false", *arguments]
        return run_playbook(*arguments, directory=tmp_path, cluster=cluster, check=check).stdout

    return run


@pytest.fixture
def infra_node(cluster):
    created = cluster.apply(node("legacy-infra", region="infra", zone="default"))
    yield
    succeeds("router", cluster, state="absent", wait=False)
    cluster.delete(created)


def test_the_legacy_list_works_as_it_stands_and_in_an_ini_inventory(
    cluster, routers, infra_node, tmp_path
):
    output = routers("-e", f"@{LEGACY}")

    assert "changed=1" in output
    for key in ("intervalSeconds", "updatePeriodSeconds"):
        assert f"dropped put spec.strategy.rollingParams.{key}" in output
    assert "dropped put spec.strategy.activeDeadlineSeconds" in output
    spec = cluster.get("apps/v1", "Deployment", "router", "default")["spec"]
    pod = spec["template"]["spec"]
    assert (spec["replicas"], pod["serviceAccountName"], pod["hostNetwork"]) == (1, "router", True)
    assert pod["nodeSelector"] == {"region": "infra", "zone": "default"}
    (container,) = pod["containers"]
    assert container["image"] == "registry.example.com/openshift3/ose-haproxy-router:v3.6.126"
    assert [port["hostPort"] for port in container["ports"]] == [80, 443, 1936]

    lines = [f"{name}={value!r}" for name, value in yaml.safe_load(LEGACY.read_text()).items()]
    (tmp_path / "hosts").write_text(INVENTORY + "\n".join(lines))
    output = routers("-i", "hosts")
    assert re.findall(r"changed=(\d)", output) == ["0", "0"]
    assert "dropped put spec.strategy.activeDeadlineSeconds" in output


def test_a_whole_list_is_checked_before_its_first_router_is_written(
    cluster, namespace, pool, routers, tmp_path
):
    site = issue(new_authority("authority"), "site")
    site.write(tmp_path, "site")
    common = {"namespace": namespace, "images": IMAGE, "selector": pool, "replicas": None}
    entries = [
        {"name": "first", "certificate": {"certfile": "site.crt", "keyfile": "site.key"}},
        {"name": "second", "ports": ["81:81", "444:444"], "stats_password": "Hush-Hush"},
    ]
    entries[1]["edits"] = [set_variable("ROUTE_LABELS", "a=b")]  # The first still serves all.
    timeout = {"action": "put", "key": "spec.strategy.rollingParams.timeoutSeconds", "value": 90}

    def run(*arguments, check=True):
        # JSON's null is no Python literal, so Ansible hands this list over as text.
        listed = json.dumps([common | entry for entry in entries])
        variables = f"openshift_hosted_routers={listed}\nopenshift_hosted_router_edits={[timeout]}"
        (tmp_path / "hosts").write_text(INVENTORY + variables)
        return routers("-i", "hosts", *arguments, check=check)

    output = run(check=False)
    assert "port 1936 is needed both by" in output
    assert f"of router {namespace}/second" in output
    assert "Hush-Hush" not in output
    assert cluster.list("apps/v1", "Deployment", namespace) == []

    entries[1]["stats_port"] = 1938
    output = run()
    assert "changed=1" in output
    assert "translated put spec.strategy.rollingParams.timeoutSeconds" in output
    deployments = cluster.list("apps/v1", "Deployment", namespace)
    assert [each["spec"]["progressDeadlineSeconds"] for each in deployments] == [90, 90]
    annotations = cluster.get("v1", "Secret", "first-certs", namespace)["metadata"]["annotations"]
    assert "trimtab/generated-for" not in annotations


def test_a_list_may_mix_types_and_must_say_who_serves_which_routes(cluster, namespace, routers):
    common = {"namespace": namespace, "host_network": False, "replicas": 1}
    entries = [
        {"name": namespace, "type": "traefik", "args": ["--accesslog"]},
        {"name": "internal", "route_labels": "audience=internal"},
        {"name": "public"},
    ]

    def run(check):
        listed = {"router_instances": [common | each for each in entries], "router_version": "4.22"}
        return routers("-e", json.dumps(listed), check=check)

    assert "public has no route_labels" in run(check=False)
    assert cluster.list("apps/v1", "Deployment", namespace) == []

    entries[2]["route_labels"] = "audience!=internal"
    run(check=True)
    pods = [each["spec"]["template"] for each in cluster.list("apps/v1", "Deployment", namespace)]
    assert {pod["spec"]["containers"][0]["image"].rpartition("/")[2] for pod in pods} == {
        "origin-haproxy-router:4.22",
        "traefik:v3.7.1",
    }
    assert "--accesslog" in json.dumps(pods)
