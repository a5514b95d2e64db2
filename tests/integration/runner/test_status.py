"""Verdicts as they reach a resource: conditions, finalizers and Events."""

import base64
import json

import pytest

from support.cluster import unique
from support.gate import GATE_TASK, Gate
from support.operator import ANYTHING, FAILURE, conditions, crd
from support.waiting import eventually

pytestmark = pytest.mark.xdist_group("status")
TASKS = [
    GATE_TASK,
    """
    - block:
        - {name: Stumble, fail: {msg: stumbled}, when: stumble is defined}
      rescue:
        - debug: {msg: caught}
    - {name: Ask again, trimtab.k8s.requeue_after: {time: 1s}, when: again is defined}
    - {name: Fall, fail: {msg: "{{ fall }}"}, when: fall is defined}
    - name: Reach out
      raw: "true"
      vars: {ansible_connection: ssh, ansible_ssh_executable: "{{ unreachable }}"}
      delegate_to: 127.0.0.2
      when: unreachable is defined
    - {include_tasks: broken.yml, when: broken is defined}
    """,
]
STRING = {"type": "string"}
CONDITION = {"type": "object", "properties": {"type": STRING, "status": STRING}}
STRICT_STATUS = {
    "type": "object",
    "properties": {"conditions": {"type": "array", "items": CONDITION}},
}
PRUNING = {"type": "object", "properties": {"spec": ANYTHING, "status": STRICT_STATUS}}


def demanding(**properties):
    """A schema with conditions as Go operators declare them, and stricter where told."""
    properties = {"reason": STRING | {"minLength": 1}, "message": STRING} | properties
    properties = CONDITION["properties"] | {"observedGeneration": {"type": "integer"}} | properties
    condition = {"type": "object", "required": ["reason", "message"], "properties": properties}
    status = {"type": "object", "properties": {"conditions": {"type": "array", "items": condition}}}
    return {"type": "object", "properties": {"spec": ANYTHING, "status": status}}


PERIOD = "ansible.sdk.operatorframework.io/reconcile-period"


@pytest.fixture(scope="module")
def project(module_project):
    return module_project


@pytest.fixture(scope="module")
def operator(project):
    project.watch(TASKS, standardConditions=True)
    project.write("roles/thing/tasks/broken.yml", "- not: [yaml")
    project.watch(
        TASKS, "Guarded", finalizer={"name": "example.com/guard", "vars": {"going": True}}
    )
    project.watch(TASKS, "Pruned", definition={"schema": PRUNING})
    project.watch(TASKS, "Strict", definition={"schema": demanding()})
    terse = demanding(message=STRING | {"maxLength": 40})
    project.watch(TASKS, "Terse", definition={"schema": terse})
    closed = demanding(type=STRING | {"enum": ["Theirs"]})
    project.watch(TASKS, "Closed", definition={"schema": closed})
    project.watch(TASKS, "Quiet", manageStatus=False)
    project.watch(TASKS, "Global", definition={"scope": "Cluster"})
    # Stands in for ssh, so that a host is unreachable without any network traffic.
    project.write("no-ssh", "#!/bin/sh\necho no route >&2; exit 255").chmod(0o755)
    return project.start().wait_ready()


def history(cluster, obj, since, until):
    """Return each version of an object that the API server has stored since another."""
    path = cluster.path(obj["apiVersion"], obj["kind"], None, obj["metadata"]["namespace"])
    query = f"watch=1&timeoutSeconds=1&fieldSelector=metadata.name%3D{obj['metadata']['name']}"
    version = since["metadata"]["resourceVersion"]

    def read():
        lines = cluster.kubectl("get", "--raw", f"{path}?{query}&resourceVersion={version}")
        versions = [json.loads(line)["object"] for line in lines.splitlines()]
        assert until in versions
        return versions

    return eventually(read)


def test_a_rescued_failure_is_a_success(cluster, project, operator):
    thing = project.wait_condition(project.create({"stumble": True}))
    found = conditions(thing)
    assert {name: each["status"] for name, each in found.items()} == {
        "Running": "True",
        "Successful": "True",
        "Failure": "False",
        "Ready": "True",
        "Reconciling": "False",
        "Stalled": "False",
    }
    assert set(found["Running"]["ansibleResult"]) == {
        "ok",
        "changed",
        "skipped",
        "failures",
        "completion",
    }
    assert thing["status"]["observedGeneration"] == 1
    name = f"things.{project.group}/{thing['metadata']['name']}"
    cluster.kubectl("wait", "--for=condition=Ready", "-n", project.namespace, name)


