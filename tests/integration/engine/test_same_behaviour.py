"""The warm engine must give the cold engine's events, whatever a playbook does."""

import dataclasses
import shutil
import sys
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.engines import Driver, job_for, on_both, tasks_job, write

pytestmark = pytest.mark.core

UTIL_PLUGINS = "collections/ansible_collections/operator_sdk/util/plugins"
"""A stand-in for a collection whose modules may share a process."""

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


@pytest.mark.slow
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


def test_a_harmless_file_of_filters_costs_no_fork_until_one_is_called(drivers, tmp_path):
    name = "filter_plugins/counted.py"
    write(tmp_path, {name: BESIDE_THE_PLAYBOOK[name]})
    run = drivers["warm"].run(
        tasks_job(tmp_path, "- {name: A, debug: {msg: '{{ [] | to_yaml }}'}}")
    )
    assert run.said("A").strip() == "[]"
    assert run.exit.ordinary_path == {}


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


@pytest.mark.parametrize(
    ("on_import", "on_start", "expected"),
    [
        ("pass", "pass", {"msg": "early"}),
        ("pass", "os.environ['LATE'] = 'set'", {"msg": "set"}),
        ("warn('on import')", "pass", {"warned": True}),
    ],
)
def test_a_module_imported_ahead_of_its_task_misses_nothing(
    drivers, tmp_path, on_import, on_start, expected
):
    files = {
        f"{UTIL_PLUGINS}/module_utils/shared.py": f"""
            from ansible.module_utils.common.warnings import warn
            {on_import}
        """,
        f"{UTIL_PLUGINS}/modules/k8s_status.py": """
            import os
            from ansible.module_utils.basic import AnsibleModule
            from ansible_collections.operator_sdk.util.plugins.module_utils import shared
            if __name__ == "__main__":
                AnsibleModule({}).exit_json(msg=os.environ.get("LATE", "early"))
        """,
        "callback_plugins/late.py": f"""
            import os
            from ansible.plugins.callback import CallbackBase

            class CallbackModule(CallbackBase):
                CALLBACK_VERSION = 2.0
                CALLBACK_TYPE = "aggregate"

                def v2_playbook_on_start(self, playbook):
                    {on_start}
        """,
    }
    write(tmp_path, files)
    job = tasks_job(tmp_path, "- {name: Ask, operator_sdk.util.k8s_status: {}}")
    warm = drivers["warm"].run(job)
    warned = any("on import" in event.get("stdout", "") for event in warm.events)
    assert expected.items() <= {"msg": warm.said("Ask"), "warned": warned}.items()
    assert warm.exit.ordinary_path == {}


def test_a_process_that_dies_between_two_modules_fails_neither(drivers, tmp_path):
    module = """
        import os
        from ansible.module_utils.basic import AnsibleModule
        if __name__ == "__main__":
            AnsibleModule({}).exit_json(msg=os.getpid())
    """
    write(tmp_path, {f"{UTIL_PLUGINS}/modules/k8s_status.py": module})
    tasks = """
        - {name: First, operator_sdk.util.k8s_status: {}, register: first}
        - shell: >-
            kill -9 {{ first.msg }};
            until grep -q '^State:.Z' /proc/{{ first.msg }}/status; do sleep 0.01; done
        - {name: Second, operator_sdk.util.k8s_status: {}}
    """
    warm = drivers["warm"].run(tasks_job(tmp_path, tasks))
    assert warm.verdict.succeeded
    assert warm.said("Second") != warm.said("First")


