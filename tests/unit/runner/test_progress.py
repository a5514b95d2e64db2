import pytest

from trimtab.run.progress import Progress

FULL_NAME = "operator_sdk.util.requeue_after"


def event(kind, res, action=FULL_NAME):
    return {"event": kind, "event_data": {"task_action": action, "res": res}}


@pytest.mark.parametrize(
    ("events", "delay"),
    [
        ([event("runner_on_ok", {"period": "1m5s"}, "requeue_after")], 65),
        ([event("runner_on_ok", {"period": "0s"})], 1),
        ([event("runner_on_ok", {"censored": "hidden"})], 10),
        ([event("runner_on_ok", {"period": "9999999h"})], 10),
        ([event("runner_on_failed", {"msg": "bad"}), event("runner_on_skipped", {})], None),
        ([event("runner_on_ok", {"period": "5s"}, "set_fact")], None),
        (
            [event("runner_item_on_ok", {"period": each}) for each in ("9s", "3s", "7s")]
            + [event("runner_on_ok", {"results": []})],
            3,
        ),
    ],
)
def test_requeue_after(events, delay):
    progress = Progress()
    for each in events:
        progress.observe(each, 0)
    assert progress.requeue_after == delay


def test_the_slowest_tasks():
    progress = Progress()
    for now, task in ((0, "a"), (1, "b"), (6, "c")):
        progress.observe({"event": "playbook_on_task_start", "event_data": {"task": task}}, now)
    assert progress.slowest(8) == ((5, "b"), (2, "c"), (1, "a"))
