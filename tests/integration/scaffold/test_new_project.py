"""A project from `trimtab init`, put through all that its README promises."""

import os
import subprocess

import psutil
import pytest
import yaml

from support.cluster import unique
from support.operator import is_alive

pytestmark = pytest.mark.usefixtures("kustomize")


@pytest.fixture
def name():
    return unique("operator")


@pytest.fixture
def folder(tmp_path, name):
    # YAML takes this kind for a boolean, and a shell takes the folder for two words.
    folder = tmp_path / "my operator"
    run(tmp_path, "trimtab", "init", folder, "--kind=No", f"--group={name}.example", "--name", name)
    return folder


def run(folder, *command, **environment):
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"NO_COLOR": "1"} | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=580,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def processes_with(variable, value):
    return [
        each
        for each in psutil.process_iter(["environ"])
        if (each.info["environ"] or {}).get(variable) == value and is_alive(each)
    ]


@pytest.mark.slow
def test_molecule_passes_and_leaves_nothing_running(folder, tmp_path):
    scratch = {"MOLECULE_EPHEMERAL_DIRECTORY": str(tmp_path / "molecule")}
    # Nothing listens there, so the scenario fails if it follows the shell's settings.
    elsewhere = {"K8S_AUTH_HOST": "https://127.0.0.1:1", "WATCH_NAMESPACE": "elsewhere"}
    try:
        output = run(
            folder, "molecule", "test", "--", "-e", "patience=240s", **scratch, **elsewhere
        )
    finally:
        left = processes_with(*scratch.popitem())
        for process in left:
            process.kill()
    assert "Expect the operator's Deployment to be available" in output
    assert "Expect that RBAC refused the operator nothing" in output
    assert left == []


@pytest.mark.slow
def test_lint_and_check_find_nothing(folder):
    assert "production" in run(folder, "ansible-lint", "--offline", "--strict")
    assert run(folder, "trimtab", "check") == "No problems found.\n"


def test_kubectl_installs_it_and_its_pod_is_restricted(cluster, folder, name):
    cluster.kubectl("apply", "-k", folder / "config")
    namespace = cluster.get("v1", "Namespace", f"{name}-system")["metadata"]
    assert namespace["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
    template = cluster.get("apps/v1", "Deployment", name, namespace["name"])["spec"]["template"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": template["spec"]}
    create = ("create", "--dry-run=server", "-n", namespace["name"], "-f", "-")
    assert "created" in cluster.kubectl(*create, input=yaml.safe_dump(pod))

    def may(*action):
        account = f"--as=system:serviceaccount:{namespace['name']}:{name}"
        return cluster.kubectl("auth", "can-i", account, *action, check=False).strip() == "yes"

    assert may("create", "events", "--all-namespaces")
    assert may("delete", "leases", "-n", namespace["name"])
    assert not may("get", "leases", "-n", "kube-system")
    assert not may("get", "secrets", "-n", namespace["name"])
    cluster.kubectl("delete", "--wait=false", "-k", folder / "config")
