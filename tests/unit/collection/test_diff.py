"""Properties of the diff: it leads to its target, and shows neither bookkeeping nor secrets."""

import copy
import json

import jsonpatch
import pytest
from ansible.errors import AnsibleFilterError
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.trimtab.k8s.plugins.filter.diff import masked_diff
from ansible_collections.trimtab.k8s.plugins.module_utils._rules.diff import (
    diff,
    without_bookkeeping,
)
from ansible_collections.trimtab.k8s.plugins.module_utils._task.changes import describe
from support.collection_objects import crd

# Few distinct values, so that the two sides overlap and lists hold repeats.
keys = st.sampled_from(["a", "b", "name", "0", "", "x/y", "~1"])
scalars = st.sampled_from([None, True, False, 0, 1, 2, "1", "a"])
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=12,
)
bookkeeping = st.fixed_dictionaries(
    {}, optional=dict.fromkeys(("managedFields", "resourceVersion", "generation", "uid"), scalars)
)


def exactly(value):
    return json.dumps(value, sort_keys=True)  # tells 1 from true


@given(values, values)
def test_the_patch_leads_to_the_target(old, new):
    before, after = {"spec": old}, {"spec": new}
    untouched = copy.deepcopy((before, after))
    patch = diff(before, after)
    assert exactly(jsonpatch.apply_patch(before, patch)) == exactly(after)
    assert bool(patch) == (exactly(before) != exactly(after))
    assert exactly((before, after)) == exactly(untouched)


@given(st.lists(scalars, max_size=12), st.lists(scalars, max_size=12))
def test_the_patch_of_a_list_leads_to_the_target(old, new):
    patched = jsonpatch.apply_patch({"spec": old}, diff({"spec": old}, {"spec": new}))
    assert exactly(patched["spec"]) == exactly(new)


@given(values, values, bookkeeping, bookkeeping, scalars)
def test_bookkeeping_never_shows(old, new, old_metadata, new_metadata, status):
    annotations = {"annotations": {"deployment.kubernetes.io/revision": "2"}}
    before = {"metadata": old_metadata, "spec": old}
    after = {"metadata": new_metadata | annotations, "spec": new, "status": status}
    assert diff(before, after) == diff({"spec": old}, {"spec": new})
    assert without_bookkeeping(after) == {"metadata": {}, "spec": new}


@given(values, values, values)
def test_hiding_defaults_never_hides_that_something_changed(old, new, wanted):
    header = {"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}}
    previous, current, manifest = ({**header, "spec": spec} for spec in (old, new, wanted))
    change = describe(previous, current, manifest, "trimtab")
    assert bool(change.patch) == (change.action == "updated") == (exactly(old) != exactly(new))
    jsonpatch.apply_patch(previous, change.patch)  # Its paths hold for the live object.


def test_the_patch_of_a_crd_leaves_out_prose_unless_nothing_else_changed():
    def version(prose, **more):
        return crd("a.b", spec={"a": {"type": "string", "description": prose}, **more})

    old, grown = version("old"), version("new", description={"type": "string", "description": "x"})
    [added] = describe(old, grown, grown, "trimtab").patch
    assert added["path"].endswith("/properties/description")
    assert added["value"] == {"type": "string"}
    [reworded] = describe(old, version("new"), version("new"), "trimtab").patch
    assert reworded["value"] == "new"


def test_an_insertion_is_one_operation():
    patch = diff({"env": ["a", "b", "c"]}, {"env": ["new", "a", "b", "c"]})
    assert patch == [{"op": "add", "path": "/env/0", "value": "new"}]


secret_values = st.dictionaries(keys, st.sampled_from(["hunter2", "sesame"]))


@given(secret_values, secret_values, st.sampled_from(["data", "stringData"]))
def test_a_secret_shows_which_keys_changed_but_no_value(old, new, field):
    before, after = ({"kind": "Secret", field: each} for each in (old, new))
    patch = masked_diff(before, after)
    assert [op["path"] for op in patch] == [op["path"] for op in diff(before, after)]
    shown = json.dumps([patch, masked_diff(None, after)])
    assert "hunter2" not in shown
    assert "sesame" not in shown


def test_the_filter_refuses_what_is_no_object():
    with pytest.raises(AnsibleFilterError, match="not a list"):
        masked_diff([{}], {})


@pytest.mark.parametrize(
    "wrap",
    [
        lambda secret: {"changed": False, "resources": [secret]},
        lambda secret: {"kind": "List", "items": [secret]},
    ],
)
def test_the_filter_refuses_what_would_show_the_secrets_inside(wrap):
    before, after = (wrap({"kind": "Secret", "data": {"a": value}}) for value in ("YQ==", "Yg=="))
    with pytest.raises(AnsibleFilterError, match="single objects"):
        masked_diff(before, after)
