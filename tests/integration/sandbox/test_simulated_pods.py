"""The simulator beside the real controllers. Each test has a namespace in one shared sandbox."""

import json
import subprocess
import sys

import psutil
import pytest

from support.cluster import Cluster, Refused, unique
from support.collection_objects import manifest, secret, service
from support.waiting import eventually
from trimtab.errors import TrimtabError
from trimtab.tools.sandbox import Sandbox

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("simulated-pods")]

SIMULATOR = [sys.executable, "-m", "trimtab.tools.sandbox.pods"]
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("simulated"), simulate_pods=True).running() as running:
        yield running
        launcher = json.loads((running.directory / "trimtab-sandbox.json").read_text())["pid"]
        daemons = psutil.Process(launcher).children()
    assert len(daemons) == 4
    assert not any(daemon.is_running() for daemon in daemons)
    assert not running.directory.exists()


@pytest.fixture(scope="module")
def cluster(simulated):
    return Cluster(simulated.kubeconfig, simulated.kubectl)


@pytest.fixture
def create(cluster, namespace):
    eventually(lambda: cluster.get("v1", "ServiceAccount", "default", namespace))

    def create(api_version, kind, name, spec):
        obj = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}
        return cluster.apply(obj, namespace)

    return create


def pod_spec(*command, **more):
    return {"containers": [{"name": "main", "image": "app", "command": command}], **more}


def workload(name, **pod):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(**pod)}
    return {"selector": {"matchLabels": labels}, "template": template}


def job(policy, fate=None, **more):
    metadata = {"annotations": {"trimtab/simulate": fate} if fate else {}}
    return {"template": {"metadata": metadata, "spec": pod_spec(restartPolicy=policy)}, **more}


def await_status(cluster, obj, **fields):
    def check():
        status = cluster.refresh(obj)["status"]
        assert {name: status.get(name) for name in fields} == fields
        return status

    return eventually(check)


def await_condition(cluster, obj, name, status="True"):
    def check():
        conditions = cluster.refresh(obj)["status"].get("conditions", [])
        return [each for each in conditions if (each["type"], each["status"]) == (name, status)]

    return eventually(check)[0]


def test_workloads_turn_ready_roll_out_and_go_with_their_volumes(cluster, namespace, create):
    helpers = [
        {"name": "init", "image": "i"},
        {"name": "side", "image": "s", "restartPolicy": "Always"},
    ]
    web = workload("web", initContainers=helpers) | {"replicas": 2}
    web = create("apps/v1", "Deployment", "web", web)
    claims = [
        {"metadata": {"name": "plain"}, "spec": CLAIM},
        {"metadata": {"name": "fast"}, "spec": CLAIM | {"storageClassName": "fast"}},
    ]
    db = create("apps/v1", "StatefulSet", "db", workload("db") | {"volumeClaimTemplates": claims})
    agent = create("apps/v1", "DaemonSet", "agent", workload("agent"))
    balanced = {"type": "LoadBalancer", "selector": {"app": "web"}, "ports": [{"port": 80}]}
    service = create("v1", "Service", "web", balanced)

    await_status(cluster, web, availableReplicas=2)
    await_status(cluster, db, readyReplicas=1)
    await_status(cluster, agent, numberReady=1)
    assert eventually(lambda: cluster.refresh(service)["status"]["loadBalancer"])["ingress"]
    pods = cluster.list("v1", "Pod", namespace)
    assert len({pod["status"]["podIP"] for pod in pods}) == 4
    init, side = pods[-1]["status"]["initContainerStatuses"]
    assert (init["state"]["terminated"]["exitCode"], list(side["state"])) == (0, ["running"])
    bound = cluster.list("v1", "PersistentVolumeClaim", namespace)
    assert [claim["status"]["phase"] for claim in bound] == ["Bound", "Bound"]

    cluster.patch(web, {"spec": {"template": {"metadata": {"labels": {"release": "2"}}}}})
    await_status(cluster, web, observedGeneration=2, replicas=2, updatedReplicas=2, readyReplicas=2)

    for each in (web, db, agent, *bound):
        cluster.delete(each)
    eventually(lambda: not cluster.list("v1", "Pod", namespace))
    eventually(lambda: not cluster.list("v1", "PersistentVolume"))


