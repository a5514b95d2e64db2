"""`trimtab pause`, `resume`, `reconcile` and `get`, on real runners."""

import json
import signal
import subprocess

import pytest

from support.cluster import Cluster, unique
from support.gate import GATE_TASK, Gate
from support.operator import ANYTHING, ENGINE, conditions
from support.relay import TRIMTAB, invoke, naming, replica_name, replicas, rule
from support.waiting import eventually
from trimtab.model.objects import GVK, Key
from trimtab.model.shards import shard_of
from trimtab.model.steering import PAUSED, REQUEST

TASKS = """
- name: Keep a page
  kubernetes.core.k8s:
    definition:
      apiVersion: v1
      kind: ConfigMap
      metadata: "{{ ansible_operator_meta }}"
      data: {page: "{{ page }} RELEASE"}
  when: page is defined
- name: Check {{ admin_password | default('nothing') }}
  ansible.builtin.assert: {that: not broken | default(false), fail_msg: it is broken}
"""
PRUNING = {
    "type": "object",
    "properties": {"spec": ANYTHING, "status": {"type": "object", "properties": {}}},
}


def annotate(project, obj, annotations):
    return project.cluster.patch(obj, {"metadata": {"annotations": annotations}})


def page_of(project, thing):
    return project.cluster.get("v1", "ConfigMap", thing["metadata"]["name"], project.namespace)


def get(cluster, *arguments, code=0):
    items = json.loads(invoke(cluster, "get", *arguments, "-o", "json", code=code).stdout)["items"]
    return {each["resource"]["name"]: each for each in items}


def reasons(operator, obj):
    return [{cause.partition(":")[0] for cause in run} for run in operator.causes(obj)]


def wait_announced(project, count=1):
    def shards():
        project.operators[-1].wait_for("Relaying")
        known = replicas(project.cluster, project.namespace).values()
        return len(known) == count and all(each["shards"] for each in known)

    eventually(shards)


