"""An `async` task outlasts its play, up to its own limit. Nothing else does."""

import asyncio
import contextlib
import json
import os
from pathlib import Path

import psutil
import pytest

from support.engines import Driver, tasks_job
from support.operator import is_alive
from support.waiting import eventually

# The work is done by a daemon, and needs the run's temporary folder.
WAITING = """
    - name: Start
      shell: |
        note=$(mktemp) && echo finished > $note
        (setsid sh -c 'until [ -e open ]; do sleep 0.05; done; touch passed' &)
        echo $$ > new && mv new task.pid
        until [ -e passed ]; do sleep 0.05; done
        cat $note
      async: 600
      poll: 0
"""


def process_in(path):
    eventually(path.exists)
    return psutil.Process(int(path.read_text()))


def result_of(run, task="Start"):
    return json.loads(Path(run.results()[task]["results_file"]).read_text())


@pytest.mark.parametrize(
    "engine",
    [pytest.param("cold", marks=pytest.mark.slow), pytest.param("warm", marks=pytest.mark.core)],
)
def test_it_finishes_after_its_run_and_a_later_run_reads_the_result(engine, drivers, tmp_path):
    driver = drivers[engine]
    others = """
    - {name: Endless, command: sleep 600, async: 1, poll: 0}
    - raw: setsid sleep 600 > /dev/null 2>&1 & echo $! > {{ playbook_dir }}/stray.pid
    - fail:
    """
    run = driver.run(tasks_job(tmp_path, WAITING + others))
    assert run.exit.code == 2
    assert not psutil.pid_exists(int((tmp_path / "stray.pid").read_text()))

    (tmp_path / "open").touch()
    eventually(lambda: not list(driver.temp.glob("run-*")))
    assert result_of(run, "Endless")["msg"] == "Timeout exceeded"
    job = run.results()["Start"]["ansible_job_id"]
    later = driver.run(tasks_job(tmp_path, f"- {{name: Ask, async_status: {{jid: {job}}}}}"))
    assert later.results()["Ask"]["stdout"] == "finished"
    assert not later.exit.goes_on


def test_it_ends_on_request_with_a_cancelled_run_and_with_the_engine(tmp_path):
    driver = Driver("warm", tmp_path / "engine")
    (old := driver.temp / "async" / "j1.1").parent.mkdir()
    old.write_text("{}")
    os.utime(old, (0, 0))

    async def cancel_a_run():
        job = tasks_job(tmp_path / "cancelled", WAITING + "    - raw: sleep 600")
        run = asyncio.create_task(driver.engine.run(job, lambda _: None))
        task = await asyncio.to_thread(process_in, tmp_path / "cancelled" / "task.pid")
        run.cancel()
        await asyncio.wait([run])
        return task

    with contextlib.closing(driver):
        runs = [driver.run(tasks_job(tmp_path / name, WAITING, label=name)) for name in "ab"]
        first, second = (process_in(tmp_path / name / "task.pid") for name in "ab")
        assert not is_alive(driver.wait(cancel_a_run()))
        assert is_alive(first)

        driver.wait(driver.engine.end_async_tasks(lambda label: label == "a"))
        assert not is_alive(first) and is_alive(second)
        assert "The task was killed" in result_of(runs[0])["msg"]
        assert not result_of(runs[1])["finished"]
    assert not is_alive(second)
    assert not list(driver.temp.glob("run-*"))
    assert not old.exists()
