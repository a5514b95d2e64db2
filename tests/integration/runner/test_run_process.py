"""A run's own process: what it keeps from the controller, what it records, and how it can end."""

import base64
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.cluster import unique
from support.gate import GATE_TASK, Gate
from support.operator import config_map, is_alive
from support.relay import naming, trimtab
from support.waiting import eventually

pytestmark = pytest.mark.xdist_group("run process")
MARKS = """
- name: Look for it
  kubernetes.core.k8s_info: {kind: ConfigMap, name: missing, namespace: "{{ here }}"}
- name: List them
  kubernetes.core.k8s_info: {kind: Secret, namespace: "{{ here }}", label_selectors: [a=b]}
- name: Make it
  kubernetes.core.k8s:
    definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: made, namespace: "{{ here }}"}}
- {name: Leave it, raw: "true", when: false}
- {name: Go out, raw: "true"}
"""
TELL = "- {fail: {msg: \"it is {{ lookup('file', gate ~ '/told') }}\"}}"


@pytest.fixture(scope="module")
def operator(module_project):
    module_project.watch(GATE_TASK)
    module_project.watch(MARKS, "Marking")
    module_project.watch([GATE_TASK, TELL], "Telling")
    return module_project.start().wait_ready()


def peak_memory(operator):
    status = Path(f"/proc/{operator.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def test_why_shows_the_footprint(cluster, module_project, operator):
    here = module_project.namespace
    thing = module_project.create({"here": here}, kind="Marking")
    operator.wait_success(thing)
    [run] = json.loads(trimtab(cluster, "why", *naming(thing), "-o", "json").stdout)["runs"]
    reads = [(r["object"]["name"], r["labelSelector"], r["absent"]) for r in run["reads"]]
    assert reads == [("missing", "", True), ("", "a in (b)", False), ("made", "", True)]
    assert [(w["verb"], w["object"]["name"]) for w in run["writes"]] == [("created", "made")]
    assert {(r["verb"], r["resource"], r["namespace"]): r["tasks"] for r in run["rights"]} == {
        ("get", "configmaps", here): ["Look for it", "Make it"],
        ("list", "secrets", here): ["List them"],
        ("create", "configmaps", here): ["Make it"],
    }
    assert run["outside"] == [{"task": "Go out", "means": "ansible.builtin.raw"}]
    assert run["footprintComplete"]
    assert operator.metric("rest_client_requests_total", method="POST", code="201") >= 2


def test_a_long_list_flows_past_the_controller_and_is_masked_to_its_end(
    cluster, module_project, operator, namespace
):
    password = unique("Zq8")
    for number in range(20):
        value = password.encode() if number == 19 else os.urandom(750_000)
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": f"s{number:02}"}}
        cluster.apply(secret | {"data": {"password": base64.b64encode(value).decode()}}, namespace)
    gate = Gate(module_project)
    thing = module_project.create(gate.spec, kind="Telling")
    run, before = gate.wait(), peak_memory(operator)
    assert run.list("v1", "Secret", namespace) == cluster.list("v1", "Secret", namespace)
    (gate.path / "told").write_text(password)
    gate.open()
    assert "it is ********" in operator.wait_runs(thing)["error"]
    cluster.delete(thing)
    assert peak_memory(operator) - before < 10 * 2**20


def test_a_dependent_late_in_a_long_list_is_followed(cluster, module_project, operator, namespace):
    gate = Gate(module_project)
    thing = module_project.create(gate.spec)
    owner = {
        "operator-sdk/primary-resource": f"{module_project.namespace}/{thing['metadata']['name']}",
        "operator-sdk/primary-resource-type": f"Thing.{module_project.group}",
    }
    for number in range(40):
        metadata = {"name": f"a{number:02}", "annotations": {"ballast": "x" * 200_000}}
        metadata["annotations"] |= owner if number == 39 else {}
        last = cluster.apply(
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}, namespace
        )
    assert len(gate.wait().list("v1", "ServiceAccount", namespace)) >= 40
    gate.open()
    operator.wait_success(thing, 2)  # a change just before the watch began would have been missed
    cluster.delete(last)
    operator.wait_success(thing, 3)
    assert operator.causes(thing)[2][0].startswith("dependent deleted")


def test_a_run_whose_process_dies_fails_and_is_run_again(cluster, module_project, operator):
    gate = Gate(module_project)
    thing = module_project.create(gate.spec)
    gate.wait().apply(config_map("before-death"), module_project.namespace)
    process = operator.run_process()
    others = process.parent().children(recursive=True)
    process.kill()
    assert "ended without a report" in operator.wait_runs(thing)["error"]
    assert not any(map(is_alive, others))
    gate.open()
    operator.wait_success(thing, 2)
    runs = json.loads(trimtab(cluster, "why", *naming(thing), "-o", "json").stdout)["runs"]
    assert [(run["state"], run["footprintComplete"]) for run in runs[-2:]] == [
        ("succeeded", True),
        ("failed", False),
    ]


def test_a_frozen_run_holds_up_no_other_and_can_be_stopped(
    cluster, module_project, operator, namespace
):
    gate = Gate(module_project)
    thing = module_project.create(gate.spec)
    gate.wait()
    (process := operator.run_process()).suspend()
    operator.wait_success(module_project.create(kind="Marking", spec={"here": namespace}))
    cluster.delete(thing)
    operator.wait_for("Run stopped before its end", name=thing["metadata"]["name"])
    eventually(lambda: not is_alive(process))


def test_a_killed_controller_leaves_no_process(project):
    project.watch(GATE_TASK)
    operator, gate = project.start(), Gate(project)
    project.create(gate.spec)
    gate.wait()
    below = operator.descendants()
    assert operator.run_process() in below
    operator.stop(signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, below)))


@pytest.fixture
def volume(tmp_path):
    (disk := tmp_path / "volume").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_volume_is_cleared_of_old_runs_or_else_reported(volume, project):
    project.watch("- raw: head -c 1500000 /dev/zero > $AWX_ISOLATED_DATA_DIR/ballast")
    operator = project.start(f"--run-root={volume}")
    thing = project.create()
    first = operator.wait_success(thing)["job"]
    for number in range(5):  # more than fits
        project.edit(thing, n=number)
        project.wait_condition(thing)
    assert not list(volume.rglob(first))

    filling = f"while :; do cat /dev/zero >> {volume}/foreign; sleep 0.05; done"
    with subprocess.Popen(["sh", "-c", filling], stderr=subprocess.DEVNULL) as filler:
        try:
            eventually(lambda: "volume: no space left" in operator.probe("/readyz")[1])
            assert [operator.probe(path)[0] for path in ("/readyz", "/healthz")] == [503, 200]
        finally:
            filler.kill()
    (volume / "foreign").unlink()
    operator.wait_ready().wait_success(project.create())
