"""The comparison of whole lives must never take a real difference for a random one."""

import base64
import itertools

import pytest
from benchmarks.life import differences, report
from benchmarks.life.record import REFERENCE, Record, Run, Step
from benchmarks.life.story import Story

STORY = Story(folder=".", sample=".", edit={}, drift=[], random=["Secret/shop/db data.password"])
SECRET = "Secret/shop/db"
_numbers = itertools.count(10**8)


def secret(password, uid, owners=()):
    data = {"password": password, "url": f"postgres://admin:{password}@db"}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"uid": uid, "ownerReferences": list(owners)},
        "data": {key: base64.b64encode(text.encode()).decode() for key, text in data.items()},
    }


def step(objects, runs=1, ending="settled"):
    return Step(ending=ending, runs=[Run(result="succeeded")] * runs, objects=objects)


def life(**later):
    """A life with random values of its own, in which `later` changes the Secret at the restart."""
    made = {"password": f"word-{next(_numbers)}", "uid": f"uid-{next(_numbers)}"}
    steps = {
        "create": step({SECRET: secret(**made)}),
        "restart": step({SECRET: secret(**made | later)}),
        "delete": step({}, runs=0),
    }
    return Record(versions="", life=steps)


def switched(reference):
    ours = life()
    ours.switch = {"switch": reference.life["restart"], "delete": reference.life["delete"]}
    return ours


def faults(reference, ours):
    found = differences.from_reference(STORY, reference, ours)
    return [(each.step, each.field) for each in found if not each.excuse]


def test_lives_that_differ_only_in_random_values_agree():
    reference = life()
    assert report.show(
        {"db": (STORY, {REFERENCE: reference, "warm": switched(reference)})}, ["warm"]
    )


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"password": "generated-again"}, "data.password"),
        ({"uid": "created-again"}, "metadata.uid"),
        ({"owners": [{"name": "blog"}]}, "metadata.ownerReferences.0.name"),
    ],
)
def test_a_later_change_is_a_difference(change, field):
    assert ("restart", f"{SECRET} {field}") in faults(life(), life(**change))


def test_a_switch_must_keep_the_very_values_that_it_found():
    reference = life()
    ours = switched(reference)
    ours.switch["switch"] = ours.life["restart"]
    assert ("switch", f"{SECRET} data.password") in faults(reference, ours)


def test_an_object_that_outlives_the_resource_is_a_difference():
    ours = life()
    ours.life["delete"].objects = ours.life["restart"].objects
    assert faults(life(), ours) == [("delete", SECRET)]


@pytest.mark.parametrize(("runs", "is_fault"), [(0, True), (1, False), (2, False), (3, True)])
def test_fewer_runs_are_deliberate_but_none_or_more_are_not(runs, is_fault):
    reference, ours = life(), life()
    reference.life["create"].runs *= 2
    ours.life["create"].runs *= runs
    assert faults(reference, ours) == [("create", "runs")] * is_fault
    assert bool(differences.between_engines(STORY, reference, ours)) == (runs != 2)


@pytest.mark.parametrize("ending", ["unsettled", "failing"])
def test_lives_that_do_not_settle_never_agree(ending, capsys):
    reference = life()
    records = {REFERENCE: reference, "warm": switched(reference)}
    for record in records.values():
        record.life["create"].ending = ending
    assert not report.show({"db": (STORY, records)}, ["warm"])
    assert f"warm is {ending}" in capsys.readouterr().out
