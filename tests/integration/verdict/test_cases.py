"""The verdict against the real `ansible-playbook`, as both engines run it."""

import re
from pathlib import Path

import pytest
import yaml

from support.engines import job_for, on_both, write
from trimtab.run.verdict import verdict_of

pytestmark = pytest.mark.core

CASES = yaml.safe_load(Path(__file__).with_name("cases.yml").read_text())

LOST_CONNECTION = """
    from ansible.errors import AnsibleConnectionFailure
    from ansible.plugins.connection.local import Connection as Local, DOCUMENTATION

    class Connection(Local):
        def exec_command(self, *args, **kwargs):
            raise AnsibleConnectionFailure("nobody answers")
"""


def job_of(case, root):
    plays = case.get("plays") or [{"hosts": "localhost", "tasks": case.get("tasks")}]
    files = {
        "play.yml": case.get("text") or yaml.safe_dump(plays),
        "connection_plugins/lost.py": LOST_CONNECTION,
        **{name: yaml.safe_dump(tasks) for name, tasks in case.get("files", {}).items()},
    }
    # One worker at a time keeps the events of several hosts in order.
    hosts = ("-i", ",".join(case["hosts"]), "-c", "local", "-f", "1") if "hosts" in case else ()
    return job_for(write(root, files), root, arguments=hosts)


def by_host(run):
    """Hosts run side by side, so only the order on each host is the same in every run."""
    data = [(event["event"], event.get("event_data", {})) for event in run.events]
    steps = [(d["host"], kind, d.get("task")) for kind, d in data if "host" in d]
    return sorted(steps, key=lambda step: step[0])


@pytest.mark.parametrize("name", CASES)
def test_verdict(name, drivers, tmp_path):
    case = CASES[name]
    job = job_of(case, tmp_path)
    if "hosts" in case:
        cold, warm = drivers["cold"].run(job), drivers["warm"].run(job)
        assert (by_host(warm), warm.exit.code) == (by_host(cold), cold.exit.code)
    else:
        cold, warm = on_both(drivers, job)
    verdict = cold.verdict

    assert cold.exit.code == case["code"]
    assert verdict.succeeded == (case["code"] == 0)
    assert [f"{each.task}: {each.handling}" for each in verdict.failures] == case["expect"]
    assert bool(verdict.message) != verdict.succeeded
    assert re.fullmatch(case.get("message", "(?s).*"), verdict.message), verdict.message
    assert (warm.verdict.message, warm.verdict.failures) == (verdict.message, verdict.failures)

    plain = [event for event in cold.events if not event["event"].startswith("trimtab_")]
    without_our_callback = verdict_of(plain, cold.exit.code)
    assert without_our_callback.succeeded == verdict.succeeded
    assert bool(without_our_callback.message) != verdict.succeeded
