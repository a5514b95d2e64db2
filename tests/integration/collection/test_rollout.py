"""Waiting, with real controllers but no kubelet. tests/node/rollout has the real pods."""

import threading

import pytest

from support.collection import fails, succeeds
from support.collection_objects import (
    crd,
    manifest,
    mark_pods_ready,
    meanwhile,
    pod_template,
    widget,
    workload,
)
from support.waiting import eventually

PROBE = {"tcpSocket": {"port": 80}}


def diagnosis(cluster, obj, **options):
    metadata = obj["metadata"]
    where = {"kind": obj["kind"], "name": metadata["name"], "namespace": metadata["namespace"]}
    result = fails("rollout", cluster, **{"grace": 1, **where, **options})
    assert result["ready"] is False
    assert result["diagnoses"][0]["remedy"] in result["msg"]
    return result["diagnoses"][0]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "ReplicaSet"])
def test_the_wait_ends_when_pods_are_ready_and_leaves_no_thread(cluster, namespace, kind):
    threads = set(threading.enumerate())
    app = workload("app", namespace, kind=kind, spec={"replicas": 2}, readinessProbe=PROBE)
    applied = succeeds("resources", cluster, definition=app)
    assert not succeeds("rollout", cluster, objects=applied["objects"], check_mode=True)["ready"]
    with meanwhile(lambda: mark_pods_ready(cluster, namespace)):
        assert succeeds("rollout", cluster, objects=applied["objects"])["ready"]
    assert cluster.refresh(app)["status"]["availableReplicas"] == 2
    eventually(lambda: set(threading.enumerate()) <= threads, timeout=20)


def test_a_container_without_a_probe_is_not_trusted_while_it_is_new(cluster, namespace):
    spec = {"serviceAccountName": cluster.new_account(namespace)["metadata"]["name"]}
    pod = manifest("v1", "Pod", "app", namespace, spec=pod_template("app", spec)["spec"])
    running = {"running": {"startedAt": "2999-01-01T00:00:00Z"}}
    container = {"name": "main", "image": "a", "imageID": "", "restartCount": 1, "state": running}
    ready = {"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [container]}
    cluster.patch(cluster.apply(pod), {"status": ready}, subresource="status")
    crash = threading.Timer(
        1, cluster.patch, [pod, {"status": {"phase": "Failed"}}, "merge", "status"]
    )
    crash.start()
    assert diagnosis(cluster, pod)["pod"] == "app"
    crash.join()


def test_an_account_that_may_only_get_can_wait(cluster, namespace, tmp_path):
    account = cluster.new_account(namespace)
    cluster.grant(
        account, [{"apiGroups": ["apps"], "resources": ["*"], "verbs": ["get"]}], namespace
    )
    cluster.apply(workload("app", namespace, readinessProbe=PROBE))
    kubeconfig = cluster.kubeconfig_for(account, tmp_path / "kubeconfig")
    options = {"name": "app", "namespace": namespace, "kubeconfig": kubeconfig}
    eventually(lambda: "0 of 1 pods" in fails("rollout", timeout=1, **options)["msg"])
    with meanwhile(lambda: mark_pods_ready(cluster, namespace)):
        assert succeeds("rollout", **options)["ready"]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_pod_security_refusal(cluster, kind):
    namespace = cluster.new_namespace({"pod-security.kubernetes.io/enforce": "baseline"})
    eventually(lambda: cluster.get("v1", "ServiceAccount", "default", namespace))
    app = cluster.apply(workload("app", namespace, kind=kind, pod={"hostNetwork": True}))
    found = diagnosis(cluster, app)
    assert found["cause"] == "pod_security"
    assert "hostNetwork=true" in found["message"]


def test_quota_refusal(cluster, namespace):
    quota = manifest("v1", "ResourceQuota", "none", namespace, spec={"hard": {"pods": "0"}})
    cluster.patch(
        cluster.apply(quota),
        {"status": {"hard": {"pods": "0"}, "used": {"pods": "0"}}},
        subresource="status",
    )
    eventually(lambda: cluster.get("v1", "ServiceAccount", "default", namespace))
    found = diagnosis(cluster, cluster.apply(workload("app", namespace)))
    assert (found["cause"], found["reason"]) == ("quota", "FailedCreate")


def test_states_that_other_tools_call_ready(cluster, namespace):
    nowhere = cluster.apply(workload("agent", namespace, kind="DaemonSet"))
    assert diagnosis(cluster, nowhere)["cause"] == "unschedulable"

    spec = {"selector": {"app": "none"}, "ports": [{"port": 80}]}
    empty = cluster.apply(manifest("v1", "Service", "empty", namespace, spec=spec))
    assert diagnosis(cluster, empty, timeout=0)["reason"] == "NoEndpoints"


def test_a_custom_resource_needs_a_status(cluster, namespace, group):
    cluster.apply(crd(group))
    thing = cluster.apply(widget(group, "w", namespace))
    version = {"api_version": f"{group}/v1"}
    assert diagnosis(cluster, thing, timeout=1, **version)["reason"] == "NoStatus"

    in_a_set = succeeds("resources", cluster, definition=thing, wait=True, grace=1)
    assert "may not be ready" in in_a_set["warnings"][0]

    def report(**condition):
        cluster.patch(thing, {"status": {"conditions": [condition]}}, subresource="status")

    report(type="Failure", status="True", message="the role broke")
    assert "the role broke" in diagnosis(cluster, thing, **version)["message"]
    with meanwhile(lambda: report(type="Ready", status="True")):
        assert succeeds(
            "rollout", cluster, kind="Widget", name="w", namespace=namespace, **version
        )["ready"]


def test_what_is_not_there(cluster, namespace):
    assert diagnosis(cluster, workload("typo", namespace), grace=0)["cause"] == "not_found"
    options = {"selector": "app=typo", "namespace": namespace}
    assert "no Deployment matches app=typo" in fails("rollout", cluster, **options)["msg"]
    assert not succeeds("rollout", cluster, check_mode=True, **options)["ready"]
    assert "namespace: needed" in fails("rollout", cluster, name="app")["msg"]
    assert "Deploymnet" in fails("rollout", cluster, kind="Deploymnet", **options)["msg"]