@pytest.mark.parametrize("kind", ["Thing", "Global"])
def test_failure_retry_and_recovery_with_their_events(project, operator, kind):
    thing = project.create({"stumble": True, "fall": "fell"}, kind=kind)
    message = conditions(project.wait_condition(thing, "Failure"))["Failure"]["message"]
    assert all(part in message for part in ("Fall", "main.yml:", "fell"))
    assert "stumbled" not in message
    operator.wait_for(FAILURE, count=2, name=thing["metadata"]["name"])
    assert operator.causes(thing)[1] == ["retry"]
    project.edit(thing, fall=None)
    project.wait_condition(thing)

    def events():
        found = project.events(thing, "default" if kind == "Global" else None)
        assert len(found) == 2
        return {each["reason"]: each for each in found}

    failed = eventually(events)["ReconcileFailed"]
    assert (failed["type"], failed["message"]) == ("Warning", message)
    assert failed["count"] >= 2
    assert events()["ReconcileRecovered"]["type"] == "Normal"


def test_a_run_without_a_recap_still_fails_with_a_message(cluster, project, operator):
    thing = project.wait_condition(project.create({"broken": True}), "Stalled")
    assert "broken.yml" in conditions(thing)["Failure"]["message"]
    cluster.delete(thing)


def test_a_run_with_no_new_spec_makes_one_write_and_flips_nothing(cluster, project, operator):
    gate = Gate(project)
    thing = project.create(gate.spec, annotations={PERIOD: "1ms"})
    gate.wait()
    gate.open()
    operator.wait_success(thing)
    first = cluster.refresh(thing)
    operator.wait_success(thing, len(operator.causes(thing)) + 1)
    last = cluster.refresh(thing)
    cluster.delete(thing)
    versions = history(cluster, thing, first, last)
    versions = [conditions(each) for each in versions[: versions.index(last) + 1]]
    assert all(each["Successful"] == conditions(first)["Successful"] for each in versions)
    assert len({each["Running"]["ansibleResult"]["completion"] for each in versions}) == len(
        versions
    )


def test_a_new_spec_is_not_passed_off_as_done(cluster, project, operator):
    thing, gate = project.wait_condition(project.create()), Gate(project)
    project.edit(thing, **gate.spec)
    gate.wait()
    found = conditions(cluster.refresh(thing))
    assert [found[name]["status"] for name in ("Successful", "Ready", "Reconciling")] == [
        "False",
        "False",
        "True",
    ]
    gate.open()


def test_a_roles_own_status_survives_and_causes_no_rerun(cluster, project, operator):
    gate = Gate(project)
    thing = project.create(gate.spec)
    run = gate.wait()
    mine = {"type": "Mine", "status": "True", "lastHeartbeatTime": "2026-01-01T00:00:00+02:00"}
    status = {"url": "x", "conditions": [*run.refresh(thing)["status"]["conditions"], mine]}
    run.patch(thing, {"status": status}, subresource="status")
    gate.open()
    done = project.wait_condition(thing)
    assert (done["status"]["url"], conditions(done)["Mine"]) == ("x", mine)
    project.edit(thing, n=1)
    operator.wait_success(thing, 2)
    assert [run[0].partition(":")[0] for run in operator.causes(thing)] == ["created", "edited"]


def test_a_schema_that_prunes_our_fields_causes_no_loop(cluster, project, operator):
    pruned = project.create(kind="Pruned")
    operator.wait_success(pruned)
    assert conditions(cluster.refresh(pruned))["Successful"] == {
        "type": "Successful",
        "status": "True",
    }
    project.edit(pruned, n=1)
    operator.wait_success(pruned, 2)
    assert [run[0].partition(":")[0] for run in operator.causes(pruned)] == ["created", "edited"]


@pytest.mark.parametrize(("kind", "message"), [("Strict", "fell"), ("Terse", "Failed")])
def test_a_demanding_schema_gets_each_verdict(cluster, project, operator, kind, message):
    thing = project.wait_condition(project.create(kind=kind))
    project.edit(thing, fall="fell")
    found = conditions(project.wait_condition(thing, "Failure"))
    assert message in found["Failure"]["message"]
    assert found["Successful"]["status"] == "False"
    cluster.delete(thing)


def test_a_refused_verdict_is_told_and_retried_without_a_play(cluster, project, operator):
    thing = project.create(kind="Closed")
    event = eventually(lambda: project.events(thing))[0]
    assert (event["reason"], "Unsupported value" in event["message"]) == ("StatusRefused", True)
    cluster.apply(crd(project.group, "Closed"))
    project.wait_condition(thing)
    assert len(operator.causes(thing)) == 1


