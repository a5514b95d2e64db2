"""The simulator's decisions, with a clock that the test holds."""

import math

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._router.trial_objects import TRIAL_OF
from trimtab.tools.sandbox.pods import kubelet
from trimtab.tools.sandbox.pods.fate import Fate, natural_lifetime
from trimtab.tools.sandbox.pods.steps import Write


def new_pod(*command, policy="Never", **spec):
    container = {"name": "main", "image": "app", "command": command}
    return {
        "metadata": {"name": "a", "namespace": "b", "uid": "c", "resourceVersion": "1"},
        "spec": {"restartPolicy": policy, "containers": [container], **spec},
        "status": {"phase": "Pending"},
    }


def settle(pod, now, fate=None):
    """Apply each write as the server would, and return when the pod is next due."""
    for _ in range(5):
        if not isinstance(step := kubelet.advance(pod, fate, now), Write):
            return step.until
        pod["status"] |= step.body["status"]
    pytest.fail("the pod never stops changing")


def is_ready(pod):
    return {each["type"]: each["status"] for each in pod["status"]["conditions"]}["Ready"] == "True"


@pytest.mark.parametrize(
    ("command", "seconds"),
    [
        ("sleep infinity", math.inf),
        ("bash -c mkdir -p /a\nsleep infinity\n", math.inf),
        ("tail -f /dev/null", math.inf),
        ("sh -c while true; do sleep 5; done", math.inf),
        ("sleep 3600", 3600),
        ("sleep 2h", 7200),
        ("sleep 1", 15),
        ("migrate --all", 15),
    ],
)
def test_a_bare_pod_runs_as_long_as_its_command_suggests(command, seconds):
    assert natural_lifetime(new_pod(*command.split(" "))) == seconds


def test_a_routers_trial_pod_outlives_other_pods_of_jobs():
    pod = new_pod(policy="OnFailure")
    pod["metadata"]["ownerReferences"] = [{"kind": "Job"}]
    assert natural_lifetime(pod) == 2
    pod["metadata"]["labels"] = {TRIAL_OF: "router"}
    assert natural_lifetime(pod) == math.inf


def test_a_bare_pod_starts_runs_and_succeeds():
    pod, now, seen = new_pod("migrate"), 100, []
    while now < math.inf:
        then, now = now, settle(pod, now)
        seen.append((then, pod["status"]["phase"], is_ready(pod)))
    assert seen == [(100, "Pending", False), (101, "Running", True), (116, "Succeeded", False)]


@pytest.mark.parametrize("fate", [None, *Fate])
@pytest.mark.parametrize("policy", ["Always", "OnFailure", "Never"])
def test_every_fate_settles_and_only_some_are_ready(fate, policy):
    pod = new_pod("sleep", "infinity", policy=policy)
    for now in (100, 101, 500):
        assert settle(pod, now, fate) > now
    cannot_end = fate is Fate.SUCCEEDED and policy == "Always"
    assert is_ready(pod) == (fate in (None, Fate.READY) or cannot_end)


def test_a_readiness_gate_holds_a_pod_until_its_owner_opens_it():
    pod = new_pod(policy="Always", readinessGates=[{"conditionType": "example.com/open"}])
    settle(pod, settle(pod, 100))
    assert (pod["status"]["phase"], is_ready(pod)) == ("Running", False)
    pod["status"]["conditions"].append({"type": "example.com/open", "status": "True"})
    settle(pod, 102)
    assert is_ready(pod)
