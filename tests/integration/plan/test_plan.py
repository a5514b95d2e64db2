"""The real `trimtab plan`, beside the real operator."""

import base64
import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress

import jsonpatch
import pytest
import yaml

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.diff import without_bookkeeping
from support.charts import Helm, write_chart
from support.operator import ENGINE, REPOSITORY, config_map, deployment, pod_spec

KINDS = [
    *(("v1", kind) for kind in ("ConfigMap", "Secret", "Service", "ServiceAccount")),
    *(("rbac.authorization.k8s.io/v1", kind) for kind in ("Role", "RoleBinding")),
    *(("apps/v1", "Deployment"), ("batch/v1", "Job"), ("coordination.k8s.io/v1", "Lease")),
]
PASSWORD, OLD_PASSWORD = "n3w-Pa55-word", "0ld-Pa55-word"
FILTERS = """
class FilterModule:
    def filters(self):
        return {"shout": lambda text: text.upper(), "touch": lambda path: open(path, "w").name}
"""


def plan(project, *arguments, stderr=subprocess.PIPE, **env):
    env = project.cluster.env | {"ANSIBLE_GATHERING": "explicit"} | env
    command = [sys.executable, "-m", "trimtab", "plan", f"--engine={ENGINE}"]
    return subprocess.run(
        [*command, "-n", project.namespace, *arguments],
        cwd=project.directory,
        env=env,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        timeout=400,
    )


def planned(project, *arguments, code, **env):
    done = plan(project, "-o", "json", *arguments, **env)
    assert (done.returncode, done.stderr) == (code, ""), done.stdout + done.stderr
    return {each["name"]: each for each in json.loads(done.stdout)["resources"]}


def stored(project, *more):
    """All that is there, less what Kubernetes itself makes or changes meanwhile."""
    found = (
        obj for kind in (*KINDS, *more) for obj in project.cluster.list(*kind, project.namespace)
    )
    return {
        (obj["kind"], obj["metadata"]["name"]): without_bookkeeping(obj)
        if obj["kind"] == "Deployment"
        else obj
        for obj in found
        if obj["metadata"]["name"] not in ("default", "kube-root-ca.crt")
    }


def k8s(definition, name="Write", **options):
    definition["metadata"].setdefault("namespace", "{{ ansible_operator_meta.namespace }}")
    return {"name": name, "kubernetes.core.k8s": {"definition": definition, **options}}


def secret(name, **data):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}


def actions(resource):
    return {(each["kind"], each["name"]): each["action"] for each in resource["changes"]}


@pytest.mark.slow
def test_the_plan_for_a_role_change_is_what_the_run_then_does(project, cluster):
    shutil.copytree(REPOSITORY / "examples/site-operator", project.directory, dirs_exist_ok=True)
    for name in ("crd.yaml", "sample.yaml", "watches.yaml"):
        text = (project.directory / name).read_text().replace("bars.example.com", project.group)
        project.write(
            name,
            text.replace("role: site", "role: /opt/ansible/roles/site")
            if name == "watches.yaml"
            else text,
        )
        if name == "watches.yaml":
            project.write("here.yaml", text)
    cluster.apply_file(project.directory / "crd.yaml")
    [site] = cluster.apply_file(project.directory / "sample.yaml", project.namespace)
    name, resources = site["metadata"]["name"], (f"{project.group}/v1", "Site")

    def run():
        operator = project.start("--watches-file=here.yaml")
        operator.wait_success(site)
        operator.stop()

    run()
    done = plan(project, f"sites/{name}")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == f"Site {project.namespace}/{name}: no change\n1 resource: 1 unchanged.\n"

    template = project.directory / "roles/site/templates/deployment.yaml.j2"
    template.write_text(
        template.read_text().replace("      containers:", "      hostname: new\n      containers:")
    )
    more = [
        k8s(config_map("added", {"step": "1"})),
        k8s(
            config_map("added", {"more": "2"}),
            server_side_apply={"field_manager": "role"},
            apply=True,
        ),
        k8s(
            {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}},
            state="absent",
            wait=True,
        ),
        k8s(
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}},
            wait="{{ wait | default(false) }}",
        ),
    ]
    with (project.directory / "roles/site/tasks/main.yml").open("a") as tasks:
        tasks.write(yaml.safe_dump(more))
    before = stored(project, resources)
    [resource] = planned(project, "--ansible-args=-e wait=true", code=1).values()
    assert stored(project, resources) == before
    assert [each["kind"] for each in resource["changes"] if each["restarts"]] == ["Deployment"]

    run()
    had, has = (
        {k: without_bookkeeping(v) for k, v in each.items() if k[0] != "Site"}
        for each in (before, stored(project))
    )
    for change in resource["changes"]:
        key = change["kind"], change["name"]
        had[key] = jsonpatch.apply_patch(had.get(key, {}), change["patch"])
        assert had[key] == (change["after"] or {})
    assert {key: obj for key, obj in had.items() if obj} == has
    assert actions(resource) == {
        ("Deployment", name): "update",
        ("ConfigMap", "added"): "create",
        ("Service", name): "delete",
    }