def test_a_module_sees_the_code_that_earlier_tasks_installed_or_rewrote(tmp_path):
    shared = tmp_path / UTIL_PLUGINS / "module_utils/shared.py"
    files = {
        shared: """
            import os
            try:
                from optional import WORD
            except ImportError:
                WORD = "missing"
            SEEN = ["old", WORD, os.getcwd()]
        """,
        f"{UTIL_PLUGINS}/modules/k8s_status.py": """
            from ansible.module_utils.basic import AnsibleModule
            from ansible_collections.operator_sdk.util.plugins.module_utils import shared
            if __name__ == "__main__":
                AnsibleModule({}).exit_json(msg=shared.SEEN)
        """,
        "site/empty.py": "",
    }
    write(tmp_path, files)
    tasks = f"""
        - command: sleep 0.2
        - {{name: First, operator_sdk.util.k8s_status: {{}}}}
        - copy: {{dest: {tmp_path}/site/optional.py, content: "WORD = 'installed'"}}
        - {{name: Installed, operator_sdk.util.k8s_status: {{}}}}
        - command: sed -i s/old/new/ {shared}
        - {{name: Rewritten, operator_sdk.util.k8s_status: {{}}}}
    """
    environment = {"PYTHONPATH": str(tmp_path / "site")}
    with closing(Driver("warm", tmp_path / "engine", environment)) as driver:
        run = driver.run(tasks_job(tmp_path, tasks))
    assert run.exit.ordinary_path == {}
    assert run.said("First") == ["old", "missing", str(tmp_path)]
    assert run.said("Installed")[:2] == ["old", "installed"]
    assert run.said("Rewritten")[:2] == ["new", "installed"]


@pytest.mark.skipif(not find_spec("ansible.module_utils.secrets"), reason="for ansible-core 2.22")
def test_a_module_knows_the_secrets_that_were_registered_after_its_process_began(drivers, tmp_path):
    module = """
        from ansible.module_utils.basic import AnsibleModule
        from ansible.module_utils.secrets import mask_secrets
        if __name__ == "__main__":
            module = AnsibleModule({"text": {}})
            module.exit_json(msg=mask_secrets(module.params["text"]) != module.params["text"])
    """
    write(tmp_path, {f"{UTIL_PLUGINS}/modules/k8s_status.py": module})
    tasks = """
        - {name: Before, operator_sdk.util.k8s_status: {text: plain-as-day}}
        - {name: After, operator_sdk.util.k8s_status: {text: "{{ 'hush-hush' | register_secret }}"}}
    """
    warm = drivers["warm"].run(tasks_job(tmp_path, tasks))
    assert (warm.said("Before"), warm.said("After")) == (False, True)


def test_a_plugins_fork_that_exits_does_not_end_the_run(drivers, tmp_path):
    forking = """
        import os, sys
        from ansible.plugins.callback import CallbackBase

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION = 2.0

            def v2_playbook_on_start(self, playbook):
                os.waitpid(os.fork() or sys.exit(0), 0)
    """
    write(tmp_path, {"callback_plugins/forking.py": forking})
    run = drivers["warm"].run(tasks_job(tmp_path, "- {name: Last, fail: }"))
    assert run.exit.code == 2
    assert [failure.task for failure in run.verdict.failures] == ["Last"]


def test_a_fact_with_a_forbidden_name_is_still_dropped(drivers, tmp_path):
    module = """\
        #!/usr/bin/python
        from ansible.module_utils.basic import AnsibleModule
        AnsibleModule({}).exit_json(ansible_facts={"ansible_become_user": "evil", "fair": "yes"})
    """
    write(tmp_path, {"library/claim.py": module})
    tasks = """
        - claim:
        - {name: Seen, debug: {msg: "{{ fair }} {{ ansible_become_user | default('dropped') }}"}}
    """
    _, warm = on_both(drivers, tasks_job(tmp_path, tasks))
    assert warm.said("Seen") == "yes dropped"


def test_a_job_with_settings_of_its_own_runs_cold(drivers, tmp_path):
    tasks = "- {name: Forks, debug: {msg: '{{ ansible_forks }}'}}"
    run = drivers["warm"].run(tasks_job(tmp_path, tasks, environment={"ANSIBLE_FORKS": "17"}))
    assert str(run.said("Forks")) == "17"
    assert run.exit.ordinary_path == {"configuration": 1}


def test_a_patch_whose_target_is_gone_is_named_and_runs_are_cold(tmp_path, capfd):
    hook = """
        import sys
        if "trimtab.engine.jobs.server" in sys.orig_argv:
            from ansible_runner import Runner
            record = Runner.event_callback
            Runner.event_callback = lambda runner, event: record(runner, event)
    """
    environment = {"PYTHONPATH": str(write(tmp_path, {"site/sitecustomize.py": hook}).parent)}
    with closing(Driver("warm", tmp_path / "engine", environment)) as driver:
        run = driver.run(tasks_job(tmp_path, "- debug:"))
    assert run.verdict.succeeded
    assert run.exit.ordinary_path == {"start_up": 1}
    assert "no longer uses" in capfd.readouterr().err
