"""Runs jobs on the real engines from blocking tests, and compares what two engines did."""

import asyncio
import contextlib
import difflib
import json
import os
import re
import shutil
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from trimtab.engine import Exit, Job, Playbook, Role, create_engine
from trimtab.run.verdict import Judge, Verdict

ENGINES = ("cold", "warm")
both_engines = pytest.mark.parametrize(
    "engine", [pytest.param("cold", marks=pytest.mark.slow), "warm"]
)


@dataclass
class Run:
    exit: Exit
    events: list
    verdict: Verdict

    def results(self, kind="runner_on_ok"):
        """The last result of each task, by the task's name."""
        found = (event["event_data"] for event in self.events if event["event"] == kind)
        return {data["task"]: data["res"] for data in found}

    def said(self, task):
        return self.results()[task]["msg"]


class Driver:
    """One engine on an event loop of its own, so that it can outlive a test."""

    def __init__(self, name, root, environment=None):
        self.name = name
        self.temp = Path(root) / "tmp"
        self.temp.mkdir(parents=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ANSIBLE_", "VIRT"))}
        self.environment = {
            **inherited,
            "TMPDIR": str(self.temp),
            "ANSIBLE_HOME": str(Path(root).parent / "ansible-home"),
            "ANSIBLE_GATHERING": "explicit",
            **(environment or {}),
        }
        self.engine = create_engine(name, self.environment)
        self._loop = asyncio.new_event_loop()

    def wait(self, coroutine):
        return self._loop.run_until_complete(asyncio.wait_for(coroutine, 300))

    def run(self, job, on_event=lambda event: None):
        judge, events = Judge(), []

        def observe(event):
            judge.observe(event)
            events.append(event)
            on_event(event)

        outcome = self.wait(self.engine.run(job, observe))
        return Run(outcome, events, judge.verdict(outcome.code, outcome.problem))

    def close(self):
        self.wait(self.engine.close())
        self._loop.close()


@pytest.fixture(scope="session")
def drivers(tmp_path_factory):
    root = tmp_path_factory.mktemp("e")
    with contextlib.ExitStack() as stack:
        yield {
            name: stack.enter_context(contextlib.closing(Driver(name, root / name)))
            for name in ENGINES
        }


def write(root, files):
    """Write files given as {relative path: text or JSON data}, and give the first one's path."""
    for name, content in files.items():
        path = Path(root) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(content) if isinstance(content, str) else json.dumps(content)
        path.write_text(text)
    return Path(root) / next(iter(files))


def job_for(content, root, ident="1", **fields):
    kind = Role if Path(content).is_dir() else Playbook
    return Job(ident, Path(root) / "run", kind(Path(content)), **{"verbosity": 2, **fields})


def tasks_job(root, tasks, **fields):
    """A job whose one play runs `tasks`, a YAML list, on localhost."""
    play = "- hosts: localhost\n  tasks:\n" + textwrap.indent(textwrap.dedent(tasks), "    ")
    return job_for(write(root, {"play.yml": play}), root, **fields)


def on_both(drivers, job, reset=lambda: None, ignore=()):
    """Run a job on each engine, require the same behaviour, and give the two runs."""
    runs = []
    for name in ENGINES:
        shutil.rmtree(job.directory, ignore_errors=True)
        reset()
        runs.append(drivers[name].run(job))
    cold, warm = runs
    assert_same(cold, warm, ignore)
    return cold, warm


def assert_same(cold, warm, ignore=()):
    lines = (re.split(r'\n|, (?=")', "\n".join(comparable(run, ignore))) for run in (cold, warm))
    differences = list(difflib.unified_diff(*lines, "cold", "warm", n=2, lineterm=""))
    if differences:
        pytest.fail("\n".join(differences[:60]))
    assert warm.exit.code == cold.exit.code


_BY_CHANCE = {"uuid", "parent_uuid", "pid", "created", "start", "end", "delta", "duration"}
_BY_CHANCE |= {"playbook_uuid", "play_uuid", "task_uuid", "failed_task_uuid"}
_BY_CHANCE |= {"counter", "start_line", "end_line"}  # the order and the text are compared
_PATTERNS = [
    (r"(?<![\w/.-])[\w/.-]*/tmp/run-\w+", "/SCRATCH"),
    (r"ansible-(local|tmp|moduletmp)-[\w.-]+|tmp\w{8}|\"\.\w{8}\b", "TEMP"),
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.\d]*|\d:\d\d:\d\d\.\d+", "TIME"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UUID"),
    (r"\bj\d+\.\d+", "ASYNC_JOB"),
    (r"/bin/python[\d.]*", "/bin/python"),
    (r"0x[0-9a-f]{8,}", "ADDRESS"),
]


def comparable(run, ignore=()):
    """Every event as a line of text, without what differs between two runs of one engine."""

    def steady(value):
        if isinstance(value, dict):
            return {k: steady(v) for k, v in value.items() if k not in _BY_CHANCE}
        return [steady(item) for item in value] if isinstance(value, list) else value

    def line(event):
        text = json.dumps(steady(event), sort_keys=True)
        for pattern, replacement in [*_PATTERNS, *((each, "IGNORED") for each in ignore)]:
            text = re.sub(pattern, replacement, text)
        return text

    return [line(event) for event in run.events]
