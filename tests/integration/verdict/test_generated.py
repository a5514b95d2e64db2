"""Seeded playbooks of nested block, rescue and always, against a model of Ansible's rules."""

import itertools
import random
import re

import pytest

from support.engines import job_for, on_both, write

pytestmark = [pytest.mark.slow, pytest.mark.core]

SEEDS = range(20)
ALSO_COLD = range(2)


def generate(seed):
    """Give a list of tasks, and the files that it includes."""
    chance, numbers, files = random.Random(seed), itertools.count(), {}

    def section(depth):
        return [entry(depth) for _ in range(chance.randint(1, 2))]

    def entry(depth):
        name, roll = f"t{next(numbers)}", chance.random()
        if depth and roll < 0.12:
            files[f"{name}.yml"] = section(depth - 1)
            return {chance.choice(["include_tasks", "import_tasks"]): f"{name}.yml"}
        if depth and roll < 0.75:
            parts = chance.choice([["rescue"], ["rescue"], ["always"], ["rescue", "always"]])
            return {part: section(depth - 1) for part in ["block", *parts]}
        if chance.random() < 0.6:
            return {"name": name, "debug": {}}
        return {"name": name, "fail": {}, "ignore_errors": chance.random() < 0.2}

    return [entry(3), entry(3)], files


def predict(tasks, files, handling):
    """Run the tasks on paper: note each failure in `handling`, and give those still unhandled."""
    for task in tasks:
        unhandled = []
        if file := task.get("include_tasks") or task.get("import_tasks"):
            unhandled = predict(files[file], files, handling)
        elif "block" in task:
            unhandled = predict(task["block"], files, handling)
            if unhandled and "rescue" in task:
                handling.update(dict.fromkeys(unhandled, "rescued"))
                unhandled = predict(task["rescue"], files, handling)
            unhandled = unhandled + predict(task.get("always", []), files, handling)
        elif "fail" in task:
            handling[task["name"]] = "ignored" if task["ignore_errors"] else "fatal"
            unhandled = [] if task["ignore_errors"] else [task["name"]]
        if unhandled:
            return unhandled
    return []


@pytest.mark.parametrize("seed", SEEDS)
def test_blames_exactly_the_fatal_tasks(seed, drivers, tmp_path):
    tasks, files = generate(seed)
    playbook = write(tmp_path, {"play.yml": [{"hosts": "localhost", "tasks": tasks}], **files})
    job = job_for(playbook, tmp_path)
    run = on_both(drivers, job)[0] if seed in ALSO_COLD else drivers["warm"].run(job)

    handling = {}
    fatal = predict(tasks, files, handling)
    assert run.verdict.succeeded == (run.exit.code == 0) == (not fatal)
    assert {each.task: each.handling for each in run.verdict.failures} == handling
    assert re.findall(r"(?m)^t\d+", run.verdict.message) == fatal


def test_the_seeds_cover_every_outcome():
    outcomes = []
    for seed in SEEDS:
        handling = {}
        predict(*generate(seed), handling)
        outcomes.append(frozenset(handling.values()))
    assert {frozenset({"rescued"}), frozenset({"rescued", "fatal"})} <= set(outcomes)
    assert any("ignored" in each for each in outcomes)
