"""Starting with too little, with bad input, beside other runners, and for the second time."""

import asyncio
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import trimtab
from support.cluster import unique
from support.gate import GATE_TASK, Gate
from support.operator import ENGINE, config_map, crd
from support.waiting import eventually
from trimtab.controller.reconcile import root


def run(project, *arguments, **env):
    command = ["trimtab", "run", "--health-probe-bind-address=0", *arguments]
    command.append(f"--run-root={project.directory}/runs")
    return subprocess.run(
        command, cwd=project.directory, env=os.environ | env, capture_output=True, text=True
    )


def test_errors_at_start_up_exit_1_with_a_cause_and_no_traceback(cluster, project):
    project.write("watches.yaml", "- version: v1\n  kind: Thing\n  role: absent\n")
    failures = {"watches.yaml:3: role: there is no role 'absent'": run(project)}
    project.watch(GATE_TASK, definition=None)
    failures["No such option"] = run(project, "--nonsense")
    failures["there is no kubeconfig at /absent"] = run(project, KUBECONFIG="/absent")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flag = f"--proxy-port={taken.getsockname()[1]}"
        failures["--proxy-port: cannot listen"] = run(project, flag, **cluster.env)
    for cause, done in failures.items():
        assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (
            1,
            True,
            False,
        )


def test_version_has_the_form_that_scripts_expect():
    script = "import trimtab.cli; trimtab.cli.ansible_operator_main()"
    line = subprocess.check_output(["python", "-c", script, "version"], text=True)
    assert line.startswith('ansible-operator version: "v')
    assert '", commit: "trimtab", kubernetes version: "' in line


def test_a_missing_crd_and_a_missing_right_are_named_and_retried(cluster, project):
    project.watch(GATE_TASK, definition=None)
    account = cluster.new_account(project.namespace)
    operator = project.start(kubeconfig=cluster.kubeconfig_for(account, project.directory / "kc"))

    def waits_for(cause):
        eventually(lambda: cause in operator.probe("/readyz")[1])
        assert operator.probe("/readyz")[0] == 503
        assert operator.probe("/healthz") == (200, "ok")
        eventually(lambda: any(cause in each["error"] for each in operator.logs("Cannot watch")))

    def allow(resource, *verbs):
        cluster.grant(
            account, [{"apiGroups": [project.group], "resources": [resource], "verbs": verbs}]
        )

    waits_for(f"does not serve Thing ({project.group}/v1). Install its CRD")
    cluster.apply(crd(project.group, "Thing"))
    waits_for('cannot list resource "things"')
    allow("things", "get", "list", "watch")
    thing = project.create()
    assert (
        'cannot update resource "things/status"' in operator.wait_for("Reconciler error")["error"]
    )
    allow("things/status", "update")
    project.wait_condition(thing)
    operator.wait_ready()
    assert {operator.probe(path) for path in ("/healthz/ping", "/readyz/readyz")} == {(200, "ok")}


def test_odd_kinds_and_a_changing_crd(cluster, project):
    project.watches.append({"version": "v1", "kind": "ComponentStatus", "role": "thing"})
    project.watch(GATE_TASK, definition={"status": False})
    project.watch(GATE_TASK, version="v2", definition=None)
    definition = crd(project.group, "Thing", status=False)
    versions = definition["spec"]["versions"]
    versions.append(versions[0] | {"name": "v2", "storage": False})
    cluster.apply(definition)
    operator = project.start()
    eventually(lambda: "ComponentStatus (v1), but not for watching" in operator.probe("/readyz")[1])

    thing = project.create()
    operator.wait_success(thing, 2)
    steps = operator.logs("Run started", "Ansible-runner exited")
    assert ["causes" in each for each in steps] == [True, False, True, False]

    for version in versions:
        version["subresources"] = {"status": {}}
    cluster.apply(definition)
    eventually(
        lambda: "things/status" in cluster.kubectl("get", "--raw", f"/apis/{project.group}/v1")
    )
    eventually(lambda: project.edit(thing, n=unique("n")).get("status"), interval=2)


