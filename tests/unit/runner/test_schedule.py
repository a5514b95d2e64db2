import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.controller.queue.loops import FREE_LOOSE_ROUNDS, FREE_ROUNDS, Effect
from trimtab.controller.queue.outcome import Again, Done, Result, Retry
from trimtab.controller.queue.schedule import Schedule
from trimtab.model.cause import Cause, Reason
from trimtab.model.objects import GVK, Key

SITE, SHOP = GVK("a", "v1", "Site"), GVK("a", "v1", "Shop")
EDIT, DRIFT, PERIOD = Cause(Reason.EDITED), Cause(Reason.DEPENDENT_CHANGED), Cause(Reason.PERIOD)


def key(name, gvk=SITE):
    return Key(gvk, "ns", str(name))


def schedule(shared=1, site=None, chance=0):
    return Schedule({SITE: site, SHOP: None}, shared, chance=lambda: chance)


def run(queue, now=0, outcome=Done()):  # noqa: B008
    ticket = queue.next(now)
    queue.finish(ticket, Result(outcome), now)
    return ticket


def test_causes_during_a_run_collapse_into_one_more():
    queue = schedule(shared=4)
    queue.add(key(1), EDIT, 0)
    ticket = queue.next(0)
    for cause in (DRIFT, EDIT, DRIFT):
        queue.add(key(1), cause, 0)
    assert queue.next(0) is None
    queue.finish(ticket, Result(Done()), 0)
    assert run(queue).causes == (EDIT, DRIFT)
    assert queue.next(1e9) is None


def test_an_edit_that_a_run_has_already_read_starts_no_other():
    queue = schedule()
    queue.add(key(1), EDIT, 0)
    ticket = queue.next(0)
    queue.add(key(1), Cause(Reason.EDITED, spec=("uid", 2)), 0)
    queue.finish(ticket, Result(Done(), read=("uid", 3)), 0)
    queue.add(key(1), Cause(Reason.EDITED, spec=("uid", 3)), 0)
    assert queue.next(0) is None
    queue.add(key(1), Cause(Reason.EDITED, spec=("uid", 4)), 0)
    assert queue.next(0)


@pytest.mark.parametrize("latest", [DRIFT, Cause(Reason.EDITED, spec=("uid", 31))])
def test_many_edits_that_a_run_has_read_crowd_out_no_later_cause(latest):
    queue = schedule()
    queue.add(key(1), EDIT, 0)
    ticket = queue.next(0)
    for generation in range(2, 31):
        queue.add(key(1), Cause(Reason.EDITED, spec=("uid", generation)), 0)
    queue.add(key(1), latest, 0)
    queue.finish(ticket, Result(Done(), read=("uid", 30)), 0)
    assert queue.next(0).causes == (latest,)


def test_an_edit_goes_before_a_backlog_and_lifts_a_waiting_resource():
    queue = schedule()
    for name in range(1000):
        queue.add(key(name), PERIOD, 0)
    queue.add(key("drifted"), DRIFT, 1)
    queue.add(key("new"), EDIT, 2)
    queue.add(key(500), EDIT, 3)
    assert [run(queue, 9999).key.name for _ in range(4)] == ["new", "500", "drifted", "0"]


def test_no_priority_starves():
    queue, order = schedule(), []
    queue.add(key("routine"), PERIOD, 0)
    queue.add(key("drift"), DRIFT, 0)
    for name in range(12):
        queue.add(key(name), EDIT, 0)
        order.append(run(queue).key.name)
    assert order[8:10] == ["drift", "routine"]


def test_kinds_share_one_limit_yet_each_can_run_one():
    queue = schedule(shared=2)
    for name in range(3):
        queue.add(key(name), EDIT, 0)
    assert [bool(queue.next(0)) for _ in range(3)] == [True, True, False]
    for name in range(2):
        queue.add(key(name, SHOP), PERIOD, 0)
    assert [bool(queue.next(0)) for _ in range(2)] == [True, False]


def test_an_explicit_limit_holds_per_watch():
    queue = schedule(shared=1, site=3)
    for name in range(5):
        queue.add(key(name), EDIT, 0)
    assert [bool(queue.next(0)) for _ in range(4)] == [True, True, True, False]


@pytest.mark.parametrize(("chance", "first", "last"), [(0, 1, 240), (1, 1.25, 300)])
def test_retries_back_off_from_a_second_to_five_minutes(chance, first, last):
    queue, now, delays = schedule(chance=chance), 0, []
    queue.add(key(1), EDIT, now)
    for _ in range(12):
        run(queue, now, Retry())
        delays.append(queue.plan(key(1), now)[0])
        assert queue.next(now + delays[-1] - 0.01) is None
        now += delays[-1]
    assert delays[:3] == [first, 2 * first, 4 * first]
    assert delays[-1] == last


def test_a_new_cause_skips_the_back_off_and_success_clears_it():
    queue = schedule()
    queue.add(key(1), EDIT, 0)
    run(queue, 0, Retry())
    queue.add(key(1), EDIT, 0.1)
    run(queue, 0.1, Done(period=100))
    assert queue.plan(key(1), 0.1) == (100, PERIOD)