class TestOneRunner:
    @pytest.fixture(scope="class")
    @classmethod
    def project(cls, module_project):
        project, tasks = module_project, [GATE_TASK, TASKS]
        finalizer = {"name": "example.com/clean", "vars": {"leaving": True}}
        keys = {"standardConditions": True, "watchAnnotationsChanges": True}
        project.watch(tasks, finalizer=finalizer, **keys)
        project.watch(tasks, "Unmanaged", manageStatus=False)
        project.watch(tasks, "Pruned", definition={"schema": PRUNING})
        project.watch(tasks, "Mute", manageStatus=False, selector={"matchLabels": {"ours": "yes"}})
        account = project.cluster.new_account(project.namespace)
        everything = [rule("", ["configmaps", "events"], ["*"])]
        everything += [rule("coordination.k8s.io", ["leases"], ["*"])]
        everything += [rule(project.group, ["things", "unmanageds", "pruneds", "*/status"], ["*"])]
        everything += [rule(project.group, ["mutes"], ["get", "list", "watch"])]
        project.cluster.grant(account, everything)
        kubeconfig = project.cluster.kubeconfig_for(account, project.directory / "kubeconfig")
        project.start(f"--leader-election-namespace={project.namespace}", kubeconfig=kubeconfig)
        wait_announced(project)
        return project

    @pytest.fixture
    def operator(self, project):
        return project.operators[0]

    def test_a_pause_lets_a_run_end_and_loses_no_cause(self, project, operator, cluster):
        gate = Gate(project)
        thing = project.create({"page": "one", **gate.spec})
        gate.wait()
        waited = invoke(cluster, "pause", *naming(thing), "--wait", "--timeout=1s", code=1)
        assert "no operator has confirmed" in waited.stderr
        assert "Paused" not in conditions(cluster.refresh(thing))
        gate.open()
        assert "already paused" in invoke(cluster, "pause", *naming(thing), "--wait").stdout
        operator.wait_success(thing)

        cluster.patch(page_of(project, thing), {"data": {"page": "drift"}})
        project.edit(thing, page="two")
        paused = project.wait_condition(thing, "Paused")
        assert paused["status"]["observedGeneration"] == 1
        assert conditions(paused)["Ready"]["observedGeneration"] == 1
        assert "it is paused" in invoke(cluster, "reconcile", *naming(thing), code=1).stderr
        assert (
            "none while it is paused; waiting: edited"
            in invoke(cluster, "why", *naming(thing)).stdout
        )
        row = invoke(cluster, "get", *naming(thing)).stdout.splitlines()[1].split()
        assert (row[1], row[-3:]) == ("pending", ["on", "resume", "yes"])
        assert page_of(project, thing)["data"]["page"] == "drift"

        invoke(cluster, "resume", *naming(thing))
        operator.wait_success(thing, 2)
        assert page_of(project, thing)["data"]["page"] == "two RELEASE"
        assert "Paused" not in conditions(cluster.refresh(thing))

        # With nothing to catch up on, a pause and its end cost no run.
        annotate(project, thing, {PAUSED: "True"})
        project.wait_condition(thing, "Paused")
        annotate(project, thing, {PAUSED: "false"})
        eventually(lambda: "Paused" not in conditions(cluster.refresh(thing)))
        invoke(cluster, "reconcile", *naming(thing))
        assert reasons(operator, thing) == [
            {"created"},
            {"edited", "dependent changed"},
            {"requested"},
        ]
        eventually(
            lambda: {"Paused", "Resumed"} <= {each["reason"] for each in project.events(thing)}
        )

    def test_deletion_waits_for_the_end_of_a_pause(self, project, operator, cluster):
        never_run = project.create(annotations={PAUSED: "true"})
        project.wait_condition(never_run, "Paused")
        cluster.delete(never_run)
        assert not cluster.refresh(never_run) and not operator.causes(never_run)

        operator.wait_success(thing := project.create())
        invoke(cluster, "pause", *naming(thing))
        cluster.delete(thing)
        held = project.wait_condition(thing, "Paused")
        assert conditions(held)["Paused"]["message"].startswith("Its deletion waits")
        assert operator.metric("trimtab_paused_resources") == 1
        invoke(cluster, "resume", *naming(thing))
        eventually(lambda: not cluster.refresh(thing))
        assert reasons(operator, thing) == [{"created"}, {"deleting"}]

    def test_callers_get_the_verdict_of_a_run_that_began_after_them(
        self, project, operator, cluster
    ):
        gate = Gate(project)
        thing = project.create(gate.spec, annotations={REQUEST: "from git"})
        gate.wait()
        project.edit(thing, broken=True)
        callers, request = [], "from git"

        def new_request():
            latest = cluster.refresh(thing)["metadata"].get("annotations", {}).get(REQUEST)
            return latest != request and latest

        try:
            for _ in "ab":
                command = [*TRIMTAB, "reconcile", *naming(thing)]
                callers.append(subprocess.Popen(command, env=cluster.env, stderr=subprocess.PIPE))
                request = eventually(new_request)
            annotate(project, thing, {REQUEST: None})  # as `kubectl replace` would
            eventually(new_request)
            gate.open()
            for caller in callers:
                assert b"it is broken" in caller.communicate(timeout=120)[1]
                assert caller.returncode == 1
        finally:
            for caller in callers:
                caller.kill()
        operator.wait_success(thing, 1)
        [item] = get(cluster, *naming(thing)).values()
        assert (item["verdict"], item["failingTask"]) == ("failed", "Check nothing")
        project.edit(thing, broken=False)

    @pytest.mark.parametrize("kind", ["Unmanaged", "Pruned", "Mute"])
    def test_no_status_is_needed(self, project, operator, cluster, kind):
        obj = project.create(kind=kind, labels={"ours": "yes"})
        operator.wait_success(obj)
        done = json.loads(invoke(cluster, "reconcile", *naming(obj), "-o", "json").stdout)
        assert done["items"][0]["run"] == operator.wait_success(obj, 2)["job"]
        invoke(cluster, "pause", *naming(obj), "--wait")
        [item] = get(cluster, *naming(obj)).values()
        assert (item["verdict"], item["paused"]) == ("succeeded", True)
        invoke(cluster, "resume", *naming(obj))
        operator.wait_for("Resumed", name=obj["metadata"]["name"])
        assert not cluster.refresh(obj).get("status")
        assert reasons(operator, obj) == [{"created"}, {"requested"}]

    def test_what_a_selector_leaves_out_is_not_waited_for(self, project, cluster):
        obj = project.create(kind="Mute")
        assert "leave it out" in invoke(cluster, "reconcile", *naming(obj), code=1).stderr
        assert get(cluster, *naming(obj))[obj["metadata"]["name"]]["verdict"] == "unwatched"
        home = f"--operator-namespace={project.namespace}"
        assert obj["metadata"]["name"] not in get(cluster, "-A", home)

    def test_a_profile_gives_tasks_and_calls(self, project, operator, cluster):
        thing = project.create({"page": "one", "adminPassword": "Xk29-fjs8-Lq0z"})
        operator.wait_success(thing)
        text = invoke(cluster, "why", *naming(thing), "--profile").stdout
        assert "Check ********" in text and "create configmaps" in text and "Xk29" not in text
        [run] = json.loads(invoke(cluster, "why", *naming(thing), "-o", "json").stdout)["runs"]
        tasks = {each["task"]: each for each in run["profile"]["tasks"]}
        assert tasks["Keep a page"]["calls"] >= 2 and not tasks["Check ********"]["calls"]
        assert sum(t["seconds"] for t in tasks.values()) == pytest.approx(run["seconds"], abs=0.5)

    def test_rights_to_the_resource_are_enough(self, project, operator, cluster):
        operator.wait_success(thing := project.create())
        account = cluster.new_account(project.namespace)
        cluster.grant(
            account, [rule(project.group, ["things"], ["get", "patch"])], project.namespace
        )
        path = cluster.kubeconfig_for(account, project.directory / unique("kubeconfig"))
        user = Cluster(path, cluster.kubectl_path)
        eventually(lambda: user.refresh(thing))
        assert "succeeded in" in invoke(user, "reconcile", *naming(thing)).stdout
        listed = invoke(user, "get", *naming(thing), code=1)
        assert "unknown" in listed.stdout and "list Leases" in listed.stderr

    @pytest.mark.parametrize(
        ("arguments", "complaint"),
        [
            (["KIND"], "-l or --all"),
            (["KIND", "-l", ""], "-l is empty"),
            (["KIND", "-l", "a b"], "not a label selector"),
            (["KIND", "-l", "no=such"], "No resources found"),
            (["KIND", "x", "--all"], "Names do not go with"),
            (["KIND", "nobody"], "not found"),
            (["nothing/x"], 'no kind "nothing"'),
            (["KIND", "--all", "--reason=False"], "not paused"),
        ],
    )
    def test_bad_input_pauses_nothing(self, project, cluster, arguments, complaint):
        arguments = [each.replace("KIND", f"things.{project.group}") for each in arguments]
        assert (
            complaint
            in invoke(cluster, "pause", "-n", project.namespace, *arguments, code=1).stderr
        )
        things = cluster.list(f"{project.group}/v1", "Thing", project.namespace)
        assert all(each["metadata"].get("annotations", {}).get(PAUSED) != "true" for each in things)


