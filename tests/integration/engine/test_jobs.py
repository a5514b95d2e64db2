"""What a job is given, and what it leaves behind."""

import base64
import contextlib
import hashlib
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from support.engines import ENGINES, Driver, both_engines, job_for, tasks_job, write


def unsafe(value):
    if isinstance(value, dict):
        return {key: unsafe(item) for key, item in value.items()}
    if isinstance(value, list):
        return [unsafe(item) for item in value]
    return {"__ansible_unsafe": value} if isinstance(value, str) else value


DATA = {
    "text": ["{{ 7 * 7 }}", "{% if %}", "$HOME ${X}", "é😀\u2028\x85\x00\ufeff", "no", "1e3", ""],
    "numbers": [1e3, 1e22, 1e-7, -0.5, 2**70, 0, True, None],
    "long key " * 200: {"": [], "<<": {}},
    "big": "x" * 1_500_000,
}


@pytest.mark.core
@pytest.mark.parametrize(
    ("engine", "extra"),
    [("cold", {}), ("warm", {}), ("warm", {"__ansible_vault": "x", "k": {"__ansible_type": "y"}})],
)
def test_data_arrives_exactly_and_only_plain_text_is_templated(engine, extra, drivers, tmp_path):
    tasks = """
        - {name: Plain, debug: {msg: "{{ plain }}!"}}
        - {name: Digest, debug: {msg: "{{ data | string | b64encode | hash('sha1') }}"}}
    """
    data = DATA | extra
    variables = {"data": unsafe(data), "plain": "{{ 7 * 7 }}"}
    run = drivers[engine].run(tasks_job(tmp_path, tasks, variables=variables))

    assert run.verdict.succeeded, run.verdict.message
    assert run.said("Plain") == "49!"
    assert run.said("Digest") == hashlib.sha1(base64.b64encode(str(data).encode())).hexdigest()


@both_engines
def test_run_directory_of_a_role(engine, drivers, tmp_path):
    tasks = """
        - name: Look
          debug:
            msg:
              inventory: "{{ inventory_file }}"
              directory: "{{ lookup('pipe', 'pwd') }}"
              umask: "{{ lookup('pipe', 'umask') }}"
              roles: "{{ lookup('config', 'DEFAULT_ROLES_PATH') }}"
              gathered: "{{ 'python' in ansible_facts }}"
              argument: "{{ from_argument }}"
        - set_fact: {cached: 1, cacheable: true}
        - {name: Litter, debug: {msg: "{{ lookup('pipe', 'mktemp') }}"}}
    """
    role = write(tmp_path, {"roles/site/tasks/main.yml": tasks}).parents[1]
    job = job_for(role, tmp_path, "42", arguments=("-e", "from_argument='a b'"))
    run = drivers[engine].run(job)

    umask = os.umask(0)
    os.umask(umask)
    assert run.said("Look") == {
        "inventory": str(job.directory / "inventory" / "hosts"),
        "directory": str(job.directory / "project"),
        "umask": f"{umask:04o}",
        "roles": [str(role.parent)],
        "gathered": False,
        "argument": "a b",
    }
    artifacts = job.directory / "artifacts" / "42"
    names = {"stdout", "stderr", "rc", "status", "command", "job_events", "fact_cache"}
    assert {each.name for each in artifacts.iterdir()} == names
    settings = {each.name for each in (job.directory / "env").iterdir()}
    assert settings == {"extravars", "envvars", "settings", "cmdline"}
    assert [(artifacts / name).read_text() for name in ("rc", "status")] == ["0", "successful"]
    assert "PLAY RECAP" in (artifacts / "stdout").read_text()
    assert any((artifacts / "fact_cache").iterdir())
    kept = [json.loads(each.read_text()) for each in (artifacts / "job_events").iterdir()]
    assert sorted(kept, key=lambda event: event["counter"]) == run.events
    for path in [job.directory, *job.directory.rglob("*")]:
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
    assert not Path(run.said("Litter")).exists()


def test_the_users_own_settings(tmp_path):
    """An inventory, a callback and a collection of the user's, with Ansible not on PATH."""
    write(
        tmp_path,
        {
            "inventory/hosts": "localhost ansible_connection=local",
            "inventory/host_vars/localhost.yml": "colour: green",
            "callbacks/diary.py": f"""
                from ansible.plugins.callback import CallbackBase

                class CallbackModule(CallbackBase):
                    CALLBACK_VERSION = 2.0
                    never_closed = open("{tmp_path}/diary", "a")

                    def v2_playbook_on_stats(self, stats):
                        self.never_closed.write("over ")
            """,
            "collections/ansible_collections/trimtab/k8s/galaxy.yml": "version: 0.0.1",
        },
    )
    environment = {
        "PATH": "/usr/bin:/bin",
        "ANSIBLE_INVENTORY": str(tmp_path / "inventory"),
        "ANSIBLE_CALLBACK_PLUGINS": str(tmp_path / "callbacks"),
        "ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "collections"),
    }
    job = tasks_job(tmp_path, "- {block: [fail: ], rescue: [{name: A, debug: {var: colour}}]}")
    for engine in ENGINES:
        driver = Driver(engine, tmp_path / engine, environment)
        with contextlib.closing(driver):
            runs = [driver.run(job) for _ in range(2 if engine == "warm" else 1)]
        assert runs[0].results()["A"]["colour"] == "green"
        assert runs[0].exit.ordinary_path == {}
        assert "trimtab_on_rescued" in [event["event"] for event in runs[0].events]
        [start] = [event for event in runs[0].events if event["event"] == "trimtab_on_start"]
        assert start["event_data"]["shadow"]["version"] == "0.0.1"
    assert (tmp_path / "diary").read_text() == "over " * 3


def test_virtual_env_and_a_missing_inventory(drivers, tmp_path):
    tasks = "- {name: Python, debug: {msg: '{{ ansible_python_interpreter }}'}}"
    run = drivers["warm"].run(tasks_job(tmp_path, tasks, environment={"VIRTUAL_ENV": "/my venv"}))
    assert run.said("Python") == "/my venv/bin/python3"

    missing = {"ANSIBLE_INVENTORY": "/nowhere"}
    run = drivers["warm"].run(tasks_job(tmp_path, tasks, environment=missing))
    assert run.verdict.message == "ANSIBLE_INVENTORY names /nowhere, which does not exist"


def test_the_runners_own_process_never_imports_ansible():
    code = """
import sys, trimtab.engine, trimtab.run.verdict
trimtab.engine.create_engine("warm", {})
print([name for name in sys.modules if name.split(".")[0] in ("ansible", "ansible_runner")])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
