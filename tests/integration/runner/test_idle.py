"""Between runs: the next run's processes stand ready, and after a long pause none do."""

import sys
from contextlib import suppress

import psutil
import pytest

from support.operator import is_alive
from support.waiting import eventually

READ = """- {fail: {msg: "{{ lookup('file', 'word') }}"}, when: fall | default(false)}"""
SOON_AT_REST = """
from trimtab.cli import main
from trimtab.engine import server_manager

server_manager.REST_AFTER_SECONDS = 1
main()
"""


def ready_processes(operator):
    def found():
        with suppress(psutil.NoSuchProcess):
            ready = operator.descendants()[1:]  # the first is the fork server
            assert [each.status() for each in ready] == [psutil.STATUS_SLEEPING] * 4
            return ready

    return eventually(found)


@pytest.mark.slow
def test_ready_processes_serve_the_next_run_and_can_be_lost(project):
    project.watch(READ)
    project.write("roles/thing/files/word", "old")
    operator = project.start().wait_ready()
    for lost in range(4):
        ready = ready_processes(operator)
        ready[lost].kill()
        eventually(lambda ready=ready: not any(map(is_alive, ready)))
        operator.wait_success(project.create())

    ready = ready_processes(operator)
    project.write("roles/thing/files/word", "written after the fork")
    assert "written after the fork" in operator.wait_runs(project.create({"fall": True}))["error"]
    eventually(lambda: not any(map(is_alive, ready)))


@pytest.mark.slow
def test_an_idle_engine_ends_and_the_next_cause_starts_it(project):
    project.watch("- {debug: {msg: hello}}")
    operator = project.start(command=[sys.executable, "-c", SOON_AT_REST]).wait_ready()
    for _ in range(2):
        eventually(lambda: not operator.descendants())
        assert operator.probe("/readyz")[0] == 200
        operator.wait_success(project.create())
    assert not operator.logs("The fork server is gone")