def test_a_verdict_that_cannot_be_written_is_kept_and_not_played_again(cluster, project, operator):
    gate = Gate(project)
    thing = project.create(gate.spec, labels={"blocked": "yes"})
    gate.wait()
    rule = {"apiGroups": [project.group], "apiVersions": ["*"], "operations": ["UPDATE"]}
    hook = {
        "name": "down.example.com",
        "clientConfig": {"service": {"namespace": project.namespace, "name": "absent"}},
        "rules": [rule | {"resources": ["things/status"]}],
        "objectSelector": {"matchLabels": {"blocked": "yes"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    webhook = cluster.apply(
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": unique("down")},
            "webhooks": [hook],
        }
    )

    def refused():
        try:
            cluster.patch(thing, {"status": {"probe": unique("p")}}, subresource="status")
        except AssertionError as error:
            return error.status == 500

    eventually(refused)
    gate.open()
    operator.wait_for("Reconciler error", count=2, name=thing["metadata"]["name"])
    cluster.delete(webhook)
    project.wait_condition(thing)
    assert len(operator.causes(thing)) == 1


def test_a_bad_period_annotation_fails_without_a_play(cluster, project, operator):
    thing, quiet = (
        project.create(kind=k, annotations={PERIOD: "soon"}) for k in ("Thing", "Quiet")
    )
    failure = conditions(project.wait_condition(thing, "Failure"))["Failure"]
    assert failure["message"].startswith("Unable to parse reconcile period annotation: 'soon'")
    assert "ansibleResult" not in failure
    operator.wait_runs(quiet)
    assert "status" not in cluster.refresh(quiet)
    kind = f"{project.group}/v1, Kind=Quiet"
    assert operator.metric("ansible_operator_reconcile_result", GVK=kind, result="failed") >= 1
    for each in (thing, quiet):
        cluster.delete(each)


def test_one_absurd_resource_fails_alone(cluster, project, operator):
    deep = '{"a":' * 3000 + "1" + "}" * 3000
    head = {"apiVersion": f"{project.group}/v1", "kind": "Thing", "metadata": {"name": "deep"}}
    path = cluster.path(head["apiVersion"], "Thing", None, project.namespace)
    cluster.kubectl(
        "create", "--raw", path, "-f", "-", input=f'{json.dumps(head)[:-1]},"spec":{deep}}}'
    )
    assert "nested more than 100 levels" in operator.wait_runs(head)["error"]
    assert '"Failure"' in cluster.kubectl("get", "--raw", f"{path}/deep")
    large = project.create({"blob": base64.b64encode(b"\xff" * 1_100_000).decode()})
    operator.wait_success(large)
    cluster.kubectl("delete", "--raw", f"{path}/deep")
    cluster.delete(large)


@pytest.mark.parametrize("trouble", ["fall", "unreachable", "again"])
def test_a_finalizer_is_kept_until_a_run_succeeds(cluster, project, operator, trouble):
    guarded = project.wait_condition(project.create(kind="Guarded"))
    assert guarded["metadata"]["finalizers"] == ["example.com/guard"]
    project.edit(guarded, **{trouble: str(project.directory / "no-ssh")})
    cluster.delete(guarded)
    name = guarded["metadata"]["name"]
    second = operator.wait_for("Run started", count=2, name=name, finalizing=True)
    assert second["causes"] == ["requeue_after" if trouble == "again" else "retry"]
    project.edit(guarded, stumble=True, **{trouble: None})
    eventually(lambda: cluster.refresh(guarded) is None)


def test_a_role_that_asks_again_is_neither_running_nor_done(project, operator):
    thing = project.create({"again": True})
    operator.wait_success(thing, 2)
    found = conditions(project.cluster.refresh(thing))
    assert (found["Running"]["reason"], found["Successful"]["status"]) == ("Requeued", "False")
    project.edit(thing, again=None)
    project.wait_condition(thing)


def test_a_failure_after_requeue_after_is_not_dropped(cluster, project, operator):
    thing = project.create({"again": True, "fall": "later"})
    assert "later" in operator.wait_runs(thing)["error"]
    cluster.delete(thing)


def test_deletion_during_a_run_waits_for_it_and_then_finalizes(cluster, project, operator):
    gate = Gate(project)
    guarded = project.create(gate.spec, kind="Guarded", finalizers=["example.com/theirs"])
    gate.wait()
    cluster.delete(guarded)
    gate.open()
    operator.wait_success(guarded, 2)
    steps = operator.logs("Run started", "Ansible-runner exited", name=guarded["metadata"]["name"])
    assert [each.get("finalizing") for each in steps] == [False, None, True, None]
    assert cluster.refresh(guarded)["metadata"]["finalizers"] == ["example.com/theirs"]
