"""What pods' states and logs are taken to mean, and how long each is tolerated."""

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._readiness.diagnosis import from_pod
from ansible_collections.trimtab.k8s.plugins.module_utils._readiness.verdicts import (
    READY,
    Patience,
    Readiness,
)
from ansible_collections.trimtab.k8s.plugins.module_utils._readiness.wait import Progress
from support.collection_objects import manifest, workload

WAITING = Readiness(False, "0 of 1 pods are available")


def examine(state, log="", events=(), **status):
    statuses = [{"name": "main", "image": "app:1", "state": state, **status}]
    pod = manifest("v1", "Pod", "p", "shop", status={"containerStatuses": statuses})
    return from_pod(pod, events, log)


def crashed(restarts, reason="Error", state=None):
    last = {"terminated": {"exitCode": 1, "reason": reason}}
    state = state or {"waiting": {"reason": "CrashLoopBackOff"}}
    return examine(state, restartCount=restarts, lastState=last)


@pytest.mark.parametrize(
    ("line", "port"),
    [
        ("[ALERT] 001/000000 (47) : Starting proxy stats: cannot bind socket [0.0.0.0:1936]", 1936),
        ("[ALERT] frontend a: cannot bind socket (Address already in use) for [:::8443]", 8443),
        ("E0101 10:20:30.1 main.go:77] listen tcp :8080: bind: address already in use", 8080),
        ("nginx: [emerg] bind() to [::]:80 failed (98: Address already in use)", 80),
        ("Error: listen EADDRINUSE: address already in use :::3000", 3000),
        ("12:30:45 OSError: [Errno 98] Address already in use", None),
    ],
)
def test_bind_failures(line, port):
    finding = examine({"running": {"startedAt": "now"}}, f"start\n\x1b[31m{line}\x1b[0m\nretrying")
    assert (finding.cause, finding.port) == ("bind_failure", port)
    assert finding.message.endswith(line)


DENIAL = 'User "app" cannot list resource "nodes" in API group "" at the cluster scope'


@pytest.mark.parametrize(
    ("state", "log", "cause", "is_doomed"),
    [
        ("running", [f"WARN feature disabled: {DENIAL}; continuing"] * 5, "not_ready", False),
        ("running", ["debug port: address already in use, skipping"], "not_ready", False),
        ("running", [DENIAL], "rbac", False),
        ("running", [DENIAL] * 3, "rbac", True),
        ("terminated", [DENIAL], "rbac", True),
    ],
)
def test_a_complaint_that_the_program_gets_over_dooms_nothing(state, log, cause, is_doomed):
    finding = examine({state: {"startedAt": "now"}}, "\n".join(log))
    assert (finding.cause, finding.patience is not Patience.ENDLESS) == (cause, is_doomed)


def test_a_low_port_has_its_own_remedy():
    log = "listen tcp :80: bind: permission denied"
    assert "NET_BIND_SERVICE" in examine({"running": {"startedAt": "now"}}, log).remedy


@pytest.mark.parametrize(
    ("answer", "patience"),
    [
        ("manifest unknown", Patience.NORMAL),
        ("pull access denied", Patience.NORMAL),
        ("429 Too Many Requests", Patience.ENDLESS),
        ("i/o timeout", Patience.ENDLESS),
    ],
)
def test_only_a_refused_pull_is_doomed(answer, patience):
    events = [{"type": "Warning", "message": f"Failed to pull image: {answer}"}]
    assert examine({"waiting": {"reason": "ImagePullBackOff"}}, events=events).patience is patience


def test_a_mount_that_has_since_worked_is_forgotten():
    failure = {"reason": "FailedMount", "message": 'secret "tls" not found'}
    creating = {"waiting": {"reason": "ContainerCreating"}}
    assert examine(creating, events=[failure]).cause == "missing_secret"
    assert examine(creating, events=[failure, {"reason": "Pulling"}]).cause == "not_ready"


def test_a_crash_loop_is_timed_from_the_first_crash_and_needs_three_restarts():
    running = {"running": {"startedAt": "now"}}
    progress = Progress(WAITING, 0)
    for now, finding in ((0, crashed(1)), (20, crashed(2, state=running)), (40, crashed(2))):
        progress.note([finding], now)
        assert progress.doom(now, 30) is None
    progress.note([crashed(3, state=running)], 50)
    assert progress.doom(50, 30) is None
    progress.note([crashed(3)], 51)
    assert progress.doom(51, 30).cause == "crash_loop"


def test_trouble_that_ended_starts_its_grace_afresh():
    progress = Progress(WAITING, 0)
    for now, findings in (
        (0, [crashed(1, "OOMKilled")]),
        (20, []),
        (25, [crashed(1, "OOMKilled")]),
    ):
        progress.note(findings, now)
    assert progress.doom(54, 30) is None
    assert progress.doom(55, 30).cause == "out_of_memory"


def test_a_container_without_a_probe_must_stay_up_for_a_while():
    progress = Progress(WAITING, 0)
    progress.observe(READY, 10)
    assert progress.is_steady(workload("a", readinessProbe={"exec": {}}), 10)
    assert not progress.is_steady(workload("a"), 11)
    assert progress.is_steady(workload("a"), 14)
    progress.note([crashed(1)], 5)
    assert not progress.is_steady(workload("a"), 14)
