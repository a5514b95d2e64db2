"""Waiting, with real controllers but no kubelet. tests/node/rollout has the real pods."""

import threading

import pytest

from support.collection import fails, run_playbook, succeeds
from support.collection_objects import (
    crd,
    manifest,
    mark_pods_ready,
    meanwhile,
    pod_template,
    widget,
    workload,
    write_files,
)
from support.waiting import eventually

PROBE = {"tcpSocket": {"port": 80}}


def unverified(result):
    return {each["name"]: each["reason"] for each in result["unverified"]}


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
    cluster.apply(workload("agent", namespace, kind="DaemonSet"))
    result = succeeds("rollout", cluster, kind="DaemonSet", name="agent", namespace=namespace)
    assert (result["ready"], unverified(result)) == (False, {"agent": "NoMatchingNode"})

    spec = {"selector": {"app": "none"}, "ports": [{"port": 80}]}
    empty = cluster.apply(manifest("v1", "Service", "empty", namespace, spec=spec))
    assert diagnosis(cluster, empty, timeout=0)["reason"] == "NoEndpoints"


def test_a_custom_resource_needs_a_status(cluster, namespace, group):
    cluster.apply(crd(group))
    thing = cluster.apply(widget(group, "w", namespace))
    version = {"api_version": f"{group}/v1"}
    named = {"kind": "Widget", "name": "w", "namespace": namespace, **version}
    result = succeeds("rollout", cluster, timeout=0, **named)
    assert (result["ready"], unverified(result)) == (False, {"w": "NoStatus"})

    in_a_set = succeeds("resources", cluster, definition=thing, wait=True, grace=1)
    assert "may not be ready" in in_a_set["warnings"][0]
    assert unverified(in_a_set) == {"w": "NoStatus"}

    def report(**condition):
        cluster.patch(thing, {"status": {"conditions": [condition]}}, subresource="status")

    report(type="Failure", status="True", message="the role broke")
    assert "the role broke" in diagnosis(cluster, thing, **version)["message"]
    with meanwhile(lambda: report(type="Ready", status="True")):
        assert succeeds("rollout", cluster, **named)["ready"]


def test_an_update_that_waits_for_deletion_is_unverified(cluster, namespace):
    def apply(image):
        spec = {"updateStrategy": {"type": "OnDelete"}}
        app = workload("db", namespace, "StatefulSet", spec, image=image, readinessProbe=PROBE)
        return unverified(succeeds("resources", cluster, definition=app, wait=True))

    with meanwhile(lambda: mark_pods_ready(cluster, namespace)):
        assert apply("db:1") == {}
    assert apply("db:2") == {"db": "OnDelete"}


def test_a_failure_still_lists_what_is_unverified(cluster, namespace, group):
    cluster.apply(crd(group))
    things = [widget(group, name, namespace) for name in ("sick", "silent")]
    sick = {"conditions": [{"type": "Healthy", "status": "False", "message": "disk full"}]}
    cluster.patch(cluster.apply(things[0]), {"status": sick}, subresource="status")
    result = fails("resources", cluster, definition=things, wait=True, timeout=1)
    assert "Healthy is False: disk full" in result["msg"]
    assert unverified(result) == {"silent": "NoStatus"}


def test_a_subscription_is_as_ready_as_what_it_installed(cluster, namespace):
    def create(kind, name, status):
        definition, plural = crd("operators.coreos.com", ["v1alpha1"]), f"{kind.lower()}s"
        definition["metadata"]["name"] = f"{plural}.operators.coreos.com"
        definition["spec"]["names"] = {"kind": kind, "plural": plural}
        obj = manifest("operators.coreos.com/v1alpha1", kind, name, namespace)
        succeeds("resources", cluster, definition=[definition, obj])
        cluster.patch(obj, {"status": status}, subresource="status")
        return obj

    create("ClusterServiceVersion", "a.v1", {"phase": "Failed", "message": "no OperatorGroup"})
    wanted = create("Subscription", "a", {"state": "AtLatestKnown", "installedCSV": "a.v1"})
    found = diagnosis(cluster, wanted, api_version=wanted["apiVersion"], grace=0)
    assert found["message"].endswith("a.v1: its phase is Failed: no OperatorGroup")
    create("ClusterServiceVersion", "a.v1", {"phase": "Succeeded"})
    assert unverified(succeeds("resources", cluster, definition=wanted, wait=True)) == {}


