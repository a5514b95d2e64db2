"""Which changes start a run. A change that must not is followed by one that must."""

from contextlib import closing, suppress
from datetime import UTC, datetime

import psutil
import pytest

from support.cluster import Refused, unique
from support.gate import GATE_TASK, Gate
from support.operator import Project, config_map, is_alive, pod_spec
from support.waiting import eventually

pytestmark = pytest.mark.xdist_group("triggers")
SELF_EDIT = """
- kubernetes.core.k8s:
    api_version: "{{ api }}"
    kind: Looper
    name: "{{ ansible_operator_meta.name }}"
    namespace: "{{ ansible_operator_meta.namespace }}"
    definition: {spec: {round: "{{ round | int + 1 }}"}}
"""
KEEP_POD = """
- kubernetes.core.k8s:
    definition: "{{ pod }}"
    namespace: "{{ ansible_operator_meta.namespace }}"
    apply: "{{ apply }}"
"""


@pytest.fixture(scope="module")
def project(module_project):
    return module_project


@pytest.fixture(scope="module")
def operator(project):
    project.watch(GATE_TASK, blacklist=[{"version": "v1", "kind": "ServiceAccount"}])
    project.watch(GATE_TASK, "Echo", triggerOnOwnWrites=True)
    project.watch(GATE_TASK, "Reader", watchReadResources=True)
    project.watch(GATE_TASK, "Wide", watchClusterScopedResources=True, watchAnnotationsChanges=True)
    project.watch(SELF_EDIT, "Looper", vars={"api": f"{project.group}/v1"})
    project.watch([KEEP_POD, GATE_TASK, KEEP_POD], "Hasty", snakeCaseParameters=False)
    project.watch(GATE_TASK, "Global", definition={"scope": "Cluster"})
    project.watch(GATE_TASK, "Labelled", selector={"matchLabels": {"mine": "yes"}})
    finalizer = {"name": "example.com/picky", "vars": {"going": True}}
    project.watch(
        GATE_TASK, "Picky", selector={"matchLabels": {"mine": "yes"}}, finalizer=finalizer
    )
    return project.start(WATCH_NAMESPACE=f" {project.namespace} ,default").wait_ready()


@pytest.fixture
def run_once(project, operator):
    """Create a resource, and act as its first run."""

    def run_once(act, kind="Thing"):
        gate = Gate(project)
        resource = project.create(gate.spec, kind=kind)
        result = act(gate.wait())
        gate.open()
        operator.wait_success(resource)
        return resource, result

    return run_once


def reasons(operator, resource, count):
    operator.wait_runs(resource, count)
    return [
        " + ".join(cause.partition(":")[0] for cause in run) for run in operator.causes(resource)
    ]


def test_a_runs_own_writes_and_deletions_start_nothing(cluster, project, operator, run_once):
    def act(run):
        kept, dropped = (run.apply(config_map(unique("own")), project.namespace) for _ in range(2))
        run.patch(kept, {"data": {"a": "1"}})
        run.delete(dropped)
        return kept

    thing, kept = run_once(act)
    cluster.patch(thing, {"metadata": {"labels": {"a": "b"}, "annotations": {"a": "b"}}})
    cluster.patch(thing, {"status": {"theirs": 1}}, subresource="status")
    cluster.patch(kept, {"data": {"b": "1"}})
    assert reasons(operator, thing, 2) == ["created", "dependent changed"]
    assert "data.b" in operator.causes(thing)[1][0]


def test_a_watch_key_restores_triggering_on_own_writes(project, operator, run_once):
    def act(run):
        run.patch(run.apply(config_map(unique("own")), project.namespace), {"data": {"a": "1"}})

    echo, _ = run_once(act, "Echo")
    assert reasons(operator, echo, 2) == ["created", "dependent changed"]


def test_a_write_to_another_watched_resource_starts_that_one(project, operator, run_once):
    child = {"apiVersion": f"{project.group}/v1", "kind": "Echo", "metadata": {"name": "child"}}
    run_once(lambda run: run.apply(child, project.namespace))
    assert reasons(operator, child, 1) == ["created"]


def test_a_blacklisted_kind_is_owned_but_not_watched(cluster, project, operator, run_once):
    def act(run):
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "listed"}}
        return run.apply(account, project.namespace)

    thing, account = run_once(act)
    assert account["metadata"]["ownerReferences"]
    cluster.delete(account)
    project.edit(thing, n=1)
    assert reasons(operator, thing, 2) == ["created", "edited"]


def test_annotated_dependents_trigger_with_watch_namespace_set(cluster, operator, run_once):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
    wanted = [role | {"metadata": {"name": unique("wide")}}, config_map(unique("far"))]
    wide, made = run_once(lambda run: [run.apply(each, "default") for each in wanted], "Wide")
    for count, each in enumerate(made, 2):
        cluster.delete(each)
        operator.wait_runs(wide, count)
    cluster.patch(wide, {"metadata": {"annotations": {"poke": "1"}}})
    assert reasons(operator, wide, 4) == ["created", *["dependent deleted"] * 2, "edited"]


