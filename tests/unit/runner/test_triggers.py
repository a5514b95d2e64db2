import copy
import itertools

import pytest

from ansible_collections.trimtab.k8s.plugins.module_utils._rules.selectors import Selector
from trimtab.config.following import possible_owners
from trimtab.config.watch import Finalizer
from trimtab.controller.trigger import rules
from trimtab.controller.trigger.attribution import Attribution, Notice
from trimtab.controller.trigger.change import Change
from trimtab.controller.trigger.inputs import Inputs
from trimtab.model.cause import Reason, Version
from trimtab.model.footprint import Read
from trimtab.model.objects import CONFIG_MAP, GVK, SECRET, Key
from trimtab.model.snapshot import Snapshot

SITE = Key(GVK("my-bars.example.com", "v1", "Site"), "web", "blog")
PAGE = Key(CONFIG_MAP, "web", "page")


def obj(data=None, status=None, **metadata):
    return {
        "metadata": {"name": "n", "uid": "u", "resourceVersion": "1", **metadata},
        "data": data,
        "status": status,
    }


def change(before, after, key=PAGE, **flags):
    snapshots = [each and Snapshot.of(key.gvk, each) for each in (before, after)]
    return Change(key, *snapshots, after or before, **flags)


@pytest.mark.parametrize(
    ("before", "after", "keys", "reason"),
    [
        (None, obj(generation=1), {}, Reason.CREATED),
        (obj(generation=1), obj(generation=2), {}, Reason.EDITED),
        (obj(generation=1), obj(generation=1, status={"a": 1}, labels={"a": "b"}), {}, None),
        (obj(generation=1), obj(generation=1, annotations={"a": "b"}), {}, None),
        (
            obj(generation=1),
            obj(generation=1, annotations={"a": "b"}),
            {"watch_annotations_changes": True},
            Reason.EDITED,
        ),
        (obj({"a": 1}), obj({"a": 2}), {}, Reason.EDITED),
        (obj(), obj(managedFields=[{"manager": "x"}], resourceVersion="2"), {}, None),
        (obj(), obj(finalizers=["a/b"]), {}, None),
        (obj(generation=1), obj(generation=2, deletionTimestamp="now"), {}, None),
        (
            obj(finalizers=["a/b"]),
            obj(finalizers=["a/b"], deletionTimestamp="now"),
            {"finalizer": Finalizer("a/b", None)},
            Reason.DELETING,
        ),
        (
            obj(generation=1),
            obj(generation=1, labels={"a": "b"}),
            {"selector": Selector.parse("a")},
            Reason.CREATED,
        ),
        (obj(generation=1), obj(generation=2), {"selector": Selector.parse("a")}, None),
    ],
)
def test_which_changes_to_a_resource_count(watch_with, before, after, keys, reason):
    assert rules.primary_reason(watch_with(**keys), change(before, after, SITE)) == reason


def test_bookkeeping_on_a_dependent_is_no_cause():
    noise = {"managedFields": [{"time": "later"}], "resourceVersion": "9", "generation": 4}
    assert rules.dependent_reason(change(obj(), obj(status={"a": 1}, **noise))) is None
    assert rules.dependent_reason(change(None, obj())) is None
    assert rules.dependent_reason(change(obj(), None)) == Reason.DEPENDENT_DELETED


def test_a_change_names_the_field_and_its_manager_not_just_the_latest_manager():
    def entry(manager, time, field):
        return {"manager": manager, "time": time, "fieldsV1": {"f:data": {f"f:{field}": {}}}}

    managers = [entry("editor", "1", "a/b"), entry("other", "2", "c")]
    found = change(obj({"a/b": 1}), obj({"a/b": 2}, managedFields=managers))
    assert (found.fields, found.manager) == (("data.a/b",), "editor")


def test_a_secrets_values_are_not_remembered_but_their_changes_show():
    secret = obj({"password": "aHVudGVyMg=="})
    untouched, key = copy.deepcopy(secret), PAGE._replace(gvk=SECRET)
    assert "aHVudGVyMg" not in str(Snapshot.of(SECRET, secret).content())
    assert change(secret, obj({"password": "eA=="}), key).fields == ("data.password",)
    assert secret == untouched


