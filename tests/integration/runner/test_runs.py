"""One run as the role sees it, and what it leaves on disk and in the logs."""

import base64
import json
import stat

import psutil
import pytest

from support.cluster import unique
from support.gate import GATE_TASK, Gate
from support.operator import conditions, is_alive
from support.waiting import eventually

pytestmark = pytest.mark.xdist_group("runs")
PREFIX = "ansible.sdk.operatorframework.io/"
DUMP = """
- set_fact: {copied: "{{ page_title }}"}
- set_fact: {keys_seen: "{{ keys_seen | default([]) + [item] }}"}
  loop: "{{ odd_keys | default({}) | list }}"
- copy:
    dest: "{{ out }}"
    content: "{{ seen | to_json }}"
  vars:
    seen:
      title: "{{ copied }}"
      keys: "{{ keys_seen | default([]) }}"
      meta: "{{ ansible_operator_meta }}"
      inventory: "{{ inventory_file }}"
      from_watch: "{{ from_watch }}"
      verbosity: "{{ ansible_verbosity | string }}v"
      resource: "{{ lookup('env', 'TRIMTAB_RESOURCE') | from_json }}"
- {fail: {msg: wrong title}, when: expected is defined and copied != expected}
"""
LEAK = """
- kubernetes.core.k8s_info: {kind: Secret, namespace: "{{ ansible_operator_meta.namespace }}"}
  register: found
- debug: {var: found}
- fail:
    msg: >-
      password {{ found.resources[0].data.password | b64decode }} and
      {{ (lookup('file', lookup('env', 'KUBECONFIG')) | from_yaml).users[0].user.token }} end
"""
HANG = """
- name: Hang on
  raw: trap '' TERM; echo $$ > {{ out }}; while true; do sleep 1; done
"""


@pytest.fixture(scope="module")
def project(module_project):
    return module_project


@pytest.fixture(scope="module")
def operator(project):
    variables = {"from_watch": "{{ 'a' ~ 'b' }}"}
    project.watch(DUMP, vars=variables)
    project.watch(DUMP, "Trusting", vars=variables, markUnsafe=False)
    project.watch(LEAK, "Leaky")
    project.watch(HANG, "Hanging", runTimeout="15s")
    project.watch(GATE_TASK, "Brief", maxRunnerArtifacts=1)
    return project.start("--silent-run-warning=3s", ANSIBLE_DEBUG_LOGS="True").wait_ready()


def seen_by_role(project, operator, spec, **options):
    out = project.directory / unique("out")
    thing = project.create({"out": str(out), "ansibleConnection": "absent", **spec}, **options)
    operator.wait_success(thing)
    return thing, json.loads(out.read_text())


@pytest.mark.core
def test_what_a_role_is_given(project, operator):
    annotations = {f"{PREFIX}verbosity": "3"}
    thing, seen = seen_by_role(
        project, operator, {"pageTitle": "a{{ 6*7 }}"}, annotations=annotations
    )
    meta = {"name": thing["metadata"]["name"], "namespace": project.namespace}
    directory = operator.root / project.group / "v1/Thing" / project.namespace / meta["name"]
    assert seen == {
        "title": "a{{ 6*7 }}",
        "keys": [],
        "meta": meta,
        "inventory": str(directory / "inventory/hosts"),
        "from_watch": "ab",
        "verbosity": "3v",
        "resource": meta
        | {"apiVersion": thing["apiVersion"], "kind": "Thing", "generation": 1}
        | {"uid": thing["metadata"]["uid"]},
    }


@pytest.mark.core
def test_keys_are_text_too(project, operator):
    keys = {"__ansible_vault": "x", "a{{6*7}}": 1}
    _, seen = seen_by_role(project, operator, {"pageTitle": "null", "oddKeys": keys})
    assert (seen["keys"], seen["title"]) == (list(keys), "null")


@pytest.mark.core
def test_a_watch_can_have_jinja_evaluated_but_not_its_connection_set(project, operator):
    _, seen = seen_by_role(project, operator, {"pageTitle": "a{{ 6*7 }}"}, kind="Trusting")
    assert seen["title"] == "a42"  # and the connection that the spec names does not exist


def test_a_failure_under_the_safe_default_names_the_key(cluster, project, operator):
    out = str(project.directory / unique("out"))
    thing = project.create({"out": out, "pageTitle": "a{{ 6*7 }}", "expected": "a42"})
    message = operator.wait_runs(thing)["error"]
    assert "spec.pageTitle" in message
    assert "markUnsafe: false" in message
    cluster.delete(thing)


def test_secret_values_and_credentials_are_shown_nowhere(cluster, project, operator):
    password = unique("s3cr3t")
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}}
    cluster.apply(secret | {"stringData": {"password": password}}, project.namespace)
    leaky = project.create(kind="Leaky")
    failure = conditions(project.wait_condition(leaky, "Failure"))["Failure"]
    assert "password ******** and ******** end" in failure["message"]
    events = eventually(lambda: project.events(leaky))
    eventually(lambda: f"Ansible Debug Result (Leaky {project.namespace}" in operator.stdout)
    cluster.delete(leaky)
    shown = f"{operator.log_text}{operator.stdout}{operator.metrics()}{events}"
    assert password not in shown
    assert base64.b64encode(password.encode()).decode() not in shown


def test_a_hung_run_is_reported_and_then_killed(cluster, project, operator):
    out = project.directory / unique("pid")
    hanging = project.create({"out": str(out)}, kind="Hanging")
    task = psutil.Process(int(eventually(lambda: out.exists() and out.read_text())))
    message = operator.wait_runs(hanging)["error"]
    assert not is_alive(task)
    cluster.delete(hanging)
    assert "runTimeout of 15s" in message
    assert "Hang on" in message
    warnings = [
        each["message"] for each in project.events(hanging) if each["reason"] == "RunSilent"
    ]
    assert any("Hang on" in each for each in warnings)
    assert operator.metric("trimtab_silent_runs_total", controller="hanging-v1-controller") >= 1


def test_artifacts_are_private_rotated_and_removed(cluster, project, operator):
    brief = project.create(kind="Brief", name="brief")
    for count in (1, 2):
        operator.wait_success(brief, count)
        project.edit(brief, n=count)
    job = operator.wait_success(brief, 3)["job"]
    directory = operator.root / project.group / "v1/Brief" / project.namespace / "brief"
    eventually(
        lambda: {each.name for each in (directory / "artifacts").iterdir()} == {job, "latest"}
    )
    assert (directory / "artifacts/latest/rc").read_text().strip() == "0"
    for path in (operator.root, directory, directory / "env/extravars"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    cluster.delete(brief)
    eventually(lambda: not directory.parent.exists())
    eventually(lambda: not list(operator.root.glob(".trash-*")))


def test_a_run_that_outlives_its_resource_is_cleaned_up_after(cluster, project, operator):
    gate = Gate(project)
    brief = project.create(gate.spec, kind="Brief")
    gate.wait().delete(brief)  # anyone else's deletion would stop the run
    [folder] = operator.root.glob(f"*/v1/Brief/*/{brief['metadata']['name']}")
    eventually(lambda: cluster.refresh(brief) is None)
    assert (folder / "env/extravars").is_file()
    assert list(folder.glob("artifacts/*/job_events/*.json"))
    gate.open()
    operator.wait_success(brief)
    eventually(lambda: not folder.exists() and not list(operator.root.glob(".trash-*")))