def test_the_users_own_condition_replaces_the_rule(cluster, namespace, group):
    cluster.apply(crd(group))
    thing = cluster.apply(widget(group, "w", namespace))
    conditions = [{"type": "Ready", "status": "False"}, {"type": "Seeded", "status": "True"}]
    status = {"conditions": conditions, "nodes": [{"a.b": 3}]}
    cluster.patch(thing, {"status": status}, subresource="status")

    def options(**entry):
        wait_for = [{"kind": "Widget", **entry}]
        return {"definition": widget(group, "w", namespace), "wait_for": wait_for, "timeout": 0}

    for entry in (
        {"condition": "Seeded"},
        {"condition": "Ready", "status": False},
        {"field": 'status.nodes[0]["a.b"]', "value": "3"},
        {"field": ".status.nodes"},
    ):
        assert unverified(succeeds("resources", cluster, **options(**entry))) == {}
    for entry, words in (
        ({"condition": "Migrated"}, "Migrated is not reported"),
        ({"field": "status.nodes[1].a", "value": 1}, "to be 1, and it is not set"),
    ):
        assert words in fails("resources", cluster, **options(**entry))["msg"]
    named = {"api_version": f"{group}/v1", "kind": "Widget", "name": "w", "namespace": namespace}
    wait_for = options(condition="Seeded")["wait_for"]
    assert succeeds("rollout", cluster, wait_for=wait_for, **named)["ready"]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"kind": "ConfigMpa", "condition": "Ready"}, "no object matches ConfigMpa"),
        ({}, "either condition or field"),
        ({"condition": "Ready", "value": "x"}, "status goes with condition"),
        ({"condition": "Ready", "status": "up"}, "must be True, False or Unknown"),
        ({"field": "{.status.phase}"}, "is no path"),
    ],
)
def test_a_bad_condition_is_refused_before_any_write(cluster, namespace, entry, words):
    options = {"definition": manifest("v1", "ConfigMap", "a", namespace)}
    result = fails("resources", cluster, wait_for=[{"kind": "ConfigMap"} | entry], **options)
    assert words in result["msg"]
    assert not cluster.get("v1", "ConfigMap", "a", namespace)


def test_the_role_hands_on_an_operators_condition(cluster, namespace, tmp_path):
    src = write_files(tmp_path / "src", {"a.yaml": [manifest("v1", "ConfigMap", "a")]})
    wait_for = [{"kind": "ConfigMap", "field": "data.token"}]
    entry = {"name": "a", "src": str(src), "namespace": namespace, "wait_for": wait_for}
    variables = {"operator_instances": [entry], "operator_wait_timeout": 0}
    task = {"ansible.builtin.include_role": {"name": "trimtab.k8s.operator"}, "vars": variables}
    done = run_playbook([task], directory=tmp_path, cluster=cluster, check=False)
    assert "wait_for wants data.token to be set" in done.stdout


def test_what_is_not_there(cluster, namespace):
    assert diagnosis(cluster, workload("typo", namespace), grace=0)["cause"] == "not_found"
    options = {"selector": "app=typo", "namespace": namespace}
    assert "no Deployment matches app=typo" in fails("rollout", cluster, **options)["msg"]
    assert not succeeds("rollout", cluster, check_mode=True, **options)["ready"]
    assert "Deployment default/app" in fails("rollout", cluster, name="app", grace=0)["msg"]
    assert "Deploymnet" in fails("rollout", cluster, kind="Deploymnet", **options)["msg"]