def test_of_two_timers_the_earlier_wins():
    queue = schedule()
    for now, outcome in ((0, Done(period=100)), (50, Done(period=100)), (60, Again(90))):
        queue.add(key(1), EDIT, now)
        run(queue, now, outcome)
    assert queue.plan(key(1), 60) == (40, PERIOD)


POD, JOB = GVK("", "v1", "Pod"), GVK("batch", "v1", "Job")


def news(name, gvk=POD, reason=Reason.DEPENDENT_PROGRESSED):
    return Cause(reason, key(name, gvk))


def play_rounds(queue, rounds, outcome=Done(), pause=0):  # noqa: B008
    """Each round is a cause and the effect of its run. Return the delays, and the time."""
    now, delays = 0, []
    for cause, effect in rounds:
        queue.add(key(1), cause, now := now + pause)
        delays.append(queue.plan(key(1), now)[0])
        ticket = queue.next(now := now + delays[-1])
        assert cause in ticket.causes
        assert bool(ticket.loop) == bool(delays[-1])
        queue.finish(ticket, Result(outcome, effect=effect), now)
    return delays, now


def wrote(name, gvk=POD):
    return Effect([key(name, gvk)])


SELF_EDIT = Cause(Reason.EDITED, key(1), ("spec.n",), contested=True)
LOOPS = {
    "its own spec": (lambda n: (SELF_EDIT, Effect([key(1)])), 10, FREE_ROUNDS),
    "one helper": (lambda n: (news("a"), wrote("a")), 10, FREE_ROUNDS),
    "a new helper each time": (lambda n: (news(n), wrote(n + 1)), 10, FREE_ROUNDS),
    "another kind, at once": (lambda n: (news("a"), wrote("b", JOB)), 0.1, FREE_ROUNDS + 1),
    "another kind, slowly": (lambda n: (news(n), wrote("b", JOB)), 10, FREE_LOOSE_ROUNDS),
    "outside the API": (lambda n: (news("a"), Effect(elsewhere=True)), 0, FREE_LOOSE_ROUNDS),
}


@pytest.mark.parametrize(("round_", "pause", "free"), LOOPS.values(), ids=LOOPS)
def test_a_loop_is_slowed_whatever_it_passes_through_until_a_real_edit(round_, pause, free):
    queue = schedule()
    delays, now = play_rounds(queue, map(round_, range(free + 3)), pause=pause)
    assert delays == pytest.approx([0] * free + [1, 2, 4])
    queue.add(key(1), Cause(Reason.EDITED, key(1), ("spec.other",)), now)
    run(queue, now)
    queue.add(key(1), round_(0)[0], now)
    assert queue.next(now)


def test_a_loop_with_an_idle_run_in_it_is_slowed():
    finished, expired = news("a", JOB), news("a", JOB, Reason.DEPENDENT_DELETED)
    rounds = [(finished, Effect()), (expired, wrote("a", JOB))] * (FREE_ROUNDS + 2)
    assert play_rounds(schedule(), rounds, pause=100)[0][-4:] == [1, 1, 2, 2]


def test_a_failing_loop_gets_one_free_round():
    delays, _ = play_rounds(schedule(), [(news("a"), wrote("a"))] * 4, Retry())
    assert delays == [0, 1, 2, 4]


@pytest.mark.parametrize(("effect", "pause"), [(Effect(), 0), (wrote("a"), 301)])
def test_runs_that_change_nothing_or_lie_far_apart_are_no_loop(effect, pause):
    assert not any(play_rounds(schedule(), [(news("a"), effect)] * 50, pause=pause)[0])


@pytest.mark.parametrize("bystander", [news("b"), news("a", JOB)])
def test_a_loop_holds_up_no_other_object(bystander):
    queue = schedule()
    _, now = play_rounds(queue, [(news("a"), wrote("a"))] * 10)
    queue.add(key(1), bystander, now)
    assert queue.next(now)


def test_forgotten_resources_leave_no_timers_behind():
    queue = schedule()
    for name in range(1000):
        queue.add(key(name), EDIT, 0)
        run(queue, 0, Done(period=36000))
        queue.forget(key(name))
    assert len(queue._timers) < 110
    assert queue.next(1e9) is None


STEPS = st.tuples(st.sampled_from(["add", "next", "finish", "forget"]), st.integers(0, 3))


@given(st.lists(STEPS, max_size=80))
def test_no_resource_runs_twice_at_once_and_no_cause_is_lost(steps):
    queue, running, owed = schedule(shared=3), {}, set()

    def start(now):
        if ticket := queue.next(now):
            assert ticket.key not in running
            running[ticket.key] = ticket
            owed.discard(ticket.key)
        return ticket

    for now, (step, name) in enumerate(steps):
        if step == "add":
            queue.add(key(name), [EDIT, DRIFT, PERIOD][now % 3], now)
            owed.add(key(name))
        elif step == "next":
            start(now)
        elif step == "forget":
            queue.forget(key(name))
            owed.discard(key(name))
        elif key(name) in running:
            queue.finish(running.pop(key(name)), Result([Done(5), Retry(), Again(1)][now % 3]), now)
    while running or start(len(steps)):
        queue.finish(running.popitem()[1], Result(Done()), len(steps))
    assert not owed