def test_other_namespaces_are_not_watched(project, operator, namespace):
    outside = project.create(namespace=namespace)
    operator.wait_success(project.create())
    assert operator.causes(outside) == []


def test_what_a_role_read_triggers_without_being_owned(cluster, project, operator, run_once):
    here = project.namespace
    read, unread = (cluster.apply(config_map(unique("input")), here) for _ in range(2))
    gate = Gate(project)
    reader = project.create(gate.spec, kind="Reader")

    def next_run_reads():
        run = gate.wait()
        run.refresh(read)
        run.get("v1", "Secret", "not-yet", here)
        run.request("GET", f"/api/v1/namespaces/{here}/configmaps?labelSelector=role%3Dinput")
        count = len(operator.causes(reader))
        gate.open()
        operator.wait_success(reader, count)
        gate.shut()

    next_run_reads()
    cluster.patch(unread, {"data": {"a": "1"}})
    cluster.apply(config_map(read["metadata"]["name"]), here, manager="bystander")
    cluster.patch(read, {"data": {"a": "1"}})
    next_run_reads()
    cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "not-yet"}}, here)
    next_run_reads()
    cluster.apply(config_map("labelled", labels={"role": "input"}), here)
    next_run_reads()
    assert [[cause.split(" (by")[0] for cause in run] for run in operator.causes(reader)[1:]] == [
        [f"input changed: ConfigMap {here}/{read['metadata']['name']}, data"],
        [f"input changed: Secret {here}/not-yet"],
        [f"input changed: ConfigMap {here}/labelled"],
    ]


def test_the_selector_starts_stops_and_still_finalizes(cluster, project, operator):
    picky = project.create(kind="Picky")
    theirs = project.create(kind="Picky", finalizers=["example.com/picky"])
    cluster.delete(theirs)
    cluster.patch(picky, {"metadata": {"labels": {"mine": "yes"}}})
    operator.wait_success(picky)
    cluster.patch(picky, {"metadata": {"labels": {"mine": None}}, "spec": {"n": 1}})
    cluster.delete(picky)
    assert reasons(operator, picky, 2) == ["created", "deleting"]
    assert cluster.refresh(picky) is None
    assert cluster.refresh(theirs)


@pytest.mark.slow
def test_after_a_restart_only_the_operator_that_ran_it_finalizes(cluster, tmp_path):
    with closing(Project(cluster, tmp_path)) as project:
        finalizer = {"name": "example.com/shared", "vars": {"going": True}}
        selector = {"matchLabels": {"team": "${TEAM}"}}
        project.watch(
            GATE_TASK, selector=selector, finalizer=finalizer, watchAnnotationsChanges=True
        )
        ours = project.create(labels={"team": "a"})
        mark = {"trimtab/finalized-by": '{"example.com/shared": "team in (b)"}'}
        others = [
            project.create(finalizers=[finalizer["name"]], annotations=notes)
            for notes in ({}, mark)
        ]
        first = project.start(TEAM="a")
        first.wait_success(ours)
        first.stop()
        cluster.patch(ours, {"metadata": {"labels": None}})
        for each in (*others, ours):
            cluster.delete(each)
        second = project.start(TEAM="a")
        second.wait_success(ours)
        assert (len(first.causes(ours)), cluster.refresh(ours)) == (1, None)
        assert all(cluster.refresh(each) and not second.causes(each) for each in others)


def test_one_creation_costs_one_run_however_many_namespaces_are_watched(project, operator):
    resources = [project.create(kind="Global") for _ in range(6)]
    for each in resources:
        operator.wait_success(each)
    project.edit(resources[0], n=1)
    assert reasons(operator, resources[0], 2) == ["created", "edited"]
    assert [len(operator.causes(each)) for each in resources[1:]] == [1] * 5


@pytest.mark.parametrize("finalizers", [[], ["example.com/theirs"]])
def test_deleting_a_resource_with_no_clean_up_stops_its_run(cluster, project, operator, finalizers):
    gate = Gate(project)
    thing = project.create(gate.spec, finalizers=finalizers)
    run = gate.wait()
    waiting = [p for p in operator.descendants() if str(gate.path) in command_line(p)]
    cluster.delete(thing)
    operator.wait_for("Run stopped", name=thing["metadata"]["name"])
    assert waiting and not any(map(is_alive, waiting))
    with pytest.raises(Refused, match="401"):
        run.request("GET", "/version")


def command_line(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


@pytest.mark.parametrize("act", ["delete", "unlabel"])
def test_a_run_that_deletes_or_deselects_its_own_resource_goes_on(project, operator, act):
    gate = Gate(project)
    resource = project.create(gate.spec, kind="Labelled", labels={"mine": "yes"})
    run = gate.wait()
    run.delete(resource) if act == "delete" else run.patch(resource, {"metadata": {"labels": None}})
    operator.wait_success(project.create(kind="Labelled", labels={"mine": "yes"}))
    gate.open()
    operator.wait_success(resource)


def helper_pod(**metadata):
    metadata = {"name": unique("helper"), **metadata}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec()}