@pytest.mark.slow
def test_nothing_is_written_leaked_or_passed_off_as_clean(project, cluster, tmp_path):
    here, trace = "{{ ansible_operator_meta.namespace }}", tmp_path / "trace"
    cases = {
        "writes": [
            k8s(secret("login", password=PASSWORD)) | {"check_mode": False, "notify": "Later"},
            k8s(config_map("settings", {"url": f"db://me:{PASSWORD}@db"}), f"Spread {PASSWORD}"),
            {"trimtab.k8s.status": {"status": {"phase": "Planned"}}},
            {"trimtab.k8s.event": {"reason": "Planned", "msg": "it was"}},
            {
                "trimtab.k8s.resources": {
                    "definition": [deployment("set")],
                    "apply_set": "parts",
                    "namespace": here,
                    "wait": True,
                }
            },
            {"name": "Allowed", "command": f"kubectl -n {here} create configmap by-kubectl"},
        ],
        "outside": [
            {"name": f"Touch with {PASSWORD}", "command": f"touch {trace}"},
            {
                "name": "Pipe",
                "debug": {"msg": f"{{{{ lookup('pipe', 'touch {trace}') }}}}"},
                "ignore_errors": True,
            },
            k8s(config_map("detour"), "Detour", kubeconfig=str(cluster.kubeconfig)),
            {
                "name": "Filter",
                "debug": {"msg": f"{{{{ '{trace}' | touch }}}}"},
                "ignore_errors": True,
            },
            k8s(config_map("later"), "Async") | {"async": 30, "poll": 0},
            k8s(secret("login", password=PASSWORD)),
        ],
        "fails": [k8s(secret("login", password=PASSWORD)), {"fail": {"msg": f"not {PASSWORD}"}}],
        "waits": [
            k8s(config_map("first")),
            {
                "name": "Await",
                "kubernetes.core.k8s_info": {"kind": "Pod", "namespace": here},
                "register": "pods",
                "until": "pods.resources | length > 0",
                "retries": 1000,
                "delay": 300,
            },
        ],
        "going": [k8s(config_map("settings"), state="absent")],
        "idle": [{"debug": {"msg": "{{ 'own filter' | shout }}"}}],
    }
    for name, tasks in cases.items():
        project.write(f"roles/thing/tasks/{name}.yml", yaml.safe_dump(tasks))
    project.write(
        "roles/thing/handlers/main.yml", yaml.safe_dump([k8s(config_map("handled"), "Later")])
    )
    project.write("roles/thing/filter_plugins/own.py", FILTERS)
    project.watch(
        "- include_tasks: '{{ last | default(ansible_operator_meta.name) }}.yml'",
        selector={"matchLabels": {"ours": "yes"}},
        finalizer={"name": "example.com/last", "vars": {"last": "going"}},
    )
    for name in cases.keys() - {"going"}:
        project.create(name=name, labels={"ours": "yes"}, annotations={"trimtab/paused": "true"})
    cluster.delete(
        project.create(name="deleted", labels={"ours": "yes"}, finalizers=["example.com/last"])
    )
    project.create(name="theirs")
    cluster.apply(secret("login", password=OLD_PASSWORD), project.namespace)
    cluster.apply(config_map("settings", {"url": f"db://me:{OLD_PASSWORD}@db"}), project.namespace)
    more = (f"{project.group}/v1", "Thing"), ("v1", "Event")
    before = stored(project, *more)

    found = planned(
        project,
        "-l",
        "ours",
        "--allow",
        "Allowed",
        "--max-concurrent-reconciles=2",
        code=2,
    )
    typo = plan(project, "-l", "typo")
    assert typo.returncode == 2 and "No resource has the labels typo" in typo.stderr
    terminal, theirs = pty.openpty()
    text = plan(project, "thing/fails", stderr=theirs, TERM="xterm")
    os.close(theirs)
    with open(terminal, "rb", buffering=0) as screen, suppress(OSError):  # noqa: PTH123
        progress = b""
        while chunk := screen.read(2**16):
            progress += chunk

    assert stored(project, *more) == before
    assert not trace.exists()
    assert {name: each["result"] for name, each in found.items()} == {
        **dict.fromkeys(["outside", "fails", "waits"], "incomplete"),
        "writes": "changed",
        "deleted": "changed",
        "idle": "unchanged",
    }
    assert actions(found["writes"]) == {
        **dict.fromkeys([("Secret", "login"), ("ConfigMap", "settings")], "update"),
        **dict.fromkeys(
            [
                ("Deployment", "set"),
                ("ConfigMap", "parts"),
                ("ConfigMap", "by-kubectl"),
                ("ConfigMap", "handled"),
            ],
            "create",
        ),
    }
    assert actions(found["deleted"]) == {("ConfigMap", "settings"): "delete"}
    refused = [each["task"] for each in found["outside"]["incomplete"]]
    assert refused == ["Touch with ********", "Pipe", "Detour", "Filter", "Async"]
    assert "Await" in found["waits"]["incomplete"][0]["message"]
    assert text.returncode == 2
    assert "-  password: '*** (before)'\n    +  password: '*** (after)'" in text.stdout
    assert b"0/1" in progress
    for value in (PASSWORD, OLD_PASSWORD):
        for spelling in (value, base64.b64encode(value.encode()).decode()):
            assert spelling not in json.dumps(found) + text.stdout

    for wrong in ("thing/absent", "thing/theirs", "other/idle", "--no-such-flag"):
        done = plan(project, wrong)
        assert (done.returncode, done.stdout) == (2, "")
        assert wrong.strip("-").split("/")[wrong.startswith("thing")] in done.stderr


