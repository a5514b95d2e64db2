"""The operator module's history: the installed version, and going back after a failed upgrade."""

import base64
import random

import pytest

from support.charts import hook, killed_before, write_chart
from support.collection import fails, succeeds
from support.collection_objects import (
    config_map,
    crd,
    manifest,
    mark_pods_ready,
    meanwhile,
    widget,
    workload,
    write_files,
)

CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def manager(tag, *, works):
    """With no pods it is ready, and with one it soon misses its own deadline."""
    spec = {"replicas": 0} if works else {"replicas": 1, "progressDeadlineSeconds": 1}
    return workload("manager", spec=spec, image=f"localhost/app:{tag}")


@pytest.fixture
def version(namespace, tmp_path):
    def options(number, *objects, works=True):
        files = {"all.yaml": [manager(number, works=works), *objects]}
        src = write_files(tmp_path / str(number), files)
        return {"name": "shop", "namespace": namespace, "src": src}

    return options


def record(cluster, namespace):
    return cluster.get("v1", "ConfigMap", "trimtab-operator-shop", namespace)


def image(cluster, namespace, kind="Deployment"):
    template = cluster.get("apps/v1", kind, "manager", namespace)["spec"]["template"]
    return template["spec"]["containers"][0]["image"]


def test_a_failed_upgrade_goes_back_and_loses_nothing(cluster, namespace, group, version):
    good = version(1, crd(group), config_map("old"))
    assert succeeds("operator", cluster, **good)["version"] == "1"
    theirs = cluster.apply(widget(group, "theirs", namespace))
    found = cluster.apply(config_map("found", namespace))
    claim = manifest("v1", "PersistentVolumeClaim", "data", spec=CLAIM)
    new = [crd(group, ["v1", "v2"]), config_map("new"), config_map("found"), claim]

    result = fails("operator", cluster, **version(2, *new, works=False))
    assert result["rolled_back"], result["msg"]
    assert "version 1 is ready again" in result["msg"]
    assert result["diagnoses"]
    assert image(cluster, namespace) == "localhost/app:1"
    assert record(cluster, namespace)["metadata"]["annotations"]["trimtab/version"] == "1"
    assert cluster.get("v1", "ConfigMap", "new", namespace) is None
    assert all(map(cluster.refresh, (theirs, found, config_map("old", namespace))))
    assert [each["name"] for each in result["kept"]] == ["data"]
    assert len(cluster.refresh(crd(group))["spec"]["versions"]) == 2


def test_it_goes_back_past_versions_that_never_worked(cluster, namespace, version):
    succeeds("operator", cluster, **version(1))
    succeeds("operator", cluster, wait=False, **version(2, works=False))
    stays = fails("operator", cluster, rollback=False, **version(3, works=False) | {"timeout": 0})
    assert (stays["rolled_back"], image(cluster, namespace)) == (False, "localhost/app:3")
    with killed_before("PATCH", "/deployments/manager"):
        succeeds("operator", cluster, **version(4, works=False))
    assert fails("operator", cluster, **version(4, works=False))["rolled_back"]
    assert image(cluster, namespace) == "localhost/app:1"
    assert len(cluster.list("v1", "Secret", namespace)) == 1


@pytest.mark.slow
def test_a_revision_of_several_megabytes(cluster, namespace, version):
    noise = random.Random(0)
    big = [
        config_map(f"big-{n}", text=base64.b64encode(noise.randbytes(700_000)).decode())
        for n in range(4)
    ]
    succeeds("operator", cluster, **version(1, *big))
    assert len(cluster.list("v1", "Secret", namespace)) == 4
    assert fails("operator", cluster, **version(2, config_map("big-3"), works=False))["rolled_back"]
    assert cluster.get("v1", "ConfigMap", "big-3", namespace)["data"] == big[3]["data"]


def test_a_record_without_a_history_opens_and_can_be_gone_back_to(cluster, namespace, version):
    # The record and the members are those that the first release of the operator module left.
    options = {"apply_set": "trimtab-operator-shop", "namespace": namespace, "wait": True}
    succeeds("resources", cluster, src=version(1)["src"], **options)
    with killed_before("POST", "/secrets"):
        succeeds("operator", cluster, **version(2, works=False))
    result = fails("operator", cluster, **version(2, works=False))
    assert (result["rolled_back"], result["previous_version"]) == (True, "1")
    assert image(cluster, namespace) == "localhost/app:1"
    assert not succeeds("operator", cluster, **version(1))["changed"]


def test_an_account_without_rights_to_secrets_still_installs(cluster, namespace, version, tmp_path):
    account = cluster.new_account(namespace)
    rule = {"apiGroups": ["", "apps"], "resources": ["configmaps", "deployments"], "verbs": ["*"]}
    cluster.grant(account, [rule], namespace)
    options = version(1) | {"kubeconfig": cluster.kubeconfig_for(account, tmp_path / "config")}
    assert "no rollback can restore it" in succeeds("operator", cluster, **options)["warnings"][0]
    before = record(cluster, namespace)["metadata"]["annotations"]
    assert not succeeds("operator", cluster, **options)["changed"]
    assert record(cluster, namespace)["metadata"]["annotations"] == before
    assert succeeds("operator", cluster, state="absent", **options)["changed"]


def test_a_rollback_runs_the_good_versions_hooks(cluster, namespace, helm, tmp_path):
    options = {"env": helm.env, "name": "shop", "namespace": namespace}
    charts = {}
    for number in (1, 2):
        events = ("pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback")
        hooks = [hook(config_map(f"{event}-{number}"), event) for event in events]
        objects = (manager(number, works=number == 1), *hooks)
        charts[number] = write_chart(tmp_path / str(number), *objects, version=f"{number}.0.0")
    succeeds("operator", cluster, src=charts[1], **options)
    result = fails("operator", cluster, src=charts[2], **options)
    ran = [each["name"] for each in result["hooks"]]
    assert ran == ["pre-upgrade-2", "pre-rollback-1", "post-rollback-1"]
    assert not succeeds("operator", cluster, src=charts[1], **options)["changed"]


def test_a_stateful_sets_broken_pod_does_not_block_the_way_back(cluster, namespace, tmp_path):
    def options(tag):
        probe = {"tcpSocket": {"port": 80}}
        db = workload("manager", kind="StatefulSet", image=f"app:{tag}", readinessProbe=probe)
        src = write_files(tmp_path / tag, {"db.yaml": [db]})
        return {"name": "shop", "namespace": namespace, "src": src}

    def start_good_pods():
        pods = cluster.list("v1", "Pod", namespace)
        if pods and pods[0]["spec"]["containers"][0]["image"] == "app:good":
            mark_pods_ready(cluster, namespace)
        elif pods and not pods[0]["status"].get("containerStatuses"):
            state = {"waiting": {"reason": "InvalidImageName"}}
            status = {"name": "main", "state": state, "ready": False, "restartCount": 0}
            patch = {"status": {"containerStatuses": [status | {"image": "", "imageID": ""}]}}
            cluster.patch(pods[0], patch, subresource="status")

    with meanwhile(start_good_pods):
        succeeds("operator", cluster, **options("good"))
        result = fails("operator", cluster, **options("bad"))
    assert result["rolled_back"], result["msg"]
    assert image(cluster, namespace, "StatefulSet") == "app:good"
