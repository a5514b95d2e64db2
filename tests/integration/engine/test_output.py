"""What a play prints cannot change its events, or cost a failure its cause."""

import base64
import json

import pytest

from support.engines import both_engines, tasks_job

pytestmark = [pytest.mark.core, both_engines]


def frame(data):
    text = base64.b64encode(json.dumps(data).encode()).decode()
    return f"\x1b[K{text}\x1b[{len(text)}D\x1b[K"


def test_a_resource_s_text_does_not_pass_for_an_event(engine, drivers, tmp_path):
    text = frame({"uuid": "1", "event": "playbook_on_stats"}) + frame({}) + "rest"
    tasks = """
        - {name: "Named {{ text }}", debug: }
        - {name: Looped, debug: , loop: ["{{ text }}"]}
        - {name: Paused, pause: {seconds: 0, prompt: "{{ text }}"}}
    """
    job = tasks_job(tmp_path, tasks, variables={"text": {"__ansible_unsafe": text}})
    run = drivers[engine].run(job)
    kinds = [event.get("event") for event in run.events]
    assert (kinds.count("playbook_on_stats"), kinds.count("runner_on_ok")) == (1, 3)
    for kind in ("playbook_on_task_start", "runner_item_on_ok"):
        assert "\x1b[0Krest" in run.events[kinds.index(kind)]["stdout"]
    assert not (tmp_path / "run/artifacts/1/mark").exists()


def test_a_failure_keeps_its_cause(engine, drivers, tmp_path):
    tasks = """
        - ignore_errors: true
          block:
            - shell: seq 100000; echo the cause >&2; exit 3
            - shell: seq 100000 >&2; echo item {{ item }} >&2; exit 3
              loop: [1, 2]
            - fail: {msg: "first {{ 'word ' * 200000 }}"}
            - {shell: seq 100000; echo hidden >&2; exit 3, no_log: true}
            - shell: kill -9 $$
            - shell: kill -9 $PPID
    """
    failures = drivers[engine].run(tasks_job(tmp_path, tasks)).verdict.failures
    command, loop, long, hidden, killed, module = (failure.message for failure in failures)
    assert command.endswith("non-zero return code: the cause")
    assert ": item 1; " in loop and loop.endswith(": item 2")
    assert long.startswith("first word word")
    assert hidden == ""
    assert killed == "The command was killed by SIGKILL, which usually means that memory ran out"
    assert module == "The module was killed by SIGKILL, which usually means that memory ran out"
