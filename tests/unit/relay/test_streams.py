"""A stream on its way: what a slow client loses, and what a viewer makes of repeats."""

import json

from hypothesis import given
from hypothesis import strategies as st

from trimtab.observe.relay.outbox import Outbox
from trimtab.observe.relay.viewer.timeline import Timeline


def run(ident, *entries, ended=True):
    summary = {"id": ident, "started": f"2026-01-01T00:00:0{ident}"}
    messages = [{"type": "started", "run": summary}, output(ident, 0, *entries)]
    return messages + [{"type": "ended", "run": summary}] * ended


def output(ident, first, *entries):
    return {"type": "output", "id": ident, "first": first, "entries": list(entries)}


def told(messages):
    return [each.get("text", each["type"]) for each in messages]


async def test_a_full_outbox_drops_the_oldest_and_says_so_in_their_place():
    drops = []
    outbox = Outbox(lambda: drops.append(1), capacity=2)
    for message in "abcde":
        outbox.put(message)
    assert json.loads(await outbox.get()) == {"type": "lost", "events": 3}
    assert [await outbox.get(), await outbox.get(), len(drops)] == ["d", "e", 3]

    outbox.put("larger than the whole box")
    assert await outbox.get() == "larger than the whole box"


def test_runs_of_several_replicas_come_in_order_and_only_the_last():
    history = [*run("1", "a"), *run("4", "d", ended=False), *run("2", "b"), *run("3", "c")]
    shown = told(Timeline().catch_up(history, 2))
    assert shown == ["started", "c", "ended", "started", "d"]


def test_after_a_break_only_the_news_is_shown():
    timeline = Timeline()
    list(timeline.catch_up([*run("1", "a"), *run("2", "b", ended=False)], 1))
    again = [*run("1", "a"), *run("2", "b", "c"), *run("3", "d")]
    assert told(timeline.catch_up(again, 1)) == ["c", "ended", "started", "d", "ended"]


def test_a_gap_is_named_once():
    timeline = Timeline()
    assert told(timeline.sift(output("1", 5, "a"))) == ["omitted", "a"]
    assert told(timeline.sift({"type": "lost", "events": 3})) == ["lost"]
    assert told(timeline.sift(output("1", 9, "b"))) == ["b"]
    assert told(timeline.sift({"type": "from a later release"})) == []


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(1, 5))))
def test_no_entry_comes_twice_or_out_of_order(pieces):
    timeline, shown = Timeline(), []
    for first, count in pieces:
        sifted = timeline.sift(output("1", first, *range(first, first + count)))
        shown += [each["text"] for each in sifted if each["type"] == "output"]
    assert shown == sorted(set(shown))
    assert shown[-1:] == sorted(first + count - 1 for first, count in pieces)[-1:]