@pytest.mark.parametrize(
    ("place", "keys", "followed"),
    [
        (PAGE, {}, True),
        (PAGE, {"watch_dependent_resources": False}, False),
        (PAGE, {"blacklist": {CONFIG_MAP}}, False),
        (PAGE._replace(namespace=""), {}, False),
        (PAGE._replace(namespace=""), {"watch_cluster_scoped_resources": True}, True),
    ],
)
def test_an_annotated_dependent_leads_to_its_owner(watch_with, place, keys, followed):
    annotated = obj(
        annotations={
            "operator-sdk/primary-resource": "web/blog",
            "operator-sdk/primary-resource-type": "Site.my-bars.example.com",
        }
    )
    owners = list(possible_owners([watch_with(**keys)], place, annotated))
    assert owners == [SITE] * followed


def edit_notice(version, value, **flags):
    edited = change(obj({"a": 0}), obj({"a": value}, resourceVersion=version), **flags)
    return Notice(edited, Reason.DEPENDENT_CHANGED, even_if_own=False)


def test_an_event_that_outruns_its_writes_answer_is_still_known_as_own():
    attribution = Attribution()
    attribution.write_started(SITE, PAGE)
    assert attribution.notice(SITE, edit_notice("2", 1), 0) == []
    assert attribution.notice(SITE, edit_notice("3", 2), 0) == []
    [(_, foreign)] = attribution.write_ended(SITE, PAGE, [Version("u", "2")], 0)
    assert (foreign.fields, foreign.contested) == (("data.a",), True)


def test_a_write_is_own_only_to_its_writer_and_only_when_watched():
    attribution = Attribution()
    attribution.write_started(SITE, PAGE)
    attribution.write_ended(SITE, PAGE, [Version("u", "2")], 0)
    assert attribution.notice(SITE._replace(name="co-owner"), edit_notice("2", 1), 0)
    assert attribution.notice(SITE, edit_notice("2", 1, listed=True), 0)
    assert not attribution.notice(SITE, edit_notice("2", 1), 0)
    assert attribution.notice(SITE, edit_notice("3", 2), 3600)[0].contested is False


@pytest.mark.parametrize(("chain", "contested"), [("ab", False), ("abc", False), ("abca", True)])
def test_resources_that_edit_each_other_in_a_circle_are_noticed(chain, contested):
    attribution, keys = Attribution(), [SITE._replace(name=name) for name in chain]
    for version, (writer, target) in enumerate(itertools.pairwise(keys)):
        edit = change(obj({"a": 0}), obj({"a": 1}, resourceVersion=str(version)), target)
        attribution.write_started(writer, target)
        assert not attribution.notice(target, Notice(edit, Reason.EDITED, even_if_own=True), 0)
        [(key, cause)] = attribution.write_ended(writer, target, [Version("u", str(version))], 0)
    assert (key, cause.contested) == (keys[-1], contested)


@pytest.mark.parametrize(
    ("earlier", "writer", "field", "run"),
    [
        ("second", "first", "a", ""),
        ("second", "first", "b", "second"),
        ("first", "second", "a", "first"),
        ("second", "stranger", "a", "first second"),
    ],
)
def test_of_owners_that_disagree_only_the_first_insists(earlier, writer, field, run):
    names, attribution = ("first", "second"), Attribution()
    owners = [{"apiVersion": SITE.gvk.api_version, "kind": "Site", "name": n} for n in names]

    def running(version, field, reason=Reason.DEPENDENT_CHANGED):
        before, after = (
            obj({field: value}, resourceVersion=version, ownerReferences=owners) for value in (0, 1)
        )
        notice = Notice(change(before, after), reason, even_if_own=False)
        return [name for name in names if attribution.notice(SITE._replace(name=name), notice, 0)]

    for version, name in (("2", earlier), ("3", writer)):
        attribution.write_ended(SITE._replace(name=name), PAGE, [Version("u", version)], 0)
    running("2", "a")
    assert running("3", field) == run.split()
    assert running("4", "", Reason.DEPENDENT_PROGRESSED) == list(names if run else names[:1])


def test_a_long_list_is_compared_by_position():
    before = list(range(20_000))
    after = [-each if each % 2 else each for each in before]
    assert change(obj(before), obj(after), SITE).fields[:2] == ("data.1", "data.3")
    assert change(obj(before), obj(["new", *before]), SITE).fields == ("data.0",)


def test_inputs_match_by_name_or_selector_until_no_longer_read():
    inputs, lister = Inputs(), SITE._replace(name="lister")
    inputs.add(SITE, Read(CONFIG_MAP, "web", "page"))
    inputs.add(lister, Read(CONFIG_MAP, "", "", Selector.parse("app=blog")))
    assert inputs.readers(PAGE, {}) == {SITE}
    assert inputs.readers(PAGE._replace(name="other"), {"app": "blog"}) == {lister}
    inputs.keep_only(SITE)
    assert inputs.readers(PAGE, {}) == set()