@pytest.mark.slow
def test_helm_with_its_release_and_hooks(project, cluster, tmp_path):
    helm = Helm(3, cluster, tmp_path / "helm")
    hook = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": "migrate",
            "annotations": {
                "helm.sh/hook": "pre-upgrade",
                "helm.sh/hook-delete-policy": "hook-succeeded",
            },
        },
        "spec": {"template": {"spec": pod_spec(restartPolicy="Never")}},
    }
    chart = tmp_path / "chart"
    write_chart(chart, config_map("page", {"text": "old"}), config_map("dropped"))
    helm("install", "demo", chart, "-n", project.namespace)
    write_chart(
        chart, config_map("page", {"text": "new"}), deployment("web"), hook, version="2.0.0"
    )
    options = {
        "name": "demo",
        "namespace": project.namespace,
        "chart_ref": str(chart),
        "wait": True,
    }
    project.watch(yaml.safe_dump([{"kubernetes.core.helm": options}]))
    project.create(name="one")
    before = stored(project)
    [resource] = planned(
        project, code=1, **{k: v for k, v in helm.env.items() if k.startswith(("HELM", "PATH"))}
    ).values()
    assert stored(project) == before
    assert actions(resource) == {
        ("Secret", "sh.helm.release.v1.demo.v1"): "update",
        ("Secret", "sh.helm.release.v1.demo.v2"): "create",
        ("Job", "migrate"): "transient",
        ("ConfigMap", "page"): "update",
        ("ConfigMap", "dropped"): "delete",
        ("Deployment", "web"): "create",
    }
