"""`trimtab check` with real Ansible."""

import json
import os
import pty
import subprocess
import sys

import pytest

from support.operator import REPOSITORY
from support.scaffold import Scaffold

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("kustomize")]

TASKS = "roles/site/tasks"
COMMAND = [sys.executable, "-m", "trimtab", "check"]


def check(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=400)


@pytest.mark.core
def test_faults_are_found_behind_includes_and_behind_one_another(tmp_path):
    scaffold = Scaffold(tmp_path)
    scaffold.write("requirements.yml", "collections:\n  - name: not_here.tools\n")
    scaffold.write(
        f"{TASKS}/main.yml",
        """\
        - not_here.tools.anything: {}
        - include_tasks: module.yml
        - ansible.builtin.include_tasks: {file: broken.yml}
        - include_tasks: gone.yml
        - include_tasks: "{{ chosen_by_the_resource }}.yml"
        - include_role: {name: nobody}
        - unlisted.tools.anything: {}
        """,
    )
    scaffold.write(f"{TASKS}/module.yml", "- debug:\n- trimtab.k8s.resource: {}\n")
    scaffold.write(f"{TASKS}/broken.yml", "- debug:\n- debug:\n    msg: a: b\n")
    scaffold.expect(
        ("warning", "requirements.yml", "not_here.tools", "not installed here"),
        ("error", f"{TASKS}/broken.yml", "a: b", "YAML parsing failed: "),
        ("error", f"{TASKS}/main.yml", "gone.yml", "no task file gone.yml"),
        ("error", f"{TASKS}/main.yml", "nobody", "role nobody is neither"),
        ("error", f"{TASKS}/main.yml", "unlisted", "collection unlisted.tools is neither"),
        ("error", f"{TASKS}/module.yml", "k8s.resource", "no module trimtab.k8s.resource"),
        ansible=True,
    )


def test_a_playbook_in_the_style_of_operator_sdk(tmp_path):
    scaffold = Scaffold(tmp_path)
    scaffold.append("Containerfile", "COPY playbooks/ ${HOME}/playbooks/\n")
    scaffold.replace("watches.yaml", "role: site", "playbook: playbooks/site.yml")
    scaffold.write("requirements.yml", "collections: [not_here.util]\n")
    scaffold.write(
        "playbooks/site.yml",
        """\
        - hosts: localhost
          collections: [not_here.util]
          tasks:
            - short_name: {}
            - kubernetes.core.k8s_info: {kind: Pod}
            - import_role: {name: site}
        """,
    )
    scaffold.expect(
        ("warning", "playbooks/site.yml", "short_name", "may come with not_here.util"),
        ("warning", "playbooks/site.yml", "k8s_info", "nothing puts it in the image"),
        ansible=True,
    )


def test_warnings_exit_0_in_plain_text():
    done = check(REPOSITORY / "examples/site-operator")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines()[-1].startswith("0 errors, ")
    assert "\x1b" not in done.stdout


def test_errors_exit_1_in_json_and_in_colour(tmp_path):
    Scaffold(tmp_path).replace("watches.yaml", "role: site", "role: sit")
    before = sorted(tmp_path.rglob("*"))
    done = check(tmp_path, "-o", "json")
    assert done.returncode == 1
    assert json.loads(done.stdout) == {
        "errors": 1,
        "warnings": 0,
        "findings": [
            {
                "file": str(tmp_path / "watches.yaml"),
                "line": 5,
                "severity": "error",
                "check": "watches",
                "message": "There is no role sit.",
                "remedy": "Create roles/sit, or correct the name.",
            }
        ],
    }
    assert sorted(tmp_path.rglob("*")) == before

    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", buffering=0) as output, os.fdopen(terminal, "wb") as stdout:
        environment = os.environ | {"NO_COLOR": ""}
        subprocess.run(COMMAND, cwd=tmp_path, env=environment, stdout=stdout, timeout=400)
        assert b"\x1b[31merror:" in output.read(4096)


def test_a_folder_that_is_no_project(tmp_path):
    done = check(tmp_path)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: {tmp_path}/watches.yaml does not exist.")
