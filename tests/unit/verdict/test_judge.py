import tracemalloc

import pytest

from trimtab.run.verdict import Failure, Judge, Recap, verdict_of
from trimtab.run.verdict.wording import timestamp

UNDEFINED = """'x' is undefined

The error appears to be in '{}': line 7, column 3, but may
be elsewhere in the file depending on the exact syntax problem.

The offending line appears to be:

    password: sesame
- name: Task
  ^ here
"""
OUT_OF_MEMORY = "was killed by SIGKILL, which usually means that memory ran out"


def event(kind, stdout="", **data):
    created = "2026-06-25T15:02:36.120000+00:00"
    return {"event": kind, "stdout": stdout, "created": created, "event_data": data}


def task(name):
    return {"task": name, "task_uuid": name, "task_path": "/roles/a:b/main.yml:7"}


def failed(name, host="localhost", kind="runner_on_failed", **result):
    return event(kind, host=host, res=result, **task(name))


def stats(**counts):
    return event("playbook_on_stats", **{name: {"localhost": n} for name, n in counts.items()})


def test_success_needs_exit_code_zero_and_a_recap():
    assert verdict_of([stats(failures=1)], 0).succeeded
    assert verdict_of([stats()], 2).message == "Ansible exited with code 2"
    assert verdict_of([], 0).message == "Ansible ended without a play recap"
    assert verdict_of([], None).message == "Ansible was killed"
    assert verdict_of([], -15).message == "Ansible was killed by SIGTERM"


def test_a_problem_of_the_engine_fails_the_run_and_names_the_task():
    judge = Judge()
    judge.observe(event("playbook_on_task_start", **task("Copy")))
    assert judge.current_task == "Copy (/roles/a:b/main.yml:7)"
    message = "The disk is full; the last task was Copy (/roles/a:b/main.yml:7)"
    assert judge.verdict(0, "The disk is full").message == message
    judge.observe(stats())
    assert judge.current_task is None
    assert not judge.verdict(0, "The disk is full").succeeded


def test_the_recap_counts_localhost_alone():
    recap = event("playbook_on_stats", ok={"localhost": 3, "other": 9}, changed={"other": 1})
    assert verdict_of([recap], 0).recap == Recap(3, 0, 0, 0, "2026-06-25T15:02:36.12+00:00")


@pytest.mark.parametrize(
    ("created", "expected"),
    [
        ("2026-06-25T15:02:30.000000+00:00", "2026-06-25T15:02:30+00:00"),
        ("2026-06-25T15:02:30", "2026-06-25T15:02:30+00:00"),
        ("2026-06-25T15:02:30.102030", "2026-06-25T15:02:30.10203+00:00"),
    ],
)
def test_completion_time(created, expected):
    assert timestamp(created) == expected


def test_without_our_callback_the_recap_says_how_many_were_rescued():
    events = [failed("One", msg="first"), failed("Two", msg="second"), stats(rescued=1, failures=1)]
    verdict = verdict_of(events, 2)
    assert verdict.failures == (
        Failure("One", "/roles/a:b/main.yml", 7, "localhost", "first", "rescued"),
        Failure("Two", "/roles/a:b/main.yml", 7, "localhost", "second", "fatal"),
    )
    assert verdict.message == "Two (/roles/a:b/main.yml:7): second"


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"msg": "secret", "_ansible_no_log": True}, ""),
        ({"censored": "the output has been hidden"}, ""),
        ({"msg": ["a", "b"]}, "['a', 'b']"),
        ({"msg": "non-zero return code", "rc": 1, "stderr": "a\nb\n"}, "non-zero return code: b"),
        ({"msg": "Some failed", "results": [{"failed": True, "msg": "x"}, {"msg": "y"}]}, "x"),
        ({"msg": "non-zero return code", "rc": -9}, f"The command {OUT_OF_MEMORY}"),
        ({"msg": "helm failed", "rc": 137}, f"The command {OUT_OF_MEMORY}: helm failed"),
        ({"rc": 137, "stderr": "sh: line 1: 7 Killed"}, f"The command {OUT_OF_MEMORY}"),
        ({"msg": "MODULE FAILURE", "rc": -9, "module_stderr": ""}, f"The module {OUT_OF_MEMORY}"),
        ({"rc": -11, "stderr": "bad page"}, "The command was killed by SIGSEGV: bad page"),
        ({"msg": "non-zero return code", "rc": 129}, "non-zero return code"),
        ({"msg": "No answer.", "rc": 1, "module_stderr": "a\nOSError: b"}, "No answer: OSError: b"),
        ({"failed_when_result": True}, "The failed_when condition was met"),
        ({"msg": UNDEFINED.format("/roles/a:b/main.yml")}, "'x' is undefined"),
        ({"reason": UNDEFINED.format("/vars.yml")}, "'x' is undefined (at /vars.yml:7)"),
        ({"msg": "x" * 5000}, "x" * 1997 + "..."),
        ({}, ""),
    ],
)
def test_the_message_of_a_failure(result, expected):
    assert verdict_of([failed("Task", **result)], 2).failures[0].message == expected


def test_a_loop_is_explained_by_its_items():
    item = failed("Loop", kind="runner_item_on_failed", msg="no such file")
    verdict = verdict_of([item, item, failed("Loop", msg="One or more items failed")], 2)
    assert verdict.failures[0].message == "no such file"


def test_odd_events_change_nothing():
    odd = [{}, {"event": "runner_on_ok"}, {"event": "verbose", "stdout": None}, {"event": "EOF"}]
    assert verdict_of(
        [*odd, {"event": "playbook_on_stats", "event_data": {"rescued": 0}}], 0
    ).succeeded


def test_memory_and_message_stay_small_and_keep_the_fatal_failure():
    judge = Judge()
    judge.observe(failed("Fatal", host="other", msg="the cause"))
    tracemalloc.start()
    for number in range(3000):
        noise = failed(f"Noise {number}", msg="x" * 3000)
        noise["event_data"]["ignore_errors"] = True
        judge.observe(noise)
        judge.observe(event("verbose", stdout="y" * 3000))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    judge.observe(stats())
    assert held < 2**20
    assert judge.verdict(2).message == "Fatal (/roles/a:b/main.yml:7) on other: the cause"
