"""The warm engine must give the cold engine's events, whatever a playbook does."""

import dataclasses
import shutil
import sys
from pathlib import Path

import pytest

from support.engines import job_for, on_both, tasks_job, write

pytestmark = pytest.mark.core

BESIDE_THE_PLAYBOOK = {
    "included.yml": "- debug: {msg: '{{ applied }}'}",
    "templates/vars.j2": "written: two {{ 1 + 1 }} [[ 2 + 2 ]]\n",
    "roles/greeter/tasks/main.yml": "- debug: {msg: '{{ greeting }}'}",
    "roles/greeter/defaults/main.yml": "greeting: 'hello {{ whom }}'",
    "filter_plugins/counted.py": """
        import itertools, os
        calls = itertools.count(1)

        def counted(text):
            os.environ["LEAKED"] = "by a filter"
            return f"{text}{next(calls)}"

        class FilterModule:
            def filters(self):
                return {"counted": counted}
    """,
    "lookup_plugins/meddling.py": """
        import os
        from ansible.plugins.lookup import LookupBase

        class LookupModule(LookupBase):
            def run(self, terms, variables=None, **options):
                os.environ["LEAKED"] = "by a lookup"
                os.chdir("/")
                os.umask(0o777)
                return ["meddled"]
    """,
    "action_plugins/set_stats.py": """
        import os
        from ansible.plugins.action import ActionBase

        class ActionModule(ActionBase):
            def run(self, tmp=None, task_vars=None):
                os.environ["LEAKED"] = "by an action"
                return {"msg": "the user's own"}
    """,
    "become_plugins/pretend.py": """
        from ansible.plugins.become import BecomeBase
        from ansible.plugins.become.sudo import DOCUMENTATION

        class BecomeModule(BecomeBase):
            name = "pretend"

            def build_become_command(self, cmd, shell):
                super().build_become_command(cmd, shell)
                return "BECAME=yes " + self._build_success_command(cmd, shell)
    """,
    "library/echo.py": """\
        #!/usr/bin/python
        from ansible.module_utils.basic import AnsibleModule
        module = AnsibleModule({"text": {}})
        module.exit_json(msg=module.params["text"])
    """,
    "python": f'#!/bin/sh\nWRAPPED=yes exec {sys.executable} "$@"\n',
}


def test_a_playbook_that_tries_to_tell_the_engines_apart(drivers, tmp_path):
    text = Path(__file__).with_name("behaviour.yml").read_text()
    playbook = write(tmp_path, {"play.yml": text, **BESIDE_THE_PLAYBOOK})
    (tmp_path / "python").chmod(0o755)
    scratch = tmp_path / "scratch"

    def reset():
        shutil.rmtree(scratch, ignore_errors=True)
        write(scratch, {"vars.yml": "written: one"})

    variables = {"scratch": str(scratch), "unsafe": {"__ansible_unsafe": "{{ 1 + 1 }}"}}
    job = job_for(playbook, tmp_path, variables=variables)
    # The first play alone, so that the run which is compared uses what this one remembered.
    reset()
    drivers["warm"].run(dataclasses.replace(job, arguments=("--skip-tags", "ordinary")))
    _, warm = on_both(drivers, job, reset, ignore=[r"ASYNC (POLL|OK)[^\\]*"])

    assert warm.verdict.succeeded, warm.verdict.message
    results = warm.results()
    assert warm.said("Unchanged")[:3] == [[1, 2], {"inner": {"list": ["a"]}}, {"list": [1]}]
    assert results["Blue"]["stdout"] == "blue|a 'b' $c é|1|True"
    assert warm.said("Own filter again") == "a1 by a filter"
    assert (scratch / "once").read_text().split() == ["a", "b1"]
    assert results["Nothing leaked"]["stdout"].startswith(f"[] {tmp_path}")
    assert results["Become"]["stdout"] == results["Interpreter"]["stdout"] == "yes"
    assert set(warm.exit.ordinary_path) - {"vars"} == {
        *("action", "async", "become", "environment", "filter"),
        *("interpreter", "lookup", "module", "timeout"),
    }


def test_nothing_passes_from_run_to_run_and_edits_are_seen(drivers, tmp_path):
    role = tmp_path / "roles" / "site"

    def run(word, **fields):
        files = {
            "tasks/main.yml": f"""
                - name: Look
                  debug:
                    msg: "{word} {{{{ [default, lookup('template', 'page.j2'), 1 | own,
                      fact | default(0), given | default(0), lookup('env', 'MINE')]
                      | join(' ') }}}}"
                - set_fact: {{fact: 1, cacheable: true}}
            """,
            "defaults/main.yml": f"default: {word}",
            "templates/page.j2": f"{{{{ '{word}' }}}}",
            "filter_plugins/own.py": f"""
                class FilterModule:
                    def filters(self):
                        return {{"own": lambda _: "{word}"}}
            """,
        }
        write(role, files)
        return drivers["warm"].run(job_for(role, tmp_path, word, **fields))

    first = run("one", variables={"given": 1}, environment={"MINE": "1"})
    second = run("three")
    assert first.said("Look") == "one one one one 0 1 1"
    assert second.said("Look") == "three three three three 0 0 "
    task_ids = [{e["uuid"] for e in each.events} for each in (first, second)]
    assert not task_ids[0] & task_ids[1]


def test_a_users_plugin_replaces_one_that_the_fork_server_has_loaded(drivers, tmp_path):
    own = """
        from ansible.plugins.vars import BaseVarsPlugin

        class VarsModule(BaseVarsPlugin):
            def get_vars(self, loader, path, entities):
                return {"whose": "the user's"}
    """
    write(
        tmp_path, {"vars_plugins/host_group_vars.py": own, "group_vars/all.yml": "whose: builtin"}
    )
    _, warm = on_both(drivers, tasks_job(tmp_path, "- {name: Whose, debug: {msg: '{{ whose }}'}}"))
    assert warm.said("Whose") == "the user's"


def test_a_job_with_settings_of_its_own_runs_cold(drivers, tmp_path):
    tasks = "- {name: Forks, debug: {msg: '{{ ansible_forks }}'}}"
    run = drivers["warm"].run(tasks_job(tmp_path, tasks, environment={"ANSIBLE_FORKS": "17"}))
    assert str(run.said("Forks")) == "17"
    assert run.exit.ordinary_path == {"configuration": 1}
