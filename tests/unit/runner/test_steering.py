import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.controller.queue.outcome import Done, Result, Retry, Unplayed
from trimtab.controller.queue.schedule import Schedule
from trimtab.controller.trigger import rules
from trimtab.controller.trigger.change import Change
from trimtab.model import steering
from trimtab.model.cause import SWITCHES, Cause, Reason
from trimtab.model.objects import GVK, Key
from trimtab.model.snapshot import Snapshot
from trimtab.model.steering import ANSWER, PAUSED, REQUEST, Answer
from trimtab.run.variables import extra_vars

SITE = Key(GVK("my-bars.example.com", "v1", "Site"), "web", "blog")
DEPLOYMENT = SITE._replace(gvk=GVK("apps", "v1", "Deployment"))
DONE = Answer("a", "u", "7", "1", "succeeded", "1s", "")
PAUSE, RESUME = Cause(Reason.PAUSED), Cause(Reason.RESUMED)


def site(annotations=None, generation=1, **parts):
    metadata = {"name": "blog", "uid": "u", "generation": generation}
    return {"metadata": metadata | ({"annotations": annotations} if annotations else {}), **parts}


def change(before, after, key=SITE):
    return Change(key, Snapshot.of(key.gvk, before), Snapshot.of(key.gvk, after), after)


@pytest.mark.parametrize(
    "value", ["true", "True", "TRUE", " true\n", "yes", "1", "ture", "for 2.0"]
)
def test_all_but_a_clear_no_pauses(value):
    assert steering.is_paused(site({PAUSED: value}))


@pytest.mark.parametrize("value", ["false", "False", " FALSE ", "no", "off", "0", "", " "])
def test_a_clear_no_does_not_pause(value):
    assert not steering.is_paused(site({PAUSED: value}))


@pytest.mark.parametrize(
    ("obj", "requested"),
    [
        (site(), False),
        (site({REQUEST: ""}), False),
        (site({REQUEST: "a"}), True),
        (site({REQUEST: "a"} | DONE.in_annotations), False),
        (site({REQUEST: "a"}, status={"trimtab": DONE.in_status}), False),
        (site({REQUEST: "b"} | DONE.in_annotations), True),
        (site({REQUEST: "a"} | replace(DONE, uid="the original's").in_annotations), True),
        (site({REQUEST: "a", ANSWER: "{"}, status={"trimtab": 3}), True),
        (site({REQUEST: "a", ANSWER: "[" * 100_000}), True),
        (
            site(
                {REQUEST: "a"} | DONE.in_annotations,
                status={"trimtab": replace(DONE, request="b", version="10").in_status},
            ),
            True,
        ),
    ],
)
def test_a_request_stands_until_it_is_answered(obj, requested):
    assert steering.is_requested(obj) == requested


def test_a_long_request_does_not_swell_its_answer():
    first, second = (steering.request_of(site({REQUEST: "x" * 9999 + end})) for end in "ab")
    assert first != second and len(first) < 100


@pytest.mark.parametrize("generation", [0, 1])
@pytest.mark.parametrize(
    ("before", "after", "reasons"),
    [
        ({}, {PAUSED: "true"}, [Reason.PAUSED]),
        ({PAUSED: "true"}, {PAUSED: "True"}, []),
        ({PAUSED: "true"}, {PAUSED: "false"}, [Reason.RESUMED]),
        ({PAUSED: "false"}, {}, []),
        ({PAUSED: "true"}, {REQUEST: "a"}, [Reason.RESUMED, Reason.REQUESTED]),
        ({REQUEST: "a"}, {REQUEST: "b"}, [Reason.REQUESTED]),
        ({REQUEST: "a"}, {REQUEST: "a"} | DONE.in_annotations, []),
        ({REQUEST: "a"}, {}, []),
    ],
)
def test_the_annotations_cause_only_what_they_ask(watch_with, generation, before, after, reasons):
    watch = watch_with(watch_annotations_changes=True)
    steered = change(site(before, generation), site(after, generation))
    assert list(rules.steering_reasons(watch, steered)) == reasons
    assert rules.primary_reason(watch, steered) is None
    assert rules.dependent_reason(steered) is None


def test_a_deployments_generation_is_no_edit_if_only_steering_has_raised_it(watch_with):
    def reason(after):
        return rules.primary_reason(watch_with(), change(site(), after, DEPLOYMENT))

    assert reason(site({PAUSED: "true"}, 2)) is None
    assert reason(site({PAUSED: "true"}, 2, spec={"replicas": 2})) == Reason.EDITED
    assert reason(site({PAUSED: "true"}, 4)) == Reason.EDITED


def test_a_role_does_not_see_the_annotations(watch_with):
    def variables(obj):
        return json.dumps(extra_vars(watch_with(), obj, finalizing=False).values)

    assert variables(site({REQUEST: "a", PAUSED: "false"} | DONE.in_annotations)) == variables(
        site()
    )


def new_queue():
    return Schedule({SITE.gvk: None}, 1, chance=lambda: 0)


def look(queue, cause, now=0):
    queue.add(SITE, cause, now)
    queue.finish(queue.next(now), Result(Unplayed()), now)


def test_a_pause_keeps_the_retry_and_its_back_off():
    queue = new_queue()
    for now in (0, 1):
        queue.add(SITE, Cause(Reason.EDITED), now)
        queue.finish(queue.next(now), Result(Retry()), now)
    look(queue, PAUSE, 1)
    look(queue, RESUME, 2)
    assert queue.plan(SITE, 2) == (1, Cause(Reason.RETRY))
    queue.finish(queue.next(3), Result(Retry()), 3)
    assert queue.plan(SITE, 3)[0] == 4


def test_a_period_that_passes_in_a_pause_waits_for_its_end():
    queue = new_queue()
    queue.add(SITE, Cause(Reason.START_UP), 0)
    queue.finish(queue.next(0), Result(Done(10)), 0)
    look(queue, PAUSE)
    queue.finish(queue.next(10), Result(Unplayed()), 10)
    assert queue.next(1e9) is None
    queue.add(SITE, RESUME, 1e9)
    assert set(queue.next(1e9).causes) == {RESUME, Cause(Reason.PERIOD)}


@given(st.lists(st.integers(1, 40), min_size=1))
def test_what_comes_in_a_pause_is_kept_and_bounded(names):
    queue = new_queue()
    causes = [Cause(Reason.DEPENDENT_CHANGED, SITE._replace(name=str(each))) for each in names]
    for cause in (PAUSE, *causes, edit := Cause(Reason.EDITED, spec=("u", 2))):
        look(queue, cause)
    queue.add(SITE, RESUME, 0)
    served = [each for each in queue.next(0).causes if each.reason not in SWITCHES]
    assert served[:2] == [edit, causes[0]] and len(served) <= 10


@pytest.mark.parametrize(("read", "runs_again"), [("99", True), ("130", False), ("1000", False)])
def test_a_run_serves_the_requests_that_it_has_read(read, runs_again):
    queue = new_queue()
    queue.add(SITE, Cause(Reason.START_UP), 0)
    ticket = queue.next(0)
    for version in range(80, 131):
        queue.add(SITE, Cause(Reason.REQUESTED, SITE, requested_at=str(version)), 0)
    queue.finish(ticket, Result(Done(), version=read), 0)
    assert bool(queue.next(0)) == runs_again