def test_jobs_end_and_a_helper_pod_stays(cluster, create):
    helper = create("v1", "Pod", "helper", pod_spec("sleep", "infinity", restartPolicy="Never"))
    jobs = [
        (create("batch/v1", "Job", "a", job("Never", completions=2)), "Complete"),
        (create("batch/v1", "Job", "b", job("OnFailure")), "Complete"),
        (create("batch/v1", "Job", "c", job("Never", "Failed", backoffLimit=0)), "Failed"),
        (create("batch/v1", "Job", "d", job("OnFailure", "Failed", backoffLimit=2)), "Failed"),
    ]
    for each, outcome in jobs:
        await_condition(cluster, each, outcome)
    await_status(cluster, helper, phase="Running")
    cluster.delete(helper)
    eventually(lambda: not cluster.refresh(helper))


def test_an_annotation_on_the_namespace_or_the_pod_steers_it(cluster, namespace, create):
    def order(obj, fate):
        cluster.patch(obj, {"metadata": {"annotations": {"trimtab/simulate": fate}}})

    everything = cluster.get("v1", "Namespace", namespace)
    order(everything, "Pending")
    pod = create("v1", "Pod", "app", pod_spec())
    assert "held back" in await_condition(cluster, pod, "PodScheduled", "False")["message"]
    order(pod, "ready")
    eventually(lambda: "'ready', not one of" in json.dumps(cluster.refresh(pod)))
    order(pod, "Ready")
    await_condition(cluster, pod, "Ready")
    order(pod, "Failed")
    await_condition(cluster, pod, "Ready", "False")
    (container,) = cluster.refresh(pod)["status"]["containerStatuses"]
    assert container["state"]["waiting"]["reason"] == "CrashLoopBackOff"
    order(pod, None)
    order(everything, None)
    await_condition(cluster, pod, "Ready")


def test_a_pod_waits_for_its_claim(cluster, create):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "late"}}]
    pod = create("v1", "Pod", "app", pod_spec(volumes=volumes))
    assert '"late" not found' in await_condition(cluster, pod, "PodScheduled", "False")["message"]
    claim = create("v1", "PersistentVolumeClaim", "late", CLAIM | {"storageClassName": ""})
    await_condition(cluster, pod, "Ready")
    for each in (pod, claim):
        cluster.delete(each)
    eventually(lambda: not cluster.list("v1", "PersistentVolume"))


def test_a_sandbox_without_pods_does_not_pass_for_one_with_them(sandbox):
    with pytest.raises(TrimtabError, match="does not simulate pods"):
        Sandbox(sandbox.directory, simulate_pods=True).up()
    assert sandbox.is_up


def test_the_simulator_refuses_any_other_cluster(tmp_path):
    (kubeconfig := tmp_path / "config").write_text("current-context: production")
    refused = subprocess.run([*SIMULATOR, kubeconfig], capture_output=True, text=True)
    assert refused.returncode == 1
    assert "not the kubeconfig of a sandbox" in refused.stderr


def test_the_server_sends_nothing_to_a_webhook_behind_a_service(cluster, namespace, create):
    create("apps/v1", "Deployment", "hook", workload("hook"))
    cluster.apply(service("hook", namespace))
    hook = {
        "name": "hook.example.com",
        "clientConfig": {"service": {"name": "hook", "namespace": namespace, "port": 80}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [
            {"apiGroups": [""], "apiVersions": ["*"], "resources": ["secrets"], "operations": ["*"]}
        ],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = "ValidatingWebhookConfiguration"
    cluster.apply(manifest("admissionregistration.k8s.io/v1", kind, namespace, webhooks=[hook]))

    def refusal():
        try:
            cluster.apply(secret(unique("probe"), namespace))
        except Refused as error:
            return str(error)
        return ""

    eventually(lambda: "dial unix no-pod-network" in refusal())