def report(cluster, pod, ready, phase="Running"):
    probed = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    condition = {"type": "Ready", "status": str(ready), "lastProbeTime": probed}
    status = {"phase": phase, "message": unique("beat"), "conditions": [condition]}
    cluster.patch(pod, {"status": status}, subresource="status")


def schedule_pod(cluster, pod):
    binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": "absent"}}
    cluster.request("POST", f"{cluster.path_of(pod)}/binding", binding)


def test_each_step_of_progress_starts_one_run(cluster, project, operator, run_once):
    thing, pod = run_once(lambda run: run.apply(helper_pod(), project.namespace))
    for count, ready in enumerate([True, False], 2):
        for _ in range(2):  # the second is a heartbeat
            report(cluster, pod, ready)
            operator.wait_runs(thing, count)
    report(cluster, pod, False, "Succeeded")
    assert reasons(operator, thing, 4) == ["created", *["dependent progressed"] * 3]
    news = [run[0].rpartition(", ")[2] for run in operator.causes(thing)[1:]]
    assert news == ["ready", "not ready", "finished"]


@pytest.mark.parametrize("look", ["get", "list", "watch", None])
def test_progress_during_a_run_starts_another_unless_it_was_seen(
    cluster, project, operator, run_once, look
):
    def act(run):
        pod = run.apply(helper_pod(), project.namespace)
        report(cluster, pod, True)
        if look == "watch":
            query = f"watch=1&timeoutSeconds=1&resourceVersion={pod['metadata']['resourceVersion']}"
            path = f"{run.path('v1', 'Pod', None, project.namespace)}?{query}"
            eventually(lambda: '"Ready"' in run.kubectl("get", "--raw", path))
        elif look:
            run.refresh(pod) if look == "get" else run.list("v1", "Pod", project.namespace)
        return pod

    thing, pod = run_once(act)
    expected = ["created", *["dependent progressed"] * (not look)]
    operator.wait_runs(thing, len(expected))
    cluster.patch(pod, {"metadata": {"labels": {"drift": "yes"}}})
    assert reasons(operator, thing, len(expected) + 1) == [*expected, "dependent changed"]


@pytest.mark.parametrize("apply", [False, True])
def test_progress_that_a_task_met_only_in_passing_is_not_seen(cluster, project, operator, apply):
    gate, pod = Gate(project), helper_pod(namespace=project.namespace)
    hasty = project.create({"pod": pod, "apply": apply, **gate.spec}, kind="Hasty")
    gate.wait()
    report(cluster, pod, True)
    gate.open()
    assert reasons(operator, hasty, 2) == ["created", "dependent progressed"]


@pytest.mark.parametrize("wanted_back", [False, True])
def test_a_helper_pod_that_the_run_deleted_starts_nothing(
    cluster, project, operator, run_once, wanted_back
):
    def act(run):
        wanted = helper_pod(finalizers=["example.com/slow"])
        pod, kept = (run.apply(each, project.namespace) for each in (wanted, helper_pod()))
        schedule_pod(cluster, pod)
        report(cluster, pod, True)
        run.delete(pod)
        if wanted_back:
            run.apply(wanted, project.namespace)
        return pod, kept

    thing, (pod, kept) = run_once(act)
    report(cluster, pod, False, "Succeeded")
    cluster.patch(pod, {"metadata": {"finalizers": None}})
    with suppress(Refused):  # the collector of pods on absent nodes may have been first
        cluster.request("DELETE", f"{cluster.path_of(pod)}?gracePeriodSeconds=0")
    if wanted_back:
        eventually(lambda: "dependent deleted" in str(operator.causes(thing)))
    else:
        cluster.patch(kept, {"metadata": {"labels": {"drift": "yes"}}})
        assert reasons(operator, thing, 2) == ["created", "dependent changed"]


def test_the_period_annotation_beats_the_flag(cluster, project, operator):
    thing = project.create(annotations={"ansible.sdk.operatorframework.io/reconcile-period": "1s"})
    assert reasons(operator, thing, 2)[:2] == ["created", "period"]
    cluster.delete(thing)


def loop_event(project, resource):
    return eventually(
        lambda: [e for e in project.events(resource) if e["reason"] == "ReconcileLoop"]
    )[0]


def test_a_role_that_edits_its_own_spec_is_slowed_down(cluster, project, operator):
    looper = project.create({"round": 0}, kind="Looper")
    assert "spec.round of Looper" in loop_event(project, looper)["message"]
    assert operator.metric("trimtab_looping_runs_total", controller="looper-v1-controller") >= 1
    cluster.delete(looper)


def test_a_fight_with_another_controller_is_named(cluster, project, operator):
    gate, contested = Gate(project), config_map(unique("contested"), {"colour": "ours"})
    thing = project.create(gate.spec)
    for count in range(1, 8):
        made = gate.wait().apply(contested, project.namespace, manager="role")
        gate.open()
        operator.wait_success(thing, count)
        gate.shut()
        cluster.patch(made, {"data": {"colour": "theirs"}})
    gate.open()
    message = loop_event(project, thing)["message"]
    assert "data.colour of ConfigMap" in message
    assert "(last by tests)" in message