@pytest.mark.slow
def test_a_restart_finishes_the_work_and_still_watches_what_the_role_skips(cluster, project):
    project.watch(GATE_TASK)
    first, gate, stuck_gate = (
        project.start("--max-concurrent-reconciles=2"),
        Gate(project),
        Gate(project),
    )
    gone, thing = project.create(name="gone"), project.create(gate.spec)
    dependent = gate.wait().apply(config_map("made-once"), project.namespace)
    gate.open()
    for each in (gone, thing):
        first.wait_success(each)
    interrupted = project.create(stuck_gate.spec)
    stuck_gate.wait()
    plays = first.descendants()
    first.stop(signal.SIGKILL)
    eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in plays))
    stuck_gate.open()
    cluster.delete(gone)

    second = project.start(f"--run-root={first.root}")
    project.wait_condition(interrupted)
    second.wait_success(thing)
    cluster.delete(dependent)
    second.wait_success(thing, 2)
    assert second.causes(interrupted) == [["catch-up"]]
    assert second.causes(thing) == [
        ["start-up"],
        [f"dependent deleted: ConfigMap {project.namespace}/made-once"],
    ]
    assert not list(first.root.glob("*/v1/Thing/*/gone"))


def test_built_in_kinds_twin_kinds_playbooks_and_limits(cluster, project):
    project.watch(GATE_TASK)
    cluster.apply(crd(twin_group := f"twin.{project.group}", "Thing"))
    project.write("play.yml", "- {hosts: localhost, tasks: [{debug: {var: __secret.type}}]}")
    project.watches.append({"version": "v1", "kind": "Secret", "playbook": "play.yml"})
    project.watch(GATE_TASK, group=twin_group, definition=None)
    with socket.create_server(("127.0.0.1", 0)) as finder:
        port = finder.getsockname()[1]
    flags = [f"--proxy-port={port}", "--inject-owner-ref=false", "--max-artifacts-size=200Ki"]
    operator, gate = project.start(*flags, WATCH_NAMESPACE=project.namespace), Gate(project)

    thing = project.create(gate.spec)
    as_run = gate.wait()
    assert as_run.server == f"https://127.0.0.1:{port}"
    assert "ownerReferences" not in as_run.apply(config_map("free"), project.namespace)["metadata"]
    gate.open()
    oldest = operator.wait_success(thing)["job"]
    twin = {"apiVersion": f"{twin_group}/v1", "kind": "Thing", "metadata": {"name": "twin"}}
    operator.wait_success(cluster.apply(twin, project.namespace))

    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "watched"}}
    for count in range(1, 5):
        cluster.apply(secret | {"stringData": {"n": str(count)}}, project.namespace)
        newest = operator.wait_success(secret, count)["job"]
    assert '"__secret.type": "Opaque"' in operator.stdout
    assert len(operator.logs("Secret (v1) has no status subresource")) == 1
    eventually(lambda: not list(operator.root.rglob(oldest)))
    assert list(operator.root.rglob(newest))


async def test_runners_on_one_machine_get_roots_of_equal_depth(tmp_path, monkeypatch):
    monkeypatch.setattr(root, "USUAL", tmp_path / "ansible-operator/runner")
    (tmp_path / "ansible-operator-2").symlink_to(tmp_path)
    claimed = [root.claim_root(None) for _ in range(2)]
    assert [each.path.relative_to(tmp_path) for each in claimed] == [
        Path("ansible-operator/runner"),
        Path("ansible-operator-3/runner"),
    ]
    for each in claimed:
        await each.release()


def test_a_usual_port_that_is_taken_is_not_fatal():
    from trimtab.system.listeners import bind_optional

    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert bind_optional(None, address, "--flag") is None
        with pytest.raises(trimtab.TrimtabError, match="--flag: cannot listen"):
            bind_optional(address, address, "--flag")


async def test_the_operator_runs_inside_another_program(cluster, project, monkeypatch):
    project.watch("- {name: Refuse, fail: {msg: 'no'}}")
    monkeypatch.chdir(project.directory)
    settings = trimtab.Settings(
        environment=cluster.env,
        engine=ENGINE,
        run_root=project.directory / "runs",
        health_probe_bind_address="0",
        metrics_bind_address="0",
        metrics_api_port=0,
    )
    verdicts, before = asyncio.Queue(), asyncio.all_tasks()
    operator = asyncio.create_task(
        trimtab.run_operator(settings, on_verdict=lambda *both: verdicts.put_nowait(both))
    )
    thing = project.create()
    resource, verdict = await asyncio.wait_for(verdicts.get(), 120)
    operator.cancel()
    await asyncio.wait([operator])
    assert resource["metadata"]["uid"] == thing["metadata"]["uid"]
    assert (verdict.succeeded, verdict.failures[0].task) == (False, "Refuse")
    assert asyncio.all_tasks() == before
