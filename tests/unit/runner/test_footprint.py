import itertools
import json
import pickle
import random
from datetime import UTC, datetime

import pytest

from trimtab.kube.decoding import Items
from trimtab.model.cause import Version
from trimtab.model.footprint import MOST_ENTRIES, Footprint, Read, Right, Write
from trimtab.model.objects import CONFIG_MAP, Key
from trimtab.run.masking import MASK, Masker
from trimtab.run.proxy.target import Target
from trimtab.run.tasks import Tasks

GET, LIST = Right("get", "", "pods", "web"), Right("list", "", "pods", "web")


def start(name, second):
    created = datetime.fromtimestamp(second, UTC).isoformat()
    return {"event": "playbook_on_task_start", "created": created, "event_data": {"task": name}}


def test_a_request_goes_to_its_task_even_if_it_outruns_the_tasks_start():
    tasks = Tasks(footprint := Footprint(), mask := Masker())
    tasks.requested(GET, 11)
    tasks.requested(LIST, 21)
    tasks.observe(start("First", 10))
    tasks.observe(start("With Zq8-not-yet-a-secret", 20))
    tasks.requested(GET, 22)
    mask.hide("Zq8-not-yet-a-secret")
    tasks.close([])
    assert footprint.rights == {GET: ["First", f"With {MASK}"], LIST: [f"With {MASK}"]}


def test_a_way_into_a_pod_is_outside_and_a_play_that_nobody_observed_may_have_done_anything():
    tasks = Tasks(footprint := Footprint(), Masker())
    tasks.observe(start("Task", 10))
    tasks.requested(GET._replace(resource="pods/proxy"), 11)
    tasks.close([])
    assert (footprint.outside, footprint.complete) == ({"Task": "pods/proxy"}, False)


@pytest.mark.parametrize(
    ("method", "path", "query", "right"),
    [
        ("GET", "/api/v1/namespaces/web/pods/a", {}, GET),
        ("GET", "/api/v1/namespaces/web/pods", {}, LIST),
        ("GET", "/api/v1/pods", {"watch": "1"}, ("watch", "", "pods", "")),
        ("POST", "/api/v1/namespaces/web/pods/a/exec", {}, ("create", "", "pods/exec", "web")),
        ("DELETE", "/apis/batch/v1/jobs", {}, ("deletecollection", "batch", "jobs", "")),
    ],
)
def test_the_right_that_a_request_needs(method, path, query, right):
    assert Target.parse(path, query).right(method) == right


def test_a_footprint_stops_growing_and_says_so():
    def fill(footprint, numbers):
        for name in map(str, numbers):
            footprint.note_read(Read(CONFIG_MAP, "web", name), "1")
            footprint.note_write(Write("created", Key(CONFIG_MAP, "web", name)), "1")
            footprint.note_right(GET._replace(namespace=name), "Task")
            footprint.note_right(GET._replace(namespace="0"), name)
            footprint.note_outside(name, "command")
            footprint.note_place((CONFIG_MAP, name))
            footprint.note_wanted(name, False)
            footprint.note_seen(Version(name, "1"))
            footprint.note_seen(Version("0", name))
        return len(pickle.dumps(footprint))

    size = fill(footprint := Footprint(), range(MOST_ENTRIES))
    assert footprint.complete
    assert fill(footprint, range(MOST_ENTRIES, 2 * MOST_ENTRIES)) < size + 100
    assert not footprint.complete
    (footprint := Footprint()).note_read(Read(CONFIG_MAP, "web", "n" * 10**6), "1")
    assert (footprint.reads, footprint.complete) == ({}, False)


@pytest.mark.parametrize("seed", range(20))
def test_a_list_gives_the_same_items_wherever_it_is_cut(seed):
    chance = random.Random(seed)
    texts = ['"items":[{', "]}", "\\", "é✓𝄞", ",{", ""]
    items = [{"n": n, "items": [{"a": chance.choice(texts)}]} for n in range(chance.randrange(30))]
    document = {"kind": "List", chance.choice(["items", "rows"]): items, "metadata": {"a": [{}]}}
    data = json.dumps(document, ensure_ascii=False, indent=chance.choice([None, 2])).encode()
    cuts = [0, *sorted(chance.choices(range(40, len(data)), k=25)), len(data)]
    splitter = Items()
    chunks = [data[first:last] for first, last in itertools.pairwise(cuts)]
    assert [item for chunk in chunks for item in splitter.feed(chunk)] == items


def test_an_absurdly_nested_item_hides_none_after_it():
    deep = b'{"n":1,"a":' + b"[" * 9000 + b"]" * 9000 + b"}"
    data, splitter = b'{"items":[' + deep + b',{"n":2}]}', Items()
    chunks = data[:10_000], data[10_000:]
    assert [item["n"] for chunk in chunks for item in splitter.feed(chunk)] == [1, 2]