@pytest.mark.slow
def test_an_upgrade_is_staged(project, cluster):
    project.watch(TASKS)
    scope = ["-A", f"--operator-namespace={project.namespace}"]
    old = project.start(*project.election(20))
    canary, other = (project.create({"page": "p"}, labels={"ring": ring}) for ring in "01")
    shelved = project.create({"page": "p"}, annotations={PAUSED: "for repairs"})
    for thing in (canary, other):
        old.wait_success(thing)
    wait_announced(project)

    invoke(cluster, "pause", "--all", *scope, "--reason=upgrade", "--wait")
    project.role("thing", TASKS.replace("RELEASE", "NEXT"))
    command = [*TRIMTAB, "plan", f"--engine={ENGINE}", "-n", project.namespace, "-l", "ring"]
    env = cluster.env | {"ANSIBLE_GATHERING": "explicit"}
    plan = subprocess.run(command, cwd=project.directory, env=env, capture_output=True, text=True)
    assert plan.returncode == 1 and plan.stdout.count("page: p NEXT") == 2, plan
    old.stop()
    new = project.start(*project.election(20))
    wait_announced(project)

    def pages():
        return [page_of(project, each)["data"]["page"] for each in (canary, other)]

    invoke(cluster, "resume", "-l", "ring=0", *scope, "--reason=upgrade")
    invoke(cluster, "reconcile", "-l", "ring=0", *scope)
    assert pages() == ["p NEXT", "p RELEASE"] and not new.causes(other)

    invoke(cluster, "resume", "--all", *scope, "--reason=upgrade")
    new.wait_success(other)
    assert pages() == ["p NEXT", "p NEXT"] and reasons(new, other) == [{"start-up"}]
    assert not page_of(project, shelved)
    assert sorted(each["verdict"] for each in get(cluster, *scope).values()) == [
        *("pending", "succeeded", "succeeded")
    ]


@pytest.mark.slow
def test_a_fleet_over_shards_and_with_no_operator(project, cluster):
    project.watch(TASKS)
    kind, gvk = f"things.{project.group}", GVK(project.group, "v1", "Thing")
    here = [kind, "-n", project.namespace]
    names = {shard_of(Key(gvk, project.namespace, f"t{n}"), 2): f"t{n}" for n in range(40)}
    things = [project.create(name=name, labels={"ring": "0"}) for name in names.values()]
    early = invoke(cluster, "reconcile", *naming(things[0]), "--timeout=1s", code=1).stderr
    assert "Found no running operator" in early and "no verdict in 1s" in early

    operators = [project.start(*project.election(90), "--shards=2") for _ in "ab"]
    wait_announced(project, 2)
    assert invoke(cluster, "reconcile", *here, "--all").stdout.count("succeeded in") == 2
    for _ in range(320):  # more than one batch of a survey
        project.create(annotations={PAUSED: "true"})
    via = f"--via={replica_name(operators[0])}"
    eventually(lambda: invoke(cluster, "get", *here))
    items = get(cluster, *here, via)
    assert len(items) == 322 and sum(each["paused"] for each in items.values()) == 320
    assert {items[name]["replica"] for name in names.values()} == set(map(replica_name, operators))
    assert all(items[name]["next"]["cause"]["reason"] == "period" for name in names.values())

    lost = replica_name(operators[1])
    operators[1].stop(signal.SIGKILL)
    listed = invoke(cluster, "get", *here, "-l", "ring=0", code=1)
    verdicts = dict(line.split()[:2] for line in listed.stdout.splitlines()[1:])
    assert lost in listed.stderr
    assert verdicts == {
        name: "unknown" if items[name]["replica"] == lost else "succeeded"
        for name in names.values()
    }
