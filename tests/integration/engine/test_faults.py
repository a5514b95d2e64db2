"""Whatever happens to a job ends that job alone, with its cause, and leaves nothing behind."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys

import psutil
import pytest

from support.engines import Driver, both_engines, tasks_job, write
from support.waiting import eventually
from trimtab.engine.wire import MAX_LINE_BYTES

# A daemon in a session of its own and a task, both deaf to polite signals. Each notes its id.
STUBBORN = """
    - name: Stubborn
      raw: |
        trap '' TERM HUP INT
        mktemp
        (setsid sh -c 'echo $$ >> {{ playbook_dir }}/pids; exec sleep 600' >/dev/null 2>&1 &)
        echo $$ >> {{ playbook_dir }}/pids
        exec sleep 600
"""


def stubborn_processes(folder):
    def both():
        pids = (folder / "pids").read_text().split() if (folder / "pids").exists() else []
        return len(pids) == 2 and [psutil.Process(int(pid)) for pid in pids]

    return eventually(both)


def alive(processes):
    def lives(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    return [process for process in processes if lives(process)]


def line_of(process):
    """The fork server, keeper, recorder, play and so on, down to `process`."""
    above = process.parents()
    top = [each.pid for each in above].index(os.getpid())
    return [*reversed(above[:top]), process]


def interfere(driver, folder, action):
    """Run the stubborn job and call `action(task, line)`. Give its exit, or None if cancelled."""

    async def scenario():
        task = asyncio.create_task(driver.engine.run(tasks_job(folder, STUBBORN), lambda _: None))
        stubborn = await asyncio.to_thread(stubborn_processes, folder)
        line = max(map(line_of, stubborn), key=len)
        await action(task, line)
        await asyncio.wait([task])
        assert not alive([*stubborn, *line[2:]])
        return None if task.cancelled() else task.result()

    outcome = driver.wait(scenario())
    assert not list(driver.temp.glob("run-*"))
    return outcome


def still_works(driver, folder):
    return driver.run(tasks_job(folder / "next", "- debug:")).verdict.succeeded


@both_engines
def test_cancelling_kills_the_whole_tree(engine, drivers, tmp_path):
    async def cancel(task, line):
        line[3].suspend()
        task.cancel()

    assert interfere(drivers[engine], tmp_path, cancel) is None
    assert (tmp_path / "run/artifacts/1/status").read_text() == "canceled"


@pytest.mark.parametrize(("engine", "level"), [("cold", 3), ("warm", 1), ("warm", 2), ("warm", 3)])
def test_a_killed_keeper_recorder_or_play(engine, level, drivers, tmp_path):
    async def kill(task, line):
        line[level].kill()

    outcome = interfere(drivers[engine], tmp_path, kill)
    assert outcome.code == -signal.SIGKILL
    assert "killed" in outcome.problem


@both_engines
def test_a_worker_killed_for_memory(engine, drivers, tmp_path):
    tasks = """- {name: Greedy, debug: {msg: "{{ lookup('pipe', 'kill -9 $PPID') }}"}}"""
    verdict = drivers[engine].run(tasks_job(tmp_path, tasks)).verdict
    assert "memory ran out; the last task was Greedy (" in verdict.message


def test_a_killed_module_fails_its_task_and_the_next_one_runs(drivers, tmp_path):
    tasks = """
        - {name: Greedy, shell: kill -9 $PPID, ignore_errors: true}
        - {name: Next, ping: }
    """
    run = drivers["warm"].run(tasks_job(tmp_path, tasks))
    assert run.results("runner_on_failed")["Greedy"]["rc"] == 137
    assert run.results()["Next"]["ping"] == "pong"


@both_engines
def test_a_task_that_prints_100_mb(engine, drivers, tmp_path):
    write(
        tmp_path,
        {
            "action_plugins/flood.py": """
                from ansible.plugins.action import ActionBase

                class ActionModule(ActionBase):
                    def run(self, tmp=None, task_vars=None):
                        self._display.display("x" * self._task.args["size"])
                        return {}
            """
        },
    )
    tasks = """
        - {name: Much, flood: {size: 10000000}}
        - {name: Too much, flood: {size: 100000000}}
    """
    run = drivers[engine].run(tasks_job(tmp_path, tasks))
    assert run.verdict.message.startswith("A task printed more than 32 MiB")
    assert "the last task was Too much (" in run.verdict.message
    assert len(str(run.events)) < MAX_LINE_BYTES / 8


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "run").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=512k", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", disk], check=True)


@both_engines
def test_a_disk_that_fills_up(engine, drivers, small_disk, tmp_path):
    tasks = f"""
        - raw: cat /dev/zero > {small_disk}/ballast; true
        - debug: {{msg: "{{{{ 'x' * 10000 }}}}"}}
    """
    for _ in ("during a run", "before one"):
        verdict = drivers[engine].run(tasks_job(tmp_path, tasks)).verdict
        assert verdict.message.startswith("No space left on the device that holds")
    (small_disk / "ballast").unlink()
    assert drivers[engine].run(tasks_job(tmp_path, "- debug:", ident="2")).verdict.succeeded


def test_a_dead_fork_server_is_replaced_and_closing_ends_everything(tmp_path):
    driver = Driver("warm", tmp_path / "warm")

    async def kill_server(task, line):
        line[0].kill()
        other = tasks_job(tmp_path / "other", "- debug:")
        assert (await driver.engine.run(other, lambda _: None)).code == 0
        assert await driver.engine.fault() is None
        assert not task.done()
        servers.extend(psutil.Process().children())
        await driver.engine.close()

    before, servers = psutil.Process().children(), []
    with contextlib.closing(driver):
        assert interfere(driver, tmp_path, kill_server).problem == "The run was cancelled"
        assert not alive(set(servers) - set(before))
        assert driver.wait(driver.engine.fault()) == "The engine is closed"


def test_a_server_that_cannot_start_is_a_fault(tmp_path):
    with contextlib.closing(Driver("cold", tmp_path / "cold", {"PYTHONHOME": "/none"})) as driver:
        assert "did not start" in driver.wait(driver.engine.fault())
        assert "did not start" in driver.run(tasks_job(tmp_path, "- debug:")).verdict.message


def test_an_observer_that_raises_ends_the_job(drivers, tmp_path):
    def explode(event):
        raise RuntimeError("in the runner")

    with pytest.raises(RuntimeError, match="in the runner"):
        drivers["warm"].run(tasks_job(tmp_path, STUBBORN), explode)
    assert not list(drivers["warm"].temp.glob("run-*"))
    assert still_works(drivers["warm"], tmp_path)


@both_engines
def test_plays_die_with_a_killed_runner(engine, tmp_path):
    code = f"""
import asyncio, os, pathlib
from trimtab.engine import Job
from trimtab.engine import Playbook
from trimtab.engine import create_engine
job = Job("1", pathlib.Path("run"), Playbook(pathlib.Path("play.yml")))
asyncio.run(create_engine("{engine}", os.environ).run(job, lambda event: None))
"""
    tasks_job(tmp_path, STUBBORN)
    (temp := tmp_path / "tmp").mkdir()
    environment = {**os.environ, "TMPDIR": str(temp), "ANSIBLE_GATHERING": "explicit"}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=environment) as runner:
        try:
            stubborn_processes(tmp_path)
            tree = psutil.Process(runner.pid).children(recursive=True)
        finally:
            runner.kill()
    eventually(lambda: not alive(tree))
    assert not list(temp.iterdir())
