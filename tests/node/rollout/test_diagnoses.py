"""Rollouts that fail on real pods, each diagnosed long before its timeout of ten minutes.

All the broken workloads start together, so that the slow ones ripen while the others are examined.
"""

import threading

import pytest

from support.collection import call_module, fails, succeeds
from support.collection_objects import config_map, job, manifest, workload
from support.node import BUSYBOX, plan
from support.waiting import eventually

REGISTRY_PORT = 15000
NEVER = {"exec": {"command": ["false"]}, "periodSeconds": 60}
LIST_PODS = f"""
cd /var/run/secrets/kubernetes.io/serviceaccount
for attempt in 1 2 3; do curl -s --cacert ca.crt -H "Authorization: Bearer $(cat token)" \
  https://{plan.NODE_ADDRESS}:{plan.API_PORT}/api/v1/namespaces/$(cat namespace)/pods; done
sleep 600
"""


def shell(script, image=BUSYBOX):
    return {"image": image, "command": ["sh", "-c", script]}


def broken_workloads(debian):
    on_host = {"hostNetwork": True, "dnsPolicy": "Default"}
    volume = {"name": "tls", "secret": {"secretName": "absent-tls"}}
    return [
        workload("crash", **shell("echo 'no database at {{ db }}'; exit 3"), readinessProbe=NEVER),
        workload(
            "init",
            kind="StatefulSet",
            pod={"initContainers": [{"name": "prepare", **shell("echo bad schema; exit 4")}]},
            image=BUSYBOX,
        ),
        workload(
            "bind",
            kind="DaemonSet",
            **shell("httpd -p 1936; httpd -p 1936; sleep 600"),
            readinessProbe=NEVER,
        ),
        workload("rbac", pod=on_host, **shell(LIST_PODS, debian), readinessProbe=NEVER),
        # A registry that has no images at all.
        workload("registry", pod=on_host, **shell(f"httpd -f -h /tmp -p {REGISTRY_PORT}")),
        workload("never", image="localhost/absent:1", imagePullPolicy="Never"),
        workload("misspelt", image="localhost/Absent::1"),
        workload("env", image=BUSYBOX, envFrom=[{"configMapRef": {"name": "absent-settings"}}]),
        workload(
            "mount",
            pod={"volumes": [volume]},
            image=BUSYBOX,
            volumeMounts=[{"name": "tls", "mountPath": "/tls"}],
        ),
        workload("nowhere", pod={"nodeSelector": {"disk": "none"}}, image=BUSYBOX),
        job("migration", **shell("echo column exists; exit 5")),
    ]


@pytest.fixture(scope="module")
def broken(node, cluster):
    debian = node.images.build("localhost/rollout-curl:1", f"FROM {node.images.debian()}")
    namespace = cluster.new_namespace()
    options = {"namespace": namespace, "apply_set": "broken"}
    succeeds("resources", cluster, definition=broken_workloads(debian), **options)
    yield namespace
    succeeds("resources", cluster, state="absent", **options)


def diagnose(cluster, namespace, name, kind="Deployment"):
    options = {"kind": kind, "name": name, "namespace": namespace, "timeout": 600, "grace": 1}
    result = fails("rollout", cluster, **options)
    print(result["msg"])
    (found,) = result["diagnoses"]
    assert found["pod"].startswith(name)
    assert found["pod"] in result["msg"]
    assert found["remedy"] in result["msg"]
    return found


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("nowhere", "unschedulable", "didn't match Pod's node affinity/selector"),
        ("never", "bad_image", "localhost/absent:1"),
        ("misspelt", "bad_image", "invalid reference format"),
        ("env", "missing_configmap", "absent-settings does not exist"),
        ("mount", "missing_secret", "absent-tls does not exist"),
    ],
)
def test_a_pod_that_cannot_start(cluster, broken, name, cause, words):
    found = diagnose(cluster, broken, name)
    assert found["cause"] == cause
    assert words in found["message"]


def test_an_image_that_the_registry_lacks(cluster, broken):
    succeeds("rollout", cluster, name="registry", namespace=broken)
    image = f"localhost:{REGISTRY_PORT}/absent:1"
    options = {"namespace": broken, "definition": workload("pull", image=image)}
    (found,) = fails("resources", cluster, wait=True, grace=1, **options)["diagnoses"]
    succeeds("resources", cluster, state="absent", **options)
    assert found["cause"] == "bad_image"
    assert "not found" in found["message"]


def test_a_bind_failure_in_a_container_that_keeps_running(cluster, broken):
    found = diagnose(cluster, broken, "bind", "DaemonSet")
    assert found["cause"] == "bind_failure"
    assert "Address already in use" in found["message"]


def test_an_rbac_denial(cluster, broken):
    found = diagnose(cluster, broken, "rbac")
    assert found["cause"] == "rbac"
    assert f"serviceaccount:{broken}:default the right to list pods in namespace" in found["remedy"]


def test_a_failed_job(cluster, broken):
    found = diagnose(cluster, broken, "migration", "Job")
    assert (found["exit_code"], found["log"]) == (5, ["column exists"])


def test_trouble_that_passes_is_waited_out(cluster, namespace):
    late = workload("late", image=BUSYBOX, envFrom=[{"configMapRef": {"name": "late"}}])
    succeeds("resources", cluster, definition=late, namespace=namespace)
    options = {"name": "late", "namespace": namespace}

    def cause():
        return call_module("rollout", cluster, check_mode=True, **options)["diagnoses"][0]["cause"]

    eventually(lambda: cause() == "missing_configmap", interval=0.5)
    timer = threading.Timer(2, cluster.apply, [config_map("late", namespace)])
    timer.start()
    assert succeeds("rollout", cluster, **options)["ready"]
    timer.join()


def test_a_slow_start_is_not_blamed_for_a_denial(cluster, namespace):
    denial = 'User "app" cannot list resource "nodes" in API group "" at the cluster scope'
    probe = {"tcpSocket": {"port": 8000}, "periodSeconds": 1}
    slow = shell(f"echo '{denial}'; sleep 6; exec httpd -f -p 8000")
    options = {"definition": workload("slow", **slow, readinessProbe=probe), "namespace": namespace}
    assert succeeds("resources", cluster, wait=True, grace=1, **options)["unverified"] == []
    succeeds("resources", cluster, state="absent", **options)


def test_a_crash_loop(cluster, broken):
    found = diagnose(cluster, broken, "crash")
    assert (found["cause"], found["container"], found["exit_code"]) == ("crash_loop", "main", 3)
    assert found["log"] == ["no database at {{ db }}"]
    assert any(event.startswith("BackOff:") for event in found["events"])


def test_a_crash_loop_in_an_init_container(cluster, broken):
    found = diagnose(cluster, broken, "init", "StatefulSet")
    assert (found["cause"], found["container"], found["exit_code"]) == ("crash_loop", "prepare", 4)


def test_a_fix_is_not_blamed_for_the_old_revision(cluster, broken):
    service = {"selector": {"app": "crash"}, "ports": [{"port": 80}]}
    fixed = [workload("crash", image=BUSYBOX), manifest("v1", "Service", "crash", spec=service)]
    result = succeeds(
        "resources", cluster, definition=fixed, namespace=broken, force_conflicts=True
    )
    assert succeeds("rollout", cluster, objects=result["objects"], grace=0)["ready"]
    cluster.delete({**fixed[0], "metadata": {"name": "crash", "namespace": broken}})
